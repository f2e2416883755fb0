import java.util.concurrent.ArrayBlockingQueue;
import java.util.concurrent.locks.ReentrantLock;

/** Uses known amounts of CPU time, memory and waiting. Its argument is the library of callbacks.c. */
public class Known {
    /** Has no strings and loads no class: the JVM would keep those, allocated by these methods. */
    static final class Garbage {
        long first, second;

        static void nodes() {
            for (int count = 0; count < 6_000_000; count++) Work.object = new Garbage();
        }

        /** From far below the interval to far above it. */
        static void arrays() {
            for (int count = 0; count < 12_000; count++) Work.object = new byte[64 << count % 13];
        }
    }

    static final class Gate {}

    static final Object[] RETAINED = new Object[250_000];

    static native void throughC(Runnable callback);

    public static void main(String[] args) throws Exception {
        System.load(args[0]);
        while (!hasAgent()) Thread.sleep(1);
        Work.start("sleeper", Known::sleep);
        Work.start("idle", () -> new ArrayBlockingQueue<Object>(1).take());
        Work.say("most", most());
        Work.say("some", some());
        Work.say("least", least());
        throughC(Known::calledBack);
        Work.start("first name", Known::rename).join();
        Thread renamed = Work.start("unnamed", Known::awaitName);
        renamed.setName("named by another thread");
        renamed.join();
        Work.say("nodes", allocated(Garbage::nodes));
        Work.say("arrays", allocated(Garbage::arrays));
        Work.say("retained", allocated(Known::retain));
        System.gc(); // or a pause could fall inside a timed wait, and pass for part of it
        monitor();
        park();
        Work.object = null;
        System.gc();
    }

    static boolean hasAgent() {
        try {
            return Class.forName("jfrtool.Binder", false, null) != null;
        } catch (ClassNotFoundException notYet) {
            return false;
        }
    }

    static long most() { return Work.spin(1200); }
    static long some() { return Work.spin(600); }
    static long least() { return Work.spin(200); }
    static void calledBack() { Work.spin(100); }
    static void sleep() throws InterruptedException { Thread.sleep(Long.MAX_VALUE); }
    static void beforeRenaming() { Work.spin(100); }
    static void afterRenaming() { Work.spin(100); }

    static void rename() {
        beforeRenaming();
        Thread.currentThread().setName("a second name, which is long \uD83D\uDE00");
        afterRenaming();
    }

    /** Time passes for the agent as well, however busy the machine is. */
    static void awaitName() throws InterruptedException {
        Thread.sleep(1500);
        Work.spin(100);
    }

    static long allocated(Runnable job) {
        long id = Thread.currentThread().getId(), before = Work.THREADS.getThreadAllocatedBytes(id);
        job.run();
        return Work.THREADS.getThreadAllocatedBytes(id) - before;
    }

    static void retain() {
        for (int count = 0; count < RETAINED.length; count++) RETAINED[count] = new long[64];
    }

    static void monitor() throws InterruptedException {
        Gate gate = new Gate();
        Thread waiter;
        synchronized (gate) {
            waiter = Work.start("waiter", () -> enter(gate));
            Work.awaitState(waiter, Thread.State.BLOCKED);
            Thread.sleep(800);
        }
        waiter.join();
    }

    static void enter(Gate gate) {
        long start = System.nanoTime(), waited;
        synchronized (gate) {
            waited = System.nanoTime() - start;
        }
        Work.say("monitor", waited);
    }

    static void park() throws InterruptedException {
        ReentrantLock lock = new ReentrantLock();
        lock.lock();
        Thread waiter = Work.start("waiter", () -> acquire(lock));
        Work.awaitState(waiter, Thread.State.WAITING);
        Thread.sleep(800);
        lock.unlock();
        waiter.join();
    }

    static void acquire(ReentrantLock lock) {
        long start = System.nanoTime();
        lock.lock();
        Work.say("park", System.nanoTime() - start);
    }
}
