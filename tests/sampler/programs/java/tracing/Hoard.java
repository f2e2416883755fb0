/** Its methods throw and return while the heap is full. */
public class Hoard {
    static Object[] hoard;

    static void fill(int size) {
        while (true) hoard = size > 0 ? new Object[] {hoard, new long[size]} : new Object[] {hoard};
    }

    static int fillUp(int failures) {
        for (int size = 1 << 12; failures < 4; size /= 64) {
            try {
                fill(size);
            } catch (OutOfMemoryError expected) {
                failures++;
            }
        }
        return failures;
    }

    public static void main(String[] args) {
        int failures = fillUp(0);
        hoard = null;
        System.out.println(failures);
    }
}
