package shop;

/** Compares long strings, in code that keeps a word on the stack. */
public class Compare {
    static String first = "x".repeat(20000) + "a", second = "x".repeat(20000) + "b";
    static int sum;

    static void round() {
        for (int i = 0; i < 100; i++)
            sum += first.compareTo(second);
    }

    public static void main(String[] arguments) {
        Clock.repeat(Double.parseDouble(arguments[0]), Compare::round);
    }
}
