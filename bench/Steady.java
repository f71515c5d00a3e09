import java.lang.management.ManagementFactory;
import java.util.Map;
import java.util.TreeMap;

/** Does a fixed amount of work, 40 calls deep and after warming up, and prints its elapsed and CPU seconds. */
public class Steady {
    static long work(int depth) {
        if (depth > 0) return work(depth - 1) + 1;
        Map<String, Integer> counts = new TreeMap<>();
        for (int i = 0; i < 2000; i++) counts.merge(Integer.toString(i * 7919 % 500), 1, Integer::sum);
        return counts.size();
    }

    public static void main(String[] arguments) {
        long sum = 0;
        for (int i = 0; i < 2000; i++) sum += work(40);
        long cpu = ManagementFactory.getThreadMXBean().getCurrentThreadCpuTime(), start = System.nanoTime();
        for (int i = 0; i < 5000; i++) sum += work(40);
        long elapsed = System.nanoTime() - start;
        cpu = ManagementFactory.getThreadMXBean().getCurrentThreadCpuTime() - cpu;
        System.out.println(sum + " " + elapsed / 1e9 + " " + cpu / 1e9);
    }
}
