package jfrtool;

import java.io.IOException;

/**
 * Records the JVM that it runs in. Copy this file into your project; the library finds it by its
 * package and name, so keep both.
 */
public final class Recorder {
    private Recorder() {}

    /** Call this first, with the path that {@code jfrtool path} prints. */
    public static void load(String library) {
        System.load(library);
    }

    /**
     * Starts to record all threads.
     *
     * @param options as for {@code -agentpath:}, such as {@code "event=cpu,alloc,file=rec.jfr"}
     * @throws IllegalArgumentException for a mistake in the options
     * @throws IllegalStateException if the JVM is being recorded, or cannot give those events
     */
    public static native void start(String options) throws IOException;

    /** Copies the recording so far to {@code path}, while it goes on. */
    public static native void dump(String path) throws IOException;

    /** Finishes the file. Another recording can then be started. */
    public static native void stop() throws IOException;
}
