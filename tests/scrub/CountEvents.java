import java.io.File;
import jdk.jfr.consumer.RecordingFile;
import org.openjdk.jmc.common.item.IItemCollection;
import org.openjdk.jmc.common.item.ItemFilters;
import org.openjdk.jmc.flightrecorder.JfrLoaderToolkit;

/** For each file, a line: all events as the JDK reads them, and two types' as JMC does. */
public class CountEvents {
    static long count(IItemCollection items, String type) {
        return items.apply(ItemFilters.type(type)).stream().mapToLong(each -> each.getItemCount()).sum();
    }

    public static void main(String[] args) throws Exception {
        for (String name : args) {
            long events = 0;
            try (var file = new RecordingFile(new File(name).toPath())) {
                for (; file.hasMoreEvents(); events++) {
                    var event = file.readEvent();
                    if (events % 50 == 0) event.toString();
                }
            }
            IItemCollection items = JfrLoaderToolkit.loadEvents(new File(name));
            System.out.println(events + " " + count(items, "jdk.ExecutionSample") + " "
                    + count(items, "jdk.ObjectAllocationInNewTLAB"));
        }
    }
}
