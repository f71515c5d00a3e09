import java.lang.management.ManagementFactory;

/**
 * Does a fixed amount of work, 40 calls deep and after warming up, and prints its elapsed and CPU seconds. The work is one
 * chain of arithmetic: with anything richer, the JIT's choices differ between runs by more than a profiler costs.
 */
public class Steady {
    static long work(int depth) {
        if (depth > 0) return work(depth - 1) + 1;
        long x = System.nanoTime();
        for (int i = 0; i < 100_000; i++) x = (x ^ x >>> 7) * 0x9e3779b97f4a7c15L;
        return x;
    }

    public static void main(String[] arguments) {
        long sum = 0;
        for (int i = 0; i < 1000; i++) sum += work(40);
        long cpu = ManagementFactory.getThreadMXBean().getCurrentThreadCpuTime(), start = System.nanoTime();
        for (int i = 0; i < 5000; i++) sum += work(40);
        long elapsed = System.nanoTime() - start;
        cpu = ManagementFactory.getThreadMXBean().getCurrentThreadCpuTime() - cpu;
        System.out.println(sum + " " + elapsed / 1e9 + " " + cpu / 1e9);
    }
}
