import java.util.ArrayList;
import java.util.List;
import java.util.TreeMap;
import java.util.concurrent.Callable;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;

/** Churn SECONDS: runs pool after pool of threads, and checks what they return. */
public class Churn {
    private static long calls;

    private static synchronized void count() {
        calls++;
    }

    private static long descend(int depth, int size) {
        if (depth > 0)
            return descend(depth - 1, size);
        TreeMap<String, Integer> numbers = new TreeMap<>();
        for (int i = 1; i <= size; i++) {
            try {
                numbers.put("n" + i, Integer.parseInt(i % 500 == 0 ? "none" : Integer.toString(i)));
            } catch (NumberFormatException expected) {
                numbers.put("n" + i, i);
            }
            count();
        }
        return numbers.values().stream().mapToLong(Integer::longValue).sum();
    }

    public static void main(String[] arguments) throws Exception {
        final int size = 10000;
        long until = System.nanoTime() + (long) (Double.parseDouble(arguments[0]) * 1e9), tasks = 0;
        boolean right = true;
        do {
            List<Callable<Long>> work = new ArrayList<>();
            for (int i = 0; i < 32; i++, tasks++) {
                int depth = 10 * i;
                work.add(() -> descend(depth, size));
            }
            ExecutorService pool = Executors.newFixedThreadPool(8);
            for (Future<Long> sum : pool.invokeAll(work))
                right &= sum.get() == (long) size * (size + 1) / 2;
            pool.shutdown();
        } while (System.nanoTime() < until);
        System.out.println(right && calls == tasks * size ? "right" : "wrong");
    }
}
