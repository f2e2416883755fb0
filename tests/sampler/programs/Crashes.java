/** Lives on faults, as compiled null checks do, and then makes one that the JVM cannot survive. */
public class Crashes {
    public static void main(String[] arguments) throws Exception {
        int caught = 0;
        for (int turn = 0; turn < 200_000; turn++) {
            try {
                (turn % 1000 == 0 ? null : arguments).clone();
            } catch (NullPointerException expected) {
                caught++;
            }
        }
        System.out.println("caught " + caught);
        var field = sun.misc.Unsafe.class.getDeclaredField("theUnsafe");
        field.setAccessible(true);
        ((sun.misc.Unsafe) field.get(null)).putInt(24, 1);
    }
}
