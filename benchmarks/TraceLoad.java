import java.util.Arrays;
import java.util.HashMap;
import java.util.Map;

/**
 * Prints nanoseconds for java_tracing.py: the median of its rounds of calls, or with no rounds, those
 * of a job for each line of input.
 */
public class TraceLoad {
    static volatile long sink;

    static long tiny(long seed, int step, String label) {
        return seed * 31 + step + label.length();
    }

    static long calls(int count) {
        long sum = 0, start = System.nanoTime();
        for (int step = 0; step < count; step++) sum = tiny(sum, step, "label");
        sink = sum;
        return System.nanoTime() - start;
    }

    static void count(Map<String, Integer> words, int step) {
        words.merge(Integer.toString(step * 7919 % 5000), 1, Integer::sum);
    }

    static long job() {
        long start = System.nanoTime();
        Map<String, Integer> words = new HashMap<>();
        for (int step = 0; step < 100000; step++) count(words, step);
        sink = words.size();
        return System.nanoTime() - start;
    }

    /** The arguments: the rounds, of which the first half warm up; and the calls in each. */
    public static void main(String[] args) throws Exception {
        long[] times = new long[Integer.parseInt(args[0])];
        int count = Integer.parseInt(args[1]);
        calls(1);
        if (times.length == 0) {
            while (System.in.read() >= 0) System.out.println(job());
            return;
        }
        for (int round = 0; round < times.length; round++) {
            times[round] = calls(count);
            Thread.sleep(2);
        }
        Arrays.sort(times, times.length / 2, times.length);
        System.out.println(times[times.length * 3 / 4]);
    }
}
