package shop;

import java.lang.management.ManagementFactory;
import java.lang.management.ThreadMXBean;

/** The thread's own CPU time, which a busy machine doesn't stretch. */
class Clock {
    private static final ThreadMXBean THREADS = ManagementFactory.getThreadMXBean();

    static long cpuNanos() {
        return THREADS.getCurrentThreadCpuTime();
    }

    /** Returns the time that it really took. */
    static long repeat(double seconds, Runnable work) {
        long start = cpuNanos(), now = start;
        for (; now - start < seconds * 1e9; now = cpuNanos()) {
            for (long until = System.nanoTime() + 2_000_000; System.nanoTime() < until; ) work.run();
        }
        return now - start;
    }
}
