import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.lang.management.ManagementFactory;

/** Works for a moment for each line that it reads, and answers with what a program can notice. */
public class Service {
    public static void main(String[] args) throws Exception {
        Work.start("sleeper", Work::forever);
        System.out.println("ready");
        BufferedReader input = new BufferedReader(new InputStreamReader(System.in));
        while (input.readLine() != null) {
            work();
            System.out.println(Thread.activeCount() + " threads, and " + new Thread().getName() + " "
                    + ManagementFactory.getRuntimeMXBean().getInputArguments());
        }
    }

    static void work() {
        for (int count = 0; count < 20_000; count++) Work.object = new byte[4096];
        Work.spin(300);
    }
}
