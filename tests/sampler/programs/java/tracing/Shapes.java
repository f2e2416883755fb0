import java.lang.annotation.ElementType;
import java.lang.annotation.Target;
import java.lang.reflect.Method;
import java.nio.file.Files;
import java.nio.file.Paths;
import java.util.concurrent.TimeUnit;

/** Calls of many shapes. All that it prints must be the same when they are traced. */
public class Shapes {
    @Target(ElementType.TYPE_USE)
    @interface Marked {}

    static class Base {
        Base(Object value) {}
    }

    static class Built extends Base implements Comparable<Built> {
        Built(int size) {
            super(new StringBuilder(size == 0 ? "none" : "some" + 6 / (size - 1)));
            if (size == 2) throw new IllegalArgumentException();
        }

        public int compareTo(Built other) {
            return 0;
        }
    }

    static class Touchy {
        public String toString() {
            System.out.println("toString ran");
            return "";
        }

        public int hashCode() {
            System.out.println("hashCode ran");
            return 0;
        }
    }

    public static class Plugin implements Runnable {
        public void run() {}
    }

    /** As in OSGi, only `java.*` comes from elsewhere. */
    static class Isolated extends ClassLoader {
        protected Class<?> loadClass(String name, boolean resolve) throws ClassNotFoundException {
            if (name.startsWith("java.")) return Class.forName(name, false, null);
            try {
                String folder = System.getProperty("java.class.path");
                byte[] bytes = Files.readAllBytes(Paths.get(folder, name + ".class"));
                return defineClass(null, bytes, 0, bytes.length);
            } catch (java.io.IOException missing) {
                throw new ClassNotFoundException(name);
            }
        }
    }

    static int fibonacci(int n) {
        return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2);
    }

    static void unwind(int depth) {
        if (depth == 0) throw new UnsupportedOperationException();
        unwind(depth - 1);
    }

    static int recover() {
        try {
            unwind(3);
            return 0;
        } catch (@Marked UnsupportedOperationException caught) {
            return caught.getStackTrace()[0].getLineNumber() * 100 + caught.getStackTrace().length;
        }
    }

    static double choose(int key) {
        while (key > 1000) key -= 1000;
        switch (key) {
            case 1: return 0.5;
            case 2: return 1.5;
            case 3: break;
            case 4: return 2.5;
        }
        switch (key) {
            case 3: return 3.5;
            case 900: return 4.5;
            default: return (@Marked double) key;
        }
    }

    synchronized long locked(Object other, boolean fails) {
        synchronized (other) {
            if (fails) throw new IllegalStateException();
            return 7;
        }
    }

    static void values(boolean yes, char letter, byte small, long large, float ratio, double real,
            String text, String essay, Object boxed, TimeUnit unit, int[][] grid, Object touchy,
            Object nothing) {}

    static int scoped(int way) {
        int outer = 10;
        if (way == 0) {
            String inner = "first";
            return inner.length();
        }
        if (way == 1) {
            long other = 5;
            throw new ArithmeticException("" + other);
        }
        int late;
        way = 9;
        return outer;
    }

    static void nap() throws InterruptedException {
        Thread.sleep(20);
    }

    static void descend(int depth) throws InterruptedException {
        if (depth == 0) nap();
        else descend(depth - 1);
    }

    static void attempt(Runnable action) {
        try {
            action.run();
        } catch (RuntimeException thrown) {
            System.out.println(thrown + " at " + thrown.getStackTrace()[0]);
        }
    }

    static Thread startThread(Runnable task) throws Exception {
        for (Method method : Thread.class.getMethods())
            if (method.getName().equals("startVirtualThread")) return (Thread) method.invoke(null, task);
        Thread thread = new Thread(task);
        thread.start();
        return thread;
    }

    public static void main(String[] args) throws Exception {
        System.out.println(fibonacci(10) + " " + recover());
        for (int key : new int[] {1, 2, 3, 4, 900, 2007}) System.out.println(choose(key));
        for (int size : new int[] {0, 1, 2}) attempt(() -> new Built(size));
        Comparable<Built> built = new Built(3);
        built.compareTo(null);
        Shapes shapes = new Shapes();
        for (boolean fails : new boolean[] {false, true}) attempt(() -> shapes.locked(args, fails));
        System.out.println(Thread.holdsLock(shapes) || Thread.holdsLock(args));
        values(true, '\'', (byte) -3, Long.MIN_VALUE, 0.1f, 2, "a\"\n\0\u00e9\ud83d\ude00\ud83d",
                new String(new char[100000]).replace('\0', 'x'), 42, TimeUnit.DAYS, new int[3][4],
                new Touchy(), null);
        for (int way : new int[] {0, 1, 2}) attempt(() -> scoped(way));
        ((Runnable) new Isolated().loadClass("Shapes$Plugin").getConstructor().newInstance()).run();
        System.out.println(new java.util.StringTokenizer("a b").countTokens());
        startThread(() -> {
            try {
                descend(300);
            } catch (InterruptedException never) {
                throw new AssertionError(never);
            }
        }).join();
    }
}
