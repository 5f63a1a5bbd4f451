// Threads, collections, faults that the JVM turns into exceptions, and children.
import java.nio.ByteBuffer;
import java.util.HashMap;
import java.util.concurrent.Callable;
import java.util.concurrent.Executors;

public class Busy {
    static int descend(int depth) {
        return descend(depth + 1) + 1;
    }

    static long churn() {
        long total = 0;
        for (int round = 0; round < 30; round++) {
            var items = new HashMap<Integer, String>();
            for (int id = 0; id < 20000; id++)
                items.put(id, id % 5000 == 0 ? null : "item-" + id);
            for (String name : items.values()) {
                try {
                    total += name.length();
                } catch (NullPointerException expected) {
                    total += ByteBuffer.allocateDirect(4096).capacity();
                }
            }
        }
        try {
            return descend(0);
        } catch (StackOverflowError expected) {
            return total;
        }
    }

    public static void main(String[] arguments) throws Exception {
        var pool = Executors.newFixedThreadPool(4);
        Callable<Long> task = Busy::churn;
        for (var result : pool.invokeAll(java.util.Collections.nCopies(8, task)))
            System.out.println("worker " + result.get());
        pool.shutdown();
        System.gc();
        var builder = new ProcessBuilder("/usr/bin/env").inheritIO();
        builder.environment().clear();
        builder.environment().put("ONLY", "this");
        System.out.println("child " + builder.start().waitFor());
        var victim = new ProcessBuilder("sh", "-c", "kill -TERM $$").start();
        System.out.println("killed " + victim.waitFor());
        Runtime.getRuntime().addShutdownHook(new Thread(() -> System.out.println("hook")));
    }
}
