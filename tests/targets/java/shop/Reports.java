package shop;

import java.util.Arrays;
import java.util.Random;

/** Works out the median of all prices anew for every report. */
public class Reports {
    static final double[] PRICES = new Random(1).doubles(5000).toArray();
    static long written;

    static double median() {
        double[] sorted = PRICES.clone();
        Arrays.sort(sorted); // LINE: sort
        return sorted[sorted.length / 2];
    }

    static void report() {
        written += ("median price: " + (int) (100 * median())).length(); // LINE: median
    }

    public static void main(String[] arguments) {
        Clock.repeat(Double.parseDouble(arguments[0]), Reports::report);
    }
}
