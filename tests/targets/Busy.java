import java.io.IOException;
import java.nio.channels.Selector;

/** Computes, allocates, waits in native code and contends for a lock, for as many milliseconds as it is told. */
public class Busy {
    static final Object lock = new Object();
    static volatile Object sink;

    static long step(long value) {
        return value * 6364136223846793005L + (value >>> 7);
    }

    static long compute(long until) {
        long value = 1;
        while (System.nanoTime() < until)
            for (int i = 0; i < 100000; i++)
                value = step(value);
        return value;
    }

    static void allocate() {
        for (int i = 0; i < 20000; i++)
            sink = new long[1000];
    }

    static void contend() {
        synchronized (lock) {
            sink = lock;
        }
    }

    static void listen() {
        try {
            Selector.open().select();
        } catch (IOException error) {
            throw new IllegalStateException(error);
        }
    }

    public static void main(String[] arguments) throws InterruptedException {
        Thread listener = new Thread(Busy::listen);
        listener.setDaemon(true);
        listener.start();
        Thread waiter = new Thread(Busy::contend, "wäiter");
        synchronized (lock) {
            waiter.start();
            sink = compute(System.nanoTime() + 1000000 * Long.parseLong(arguments[0]));
        }
        waiter.join();
        allocate();
    }
}
