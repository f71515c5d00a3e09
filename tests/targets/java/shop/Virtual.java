package shop;

import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;

/** Virtual threads that work both before and after they have left their carrier. It compiles on JDK 17 too. */
public class Virtual {
    static long state = 1;

    static void spin() {
        long x = state;
        for (int i = 0; i < 1_000_000; i++) x = (x ^ x >>> 7) * 0x9e3779b97f4a7c15L;
        state = x;
    }

    static void fresh() {
        spin();
    }

    static void resumed() {
        Thread.yield();
        spin();
    }

    static void serve() {
        fresh();
        resumed();
    }

    public static void main(String[] arguments) throws Exception {
        ExecutorService threads =
                (ExecutorService) Executors.class.getMethod("newVirtualThreadPerTaskExecutor").invoke(null);
        for (int i = Integer.parseInt(arguments[0]); i > 0; i--) threads.submit(Virtual::serve).get();
    }
}
