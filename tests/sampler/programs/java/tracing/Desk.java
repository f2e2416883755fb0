import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.lang.instrument.ClassFileTransformer;
import java.lang.instrument.Instrumentation;
import java.nio.charset.StandardCharsets;
import java.security.ProtectionDomain;
import java.util.concurrent.Semaphore;

/** Does what each line of its input says. As an agent it changes a text in its own `Clerk`. */
public class Desk {
    static final Semaphore entered = new Semaphore(0), released = new Semaphore(0);
    static Instrumentation instrumentation;

    static class Clerk {
        static String serve(int ticket) {
            return "as compiled";
        }

        static void linger() {
            entered.release();
            released.acquireUninterruptibly();
        }
    }

    static String text(byte[] bytes) {
        return new String(bytes, StandardCharsets.ISO_8859_1);
    }

    public static void premain(String options, Instrumentation given) {
        instrumentation = given;
        given.addTransformer(new ClassFileTransformer() {
            public byte[] transform(ClassLoader loader, String name, Class<?> redefined,
                    ProtectionDomain domain, byte[] bytes) {
                if (!"Desk$Clerk".equals(name)) return null;
                return text(bytes).replace("as compiled", "transformed")
                        .getBytes(StandardCharsets.ISO_8859_1);
            }
        }, true);
    }

    public static void main(String[] args) throws Exception {
        for (int ticket = 0; ticket < 200000; ticket++) Clerk.serve(ticket);
        System.out.println("ready");
        BufferedReader input = new BufferedReader(new InputStreamReader(System.in));
        Thread lingering = null;
        for (String line; (line = input.readLine()) != null; ) {
            String answer = "done";
            if (line.equals("linger")) {
                (lingering = new Thread(Clerk::linger)).start();
                entered.acquire();
            } else if (line.equals("release")) {
                released.release();
                lingering.join();
            } else if (line.equals("retransform")) {
                instrumentation.retransformClasses(Clerk.class);
            } else {
                answer = Clerk.serve(Integer.parseInt(line));
            }
            System.out.println(answer);
        }
    }
}
