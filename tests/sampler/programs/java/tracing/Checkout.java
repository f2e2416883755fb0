import java.util.ArrayList;
import java.util.List;

/** A thousand fast calls and five slow ones, which it times itself. One of those throws. */
public class Checkout {
    static volatile long sink;
    static long entered, left;

    static void burn(long nanos) {
        for (long end = System.nanoTime() + nanos; System.nanoTime() < end; )
            for (int step = 0; step < 1000; step++) sink += step;
    }

    static void lookUp() {
        for (int step = 0; step < 100000; step++) sink += step;
    }

    static void askBank(long millis) {
        burn(millis * 1000000);
    }

    long pay(int order, String customer, long millis) {
        entered = System.nanoTime();
        try {
            if (millis == 0) lookUp();
            else askBank(millis);
            if (order == 602) throw new IllegalStateException("declined");
            return order;
        } finally {
            left = System.nanoTime();
        }
    }

    /** For each call that took as long as the argument says: its order, its time inside and out. */
    public static void main(String[] args) {
        long threshold = Long.parseLong(args[0]) * 1000000;
        Checkout checkout = new Checkout();
        List<long[]> slow = new ArrayList<>();
        for (int order = 0; order < 1005; order++) {
            long millis = order % 201 == 200 ? 320 + order / 20 : 0;
            String customer = "customer" + order;
            long before = System.nanoTime();
            try {
                checkout.pay(order, customer, millis);
            } catch (IllegalStateException expected) {
                sink++;
            }
            long around = System.nanoTime() - before;
            if (around >= threshold) slow.add(new long[] {order, left - entered, around});
        }
        for (long[] call : slow) System.out.println(call[0] + " " + call[1] + " " + call[2]);
    }
}
