import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.lang.annotation.ElementType;
import java.lang.annotation.Retention;
import java.lang.annotation.RetentionPolicy;
import java.lang.annotation.Target;
import java.lang.reflect.Executable;
import java.lang.reflect.Parameter;
import java.nio.file.Files;
import java.nio.file.Paths;
import java.util.Arrays;
import java.util.List;
import java.util.Set;
import java.util.TreeSet;

/** For each line of its input, it prints what careless rewriting would change. */
public class Wary {
    @Retention(RetentionPolicy.RUNTIME)
    @Target({ElementType.METHOD, ElementType.PARAMETER, ElementType.TYPE_USE})
    @interface Marked {}

    static class Service {
        Service(int port) {}

        @Marked
        <T> int find(@Marked final T customer, List<@Marked T> orders) throws Exception {
            return 0;
        }

        static void serve(long ticket) {}
    }

    /** It is loaded, but not linked until it is looked at. */
    static class Idle {
        void serve(String guest) {}
    }

    public static class Guest implements Runnable {
        public void run() {}
    }

    static class Sandbox extends ClassLoader {
        protected Class<?> loadClass(String name, boolean resolve) throws ClassNotFoundException {
            if (name.equals("java.lang.Object") || name.equals("java.lang.Runnable"))
                return Class.forName(name);
            try {
                String folder = System.getProperty("java.class.path");
                byte[] bytes = Files.readAllBytes(Paths.get(folder, name + ".class"));
                return defineClass(name, bytes, 0, bytes.length);
            } catch (java.io.IOException missing) {
                throw new ClassNotFoundException(name);
            }
        }

        Runnable admit() throws Exception {
            return (Runnable) loadClass("Wary$Guest").newInstance();
        }
    }

    static class Guard extends SecurityManager {
        void allow() {}

        public void checkPackageAccess(String name) {
            allow();
        }

        public void checkPermission(java.security.Permission permission) {}
    }

    static class Litter {
        protected void finalize() {}
    }

    static void describe(Set<String> facts, Executable[] methods) {
        for (Executable method : methods) {
            facts.add(method.toGenericString() + Arrays.toString(method.getAnnotations()));
            for (Parameter each : method.getParameters())
                facts.add(each + Arrays.toString(each.getAnnotations()));
        }
    }

    public static void main(String[] args) throws Exception {
        Class<?>[] types = {Service.class, Idle.class};
        Runnable guest = new Sandbox().admit();
        if (args.length > 0) System.setSecurityManager(new Guard());
        System.out.println("ready");
        BufferedReader input = new BufferedReader(new InputStreamReader(System.in));
        while (input.readLine() != null) {
            guest.run();
            new Sandbox().admit().run();
            Service.serve(1);
            new Litter();
            System.gc();
            System.runFinalization();
            Set<String> facts = new TreeSet<>();
            for (Class<?> type : types) {
                describe(facts, type.getDeclaredMethods());
                describe(facts, type.getDeclaredConstructors());
            }
            System.out.println(facts);
        }
    }
}
