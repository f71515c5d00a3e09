package shop;

/** Spends 20% in System.arraycopy, 50% in C and 30% in Java that C calls, and prints what each took. */
public class Mixed {
    static final byte[] FROM = new byte[1 << 20], TO = new byte[1 << 20];
    static long state = 1;

    static native void crunch();

    static native void relay();

    static void copy() {
        System.arraycopy(FROM, 0, TO, 0, FROM.length); // LINE: copy
    }

    static void callC() {
        crunch(); // LINE: crunch
    }

    static void calledBack() {
        for (int i = 0; i < 20_000; i++) state = (state ^ state >>> 7) * 0x9e3779b97f4a7c15L;
    }

    public static void main(String[] arguments) {
        System.load(arguments[0]);
        double seconds = Double.parseDouble(arguments[1]);
        long copying = 0, crunching = 0, relaying = 0;
        for (int i = 0; i < 5; i++) {
            copying += Clock.repeat(seconds * 0.04, Mixed::copy);
            crunching += Clock.repeat(seconds * 0.1, Mixed::callC);
            relaying += Clock.repeat(seconds * 0.06, Mixed::relay);
        }
        System.out.printf("%d %d %d%n", copying, crunching, relaying);
    }
}
