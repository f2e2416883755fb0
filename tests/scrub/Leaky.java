package com.acme;

import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.nio.file.Files;
import java.nio.file.Path;
import jdk.jfr.Event;
import jdk.jfr.Label;

/** Leaves a different secret in each place that a recording has for one. */
public class Leaky {
    static volatile long sink;
    static volatile Object garbage;

    @Label("SECRET0label")
    static class Query extends Event {
        String statement;
        char initial;
        int rows;
    }

    /** Mostly plain arithmetic, for a span of CPU time: JDK 17 drops most other samples. */
    static void settleInvoice(Query unused) {
        var threads = java.lang.management.ManagementFactory.getThreadMXBean();
        while (threads.getCurrentThreadCpuTime() < 300_000_000) {
            for (int step = 0; step < 200_000; step++) sink += step;
            garbage = new long[100_000];
        }
    }

    static void inThread(ThreadGroup group, String name) throws InterruptedException {
        Thread thread = new Thread(group, () -> settleInvoice(null), name);
        thread.start();
        thread.join();
    }

    public static void main(String[] args) throws Exception {
        inThread(new ThreadGroup("SECRET0group"), "SECRET0thread");
        inThread(null, "worker-7");
        inThread(null, "Secretplainword-3");
        sink += new IllegalStateException("SECRET0exception").hashCode();
        sink += new AssertionError("SECRET0error").hashCode();
        Query query = new Query();
        query.statement = "select SECRET0sql \u65e5\u672c";
        query.initial = 'S';
        query.rows = 12;
        query.commit();
        try (var out = new java.io.FileOutputStream("SECRET0file")) {
            out.write(1);
        }
        Path library = Files.createDirectories(Path.of("SECRET0folder")).resolve("libcopied.so");
        Files.copy(Path.of(System.getProperty("java.home"), "lib", "libprefs.so"), library);
        System.load(library.toAbsolutePath().toString());
        new java.net.URLClassLoader("SECRET0loader", new java.net.URL[] {Path.of(args[0]).toUri().toURL()}, null)
                .loadClass("com.acme.Leaky");
        InetAddress host = InetAddress.getByAddress("SECRET0host", new byte[] {127, 0, 0, 1});
        try (var server = new ServerSocket(0, 1, host); var client = new Socket()) {
            client.connect(new InetSocketAddress(host, server.getLocalPort()));
            client.getOutputStream().write(1);
        }
        new ProcessBuilder("echo", "SECRET0child").start().waitFor();
    }
}
