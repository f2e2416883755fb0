import java.io.File;
import java.util.ArrayDeque;
import org.openjdk.jmc.common.IMCFrame;
import org.openjdk.jmc.common.IMCMethod;
import org.openjdk.jmc.common.IMCStackTrace;
import org.openjdk.jmc.common.item.IItem;
import org.openjdk.jmc.common.item.IItemIterable;
import org.openjdk.jmc.common.item.ItemFilters;
import org.openjdk.jmc.flightrecorder.JfrAttributes;
import org.openjdk.jmc.flightrecorder.JfrLoaderToolkit;

/** Prints a collapsed line for each event of one type, as JMC reads it: without hidden frames. */
public class JmcStacks {
    public static void main(String[] args) throws Exception {
        var events = JfrLoaderToolkit.loadEvents(new File(args[0]));
        var lines = new StringBuilder();
        for (IItemIterable items : events.apply(ItemFilters.type(args[1]))) {
            var stackOf = JfrAttributes.EVENT_STACKTRACE.getAccessor(items.getType());
            for (IItem item : items) {
                IMCStackTrace stack = stackOf.getMember(item);
                if (stack == null) continue;
                var names = new ArrayDeque<String>();
                for (IMCFrame frame : stack.getFrames()) names.push(name(frame.getMethod()));
                lines.append(String.join(";", names)).append(" 1\n");
            }
        }
        System.out.print(lines);
    }

    static String name(IMCMethod method) {
        String owner = method.getType().getFullName();
        boolean isNative = owner.isEmpty() || method.getFormalDescriptor().endsWith(")L;");
        return isNative ? method.getMethodName() : owner + "." + method.getMethodName();
    }
}
