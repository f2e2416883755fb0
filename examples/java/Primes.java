import java.io.IOException;
import java.math.BigInteger;
import jfrtool.Recorder;

/**
 * Records a part of itself.
 *
 * <pre>
 * javac -d classes examples/java/Primes.java examples/java/jfrtool/Recorder.java
 * java -cp classes Primes "$(jfrtool path)"
 * </pre>
 */
public class Primes {
    public static void main(String[] args) throws IOException {
        Recorder.load(args[0]);
        Recorder.start("event=cpu,interval=1ms,file=primes.jfr");
        System.out.println(small());
        Recorder.dump("small-primes.jfr");
        System.out.println(large());
        Recorder.stop();
    }

    static int small() {
        int count = 0;
        for (int number = 2; number < 2_000_000; number++) {
            int divisor = 2;
            while (divisor * divisor <= number && number % divisor != 0) divisor++;
            if (divisor * divisor > number) count++;
        }
        return count;
    }

    static int large() {
        return BigInteger.ONE.shiftLeft(2048).nextProbablePrime().intValue();
    }
}
