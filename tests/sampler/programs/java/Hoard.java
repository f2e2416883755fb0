import java.util.ArrayList;
import java.util.List;

/** Keeps 64 MiB through a collection for each line that it reads. */
public class Hoard {
    static final List<byte[]> KEPT = new ArrayList<>();

    public static void main(String[] args) throws Exception {
        System.out.println("ready");
        while (System.in.read() >= 0) {
            for (int count = 0; count < 1024; count++) KEPT.add(new byte[64 << 10]);
            System.gc();
            System.out.println("kept");
        }
    }
}
