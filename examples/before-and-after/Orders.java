import java.util.Arrays;
import java.util.Random;

/** Prices orders for some seconds. With "after", looking a product up has become a linear search. */
public class Orders {
    static final int[] PRODUCTS = new Random(1).ints(2000).sorted().toArray();
    static long revenue;

    static int lookUp(int product, boolean isLinear) {
        return isLinear ? scan(product) : Arrays.binarySearch(PRODUCTS, product);
    }

    static int scan(int product) {
        int at = 0;
        while (PRODUCTS[at] != product) at++;
        return at;
    }

    static long price(long seed) {
        for (int step = 0; step < 300; step++) seed = seed * 6364136223846793005L + (seed >>> 29);
        return seed;
    }

    static void handleBatch(boolean isLinear) {
        for (int product : PRODUCTS) revenue += price(lookUp(product, isLinear));
    }

    public static void main(String[] arguments) {
        long end = System.nanoTime() + 4_000_000_000L;
        while (System.nanoTime() < end) handleBatch(arguments[0].equals("after"));
    }
}
