import java.util.concurrent.Executors;

/** Does a known amount of each thing that a test looks for in its recording. */
public class Workload {
    static volatile long sink;

    static class Planted extends Error {}

    static void burn(long ms) {
        long end = System.nanoTime() + ms * 1_000_000;
        while (System.nanoTime() < end) for (int i = 0; i < 100_000; i++) sink += i;
    }

    static void recurse(int depth) {
        if (depth == 0) burn(400);
        else recurse(depth - 1);
    }

    static void traced(int depth) throws InterruptedException {
        Thread.sleep(20);
        if (depth > 0) traced(depth - 1);
    }

    public static void main(String[] args) throws Exception {
        recurse(100);
        traced(1);
        for (int i = 0; i < 3; i++) sink += new Planted().hashCode();
        for (int i = 0; i < 2; i++) sink += new ArithmeticException().hashCode();
        var threads = Executors.newThreadPerTaskExecutor(Thread.ofVirtual().name("fibre").factory());
        try (threads) {
            threads.submit(() -> burn(400));
        }
        Thread unnamed = Thread.startVirtualThread(() -> burn(400));
        unnamed.join();
        if (args.length > 0) {
            System.out.println("ready");
            burn(600_000);
        }
    }
}
