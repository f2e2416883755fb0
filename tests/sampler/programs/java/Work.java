import java.lang.management.ManagementFactory;
import java.util.concurrent.CountDownLatch;

/** What the workloads share. They measure their own truth, and print it as `name=number`. */
public final class Work {
    static final com.sun.management.ThreadMXBean THREADS =
            (com.sun.management.ThreadMXBean) ManagementFactory.getThreadMXBean();
    static volatile long number;
    static volatile Object object;

    interface Job {
        void run() throws Exception;
    }

    public static long mix(long value) {
        return (value ^ value >>> 29) * 0x9e3779b97f4a7c15L;
    }

    /** Returns the CPU time that it took, in nanoseconds. */
    static long spin(int ms) {
        long start = THREADS.getCurrentThreadCpuTime(), used;
        do {
            number = round(number);
        } while ((used = THREADS.getCurrentThreadCpuTime() - start) < ms * 1_000_000L);
        return used;
    }

    static long round(long value) {
        for (int index = 0; index < 20_000; index++) value = mix(value + index); // the hot line
        return value;
    }

    static Thread start(String name, Job job) {
        Runnable checked = () -> {
            try {
                job.run();
            } catch (Exception error) {
                error.printStackTrace();
                System.exit(1);
            }
        };
        Thread thread = new Thread(checked, name);
        thread.setDaemon(true);
        thread.start();
        return thread;
    }

    static void awaitState(Thread thread, Thread.State state) throws InterruptedException {
        while (thread.getState() != state) Thread.sleep(1);
    }

    static void forever() throws InterruptedException {
        new CountDownLatch(1).await();
    }

    static void say(String name, long value) {
        System.out.println(name + "=" + value);
    }
}
