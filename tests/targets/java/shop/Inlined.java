package shop;

/**
 * Three methods that the JIT inlines into one loop. They run the same chain of dependent instructions 5, 3 and 2 times
 * as often, so those are their shares. It says "ready" once that loop is compiled, which -Xbatch makes certain.
 */
public class Inlined {
    static long state = 1;
    static int unit = 3000;

    static long half(long x) {
        for (int i = 0; i < 5 * unit; i++) x = (x ^ x >>> 7) * 0x9e3779b97f4a7c15L; // LINE: half
        return x;
    }

    static long third(long x) {
        for (int i = 0; i < 3 * unit; i++) x = (x ^ x >>> 9) * 0x9e3779b97f4a7c15L; // LINE: third
        return x;
    }

    static long fifth(long x) {
        for (int i = 0; i < 2 * unit; i++) x = (x ^ x >>> 11) * 0x9e3779b97f4a7c15L; // LINE: fifth
        return x;
    }

    static void round() {
        long x = half(state); // LINE: call of half
        x = third(x);
        state = fifth(x);
    }

    public static void main(String[] arguments) {
        for (int i = 0; i < 20_000; i++) {
            unit = i % 2000 == 0 ? 3000 : 2;
            round();
        }
        unit = 3000;
        System.out.println("ready");
        Clock.repeat(Double.parseDouble(arguments[0]), Inlined::round);
    }
}
