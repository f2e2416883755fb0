import java.io.BufferedInputStream;
import java.io.BufferedReader;
import java.io.DataInputStream;
import java.io.IOException;
import java.io.InputStream;
import java.io.InputStreamReader;
import java.nio.ByteBuffer;
import java.util.HashMap;
import java.util.Map;
import javax.tools.ToolProvider;

/**
 * Reads `CLASS METHOD DESCRIPTOR INDEX` lines, and answers each from the class file, with `LINE NAME`:
 * the line of that bytecode, and the method that it invokes or `-`. A `?` is for an unknown method.
 */
public class CallSites {
    static final class Code {
        byte[] bytes;
        Object[] pool;
        final Map<Integer, Integer> lines = new HashMap<>();

        int line(int index) {
            while (index > 0 && !lines.containsKey(index)) index--;
            return lines.getOrDefault(index, 0);
        }

        String callee(int index) {
            int opcode = bytes[index] & 0xff;
            if (opcode < 0xb6 || opcode > 0xba) return "-";
            if (opcode == 0xba) return "*";
            int[] reference = (int[]) pool[ByteBuffer.wrap(bytes).getChar(index + 1)];
            return (String) pool[((int[]) pool[reference[1]])[0]];
        }
    }

    public static void main(String[] args) throws IOException {
        Map<String, Map<String, Code>> classes = new HashMap<>();
        BufferedReader input = new BufferedReader(new InputStreamReader(System.in));
        StringBuilder answers = new StringBuilder();
        for (String line; (line = input.readLine()) != null; ) {
            String[] words = line.split(" ");
            if (!classes.containsKey(words[0])) classes.put(words[0], methodsOf(words[0]));
            Code code = classes.get(words[0]).get(words[1] + words[2]);
            int index = Integer.parseInt(words[3]);
            answers.append(code == null ? "0 ?" : code.line(index) + " " + code.callee(index)).append('\n');
        }
        System.out.print(answers);
    }

    static Map<String, Code> methodsOf(String name) throws IOException {
        Map<String, Code> methods = new HashMap<>();
        InputStream file = ClassLoader.getSystemResourceAsStream(name + ".class");
        if (file == null) file = ToolProvider.getSystemJavaCompiler().getClass().getResourceAsStream("/" + name + ".class");
        if (file == null) return methods;
        try (DataInputStream in = new DataInputStream(new BufferedInputStream(file))) {
            skip(in, 8);
            Object[] pool = readPool(in);
            skip(in, 6);
            skip(in, 2 * in.readChar());
            for (int fieldsThenMethods = 0; fieldsThenMethods < 2; fieldsThenMethods++) {
                for (int left = in.readChar(); left > 0; left--) {
                    skip(in, 2);
                    String key = pool[in.readChar()] + "" + pool[in.readChar()];
                    for (int attributes = in.readChar(); attributes > 0; attributes--) {
                        boolean isCode = pool[in.readChar()].equals("Code");
                        int size = in.readInt();
                        if (isCode) methods.put(key, readCode(in, pool));
                        else skip(in, size);
                    }
                }
            }
        }
        return methods;
    }

    static Object[] readPool(DataInputStream in) throws IOException {
        Object[] pool = new Object[in.readChar()];
        for (int index = 1; index < pool.length; index++) {
            int tag = in.readByte();
            if (tag == 1) pool[index] = in.readUTF();
            else if (tag >= 9 && tag <= 12) pool[index] = new int[] {in.readChar(), in.readChar()};
            else skip(in, new int[] {0, 0, 0, 4, 4, 8, 8, 2, 2, 0, 0, 0, 0, 0, 0, 3, 2, 4, 4, 2, 2}[tag]);
            if (tag == 5 || tag == 6) index++;
        }
        return pool;
    }

    static Code readCode(DataInputStream in, Object[] pool) throws IOException {
        Code code = new Code();
        code.pool = pool;
        skip(in, 4);
        in.readFully(code.bytes = new byte[in.readInt()]);
        skip(in, 8 * in.readChar());
        for (int attributes = in.readChar(); attributes > 0; attributes--) {
            boolean isLines = pool[in.readChar()].equals("LineNumberTable");
            int size = in.readInt();
            if (!isLines) skip(in, size);
            else for (int rows = in.readChar(); rows > 0; rows--) code.lines.putIfAbsent((int) in.readChar(), (int) in.readChar());
        }
        return code;
    }

    static void skip(DataInputStream in, int size) throws IOException {
        in.readFully(new byte[size]);
    }
}
