import java.io.ByteArrayOutputStream;
import java.io.InputStream;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.locks.ReentrantLock;
import java.util.function.LongUnaryOperator;

/**
 * All that moves or frees what a stack walk reads, at once: class unloading, deoptimisation, virtual
 * threads, exceptions, short threads and garbage. It runs for the given number of seconds, and until
 * each has had some rounds; with none, until its input ends.
 */
public class Churn {
    static volatile boolean isOver;
    static final ReentrantLock LOCK = new ReentrantLock();

    /** Loaded again and again, with other digits in its name and in that of its method. */
    public static class Plugin000 implements LongUnaryOperator {
        public long applyAsLong(long value) {
            return step000(value);
        }

        static long step000(long value) {
            for (int index = 0; index < 300; index++) value = Work.mix(value + index);
            return value;
        }
    }

    static final class Loader extends ClassLoader {
        Class<?> define(byte[] code) {
            return defineClass(null, code, 0, code.length);
        }
    }

    public static void main(String[] args) throws Exception {
        byte[] plugin = read("Churn$Plugin000.class");
        List<Thread> threads = new ArrayList<>();
        threads.add(repeat("unloading", round -> load(plugin, round)));
        threads.add(repeat("garbage", Churn::litter));
        threads.add(repeat("throwing", Churn::fail));
        threads.add(repeat("spawning", round -> Work.start("short " + round, Churn::contend).join()));
        ExecutorService virtual = virtualThreads();
        if (virtual != null) threads.add(repeat("submitting", round -> submit(virtual)));
        System.out.println("ready");
        if (args.length > 0) Thread.sleep(Long.parseLong(args[0]) * 1000);
        else while (System.in.read() >= 0) continue;
        isOver = true;
        for (Thread thread : threads) thread.join();
        System.gc();
        Work.say("unloaded", java.lang.management.ManagementFactory.getClassLoadingMXBean().getUnloadedClassCount());
    }

    interface Round {
        void run(int number) throws Exception;
    }

    static Thread repeat(String name, Round round) {
        return Work.start(name, () -> {
            for (int number = 0; !isOver || number < 40; number++) round.run(number);
        });
    }

    static byte[] read(String resource) throws Exception {
        ByteArrayOutputStream bytes = new ByteArrayOutputStream();
        try (InputStream input = Churn.class.getResourceAsStream(resource)) {
            for (int each; (each = input.read()) >= 0; ) bytes.write(each);
        }
        return bytes.toByteArray();
    }

    /** Each new class at the call makes the JVM throw away the code that it compiled for the last. */
    static void load(byte[] plugin, int round) throws Exception {
        String digits = String.valueOf(1000 + round % 1000).substring(1);
        byte[] code = new String(plugin, StandardCharsets.ISO_8859_1)
                .replace("Plugin000", "Plugin" + digits)
                .replace("step000", "step" + digits)
                .getBytes(StandardCharsets.ISO_8859_1);
        LongUnaryOperator loaded = (LongUnaryOperator) new Loader().define(code).getConstructor().newInstance();
        Thread.currentThread().setName("unloading " + digits);
        for (int call = 0; call < 10_000; call++) Work.number = loaded.applyAsLong(call);
        Thread.currentThread().setName("unloading");
        if (round % 8 == 7) System.gc();
    }

    static void litter(int round) throws InterruptedException {
        Object[] kept = new Object[2000];
        for (int index = 0; index < 20_000; index++) kept[index % kept.length] = new int[index % 200];
        Work.object = kept.clone();
        Thread.sleep(5);
    }

    static int descend(int depth, int[] nothing) {
        return depth == 0 ? nothing.length : descend(depth - 1, nothing) + 1;
    }

    /** Both of these begin as a SIGSEGV that the JVM handles. */
    static void fail(int round) throws InterruptedException {
        for (int each = 0; each < 200; each++) {
            try {
                Work.number = descend(each == 0 && round % 16 == 0 ? -1 : 20, each % 8 == 0 ? null : new int[0]);
            } catch (NullPointerException | StackOverflowError expected) {
                Work.object = expected;
            }
        }
        Thread.sleep(2);
    }

    static void contend() throws InterruptedException {
        LOCK.lock();
        try {
            Work.number = Work.round(1);
        } finally {
            LOCK.unlock();
        }
        synchronized (LOCK) {
            Work.number = Work.round(2);
        }
        Thread.sleep(1);
    }

    static ExecutorService virtualThreads() throws Exception {
        try {
            return (ExecutorService) Executors.class.getMethod("newVirtualThreadPerTaskExecutor").invoke(null);
        } catch (NoSuchMethodException olderJdk) {
            return null;
        }
    }

    static void submit(ExecutorService virtual) throws Exception {
        List<Future<Long>> tasks = new ArrayList<>();
        for (int each = 0; each < 8; each++) tasks.add(virtual.submit(() -> resume(40)));
        for (Future<Long> task : tasks) task.get();
    }

    static long resume(int depth) throws InterruptedException {
        if (depth > 0) return resume(depth - 1) + 1;
        contend();
        return inVirtualThread();
    }

    static long inVirtualThread() {
        return Work.round(Work.round(Work.round(3)));
    }
}
