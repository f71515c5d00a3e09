package shop;

/** Like Inlined, but the three methods have no loops, and so not one safepoint: only the JIT knows where each ends. */
public class Straight {
    static long state = 1;

    static long mix(long x) {
        x = (x ^ x >>> 7) * 0x9e3779b97f4a7c15L;
        return (x ^ x >>> 9) * 0x9e3779b97f4a7c15L;
    }

    static long half(long x) {
        return mix(mix(mix(mix(mix(x))))); // LINE: half
    }

    static long third(long x) {
        return mix(mix(mix(x))); // LINE: third
    }

    static long fifth(long x) {
        return mix(mix(x)); // LINE: fifth
    }

    static void round() {
        long x = state;
        for (int i = 0; i < 200; i++) {
            x = half(x); // LINE: call of half
            x = third(x);
            x = fifth(x);
        }
        state = x;
    }

    public static void main(String[] arguments) {
        for (int i = 0; i < 12_000; i++) round();
        System.out.println("ready");
        Clock.repeat(Double.parseDouble(arguments[0]), Straight::round);
    }
}
