package shop;

import java.io.InputStream;
import java.nio.charset.StandardCharsets;
import java.security.MessageDigest;
import java.util.List;
import java.util.function.IntUnaryOperator;

/** Does what makes frames hard to read, each under a method of its own. */
public class Restless {
    static volatile Object kept;
    static int state = 1;

    static int fibonacci(int n) {
        return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2); // Nearly all prologue and epilogue.
    }

    static void recurse() {
        state += fibonacci(18);
    }

    static final List<IntUnaryOperator> STEPS = List.of(x -> x + 1, x -> x * 3, x -> x ^ 5, x -> x - 7);

    static void dispatch() {
        for (int i = 0; i < 1000; i++) state = STEPS.get(i & 3).applyAsInt(state);
    }

    static void fail(int depth) {
        if (depth == 0) throw new IllegalStateException();
        fail(depth - 1);
    }

    static void raise() {
        try {
            fail(5);
        } catch (IllegalStateException expected) {
            kept = expected;
        }
    }

    static final byte[] BLOCK = new byte[4096];

    static void hash() {
        try {
            for (String kind : List.of("SHA-256", "SHA-512", "MD5")) kept = MessageDigest.getInstance(kind).digest(BLOCK);
        } catch (Exception unexpected) {
            throw new AssertionError(unexpected);
        }
        for (int i = 0; i < 200; i++) state += Math.pow(Math.sin(i + state), 1.5) + Math.exp(i * 0.01);
    }

    static final Object[] GARBAGE = new Object[50_000];

    static void allocate() {
        for (int i = 0; i < 1000; i++) GARBAGE[(state = state * 1664525 + 1013904223) >>> 17] = new int[20];
    }

    static int descend(int depth) {
        if (depth == 0) return fibonacci(22);
        return descend(depth - 1) + 1;
    }

    static void dive() {
        state += descend(3000); // More than a copy of the stack holds.
    }

    /** Defined again and again, as Copy10, Copy11 and so on, each of which is soon unloaded. */
    public static class CopyNN implements Runnable {
        public void run() {
            long x = 1;
            for (int i = 0; i < 2_000_000; i++) x = (x ^ x >>> 7) * 0x9e3779b97f4a7c15L;
            Long.toString(x);
        }
    }

    static class Loader extends ClassLoader {
        Runnable define(String template, String suffix) throws Exception {
            byte[] code = template.replace("CopyNN", "Copy" + suffix).getBytes(StandardCharsets.ISO_8859_1);
            return (Runnable) defineClass(null, code, 0, code.length).getConstructor().newInstance();
        }
    }

    static void even(Runnable copy) {
        copy.run();
    }

    static void odd(Runnable copy) {
        copy.run();
    }

    static void unload() throws Exception {
        try (InputStream in = Restless.class.getResourceAsStream("Restless$CopyNN.class")) {
            String template = new String(in.readAllBytes(), StandardCharsets.ISO_8859_1);
            for (int i = 10; i < 26; i++) {
                if (i % 2 == 0) even(new Loader().define(template, "" + i));
                else odd(new Loader().define(template, "" + i));
                System.gc();
            }
        }
    }

    static class Shape {
        int sides() {
            return 0;
        }
    }

    static class Square extends Shape {
        int sides() {
            return 4;
        }
    }

    static Shape shape = new Shape();

    /** It is compiled on the belief that Shape has no subclass, and is still on the stack when one is loaded. */
    static void trusting(Runnable work) {
        state += shape.sides();
        work.run(); // LINE: deoptimized
        state += shape.sides();
    }

    static void deoptimize(double seconds) {
        Runnable[] trifles = {() -> state++, () -> state--, () -> state ^= 1};
        for (int i = 0; i < 30_000; i++) trusting(trifles[i % 3]);
        trusting(() -> {
            try {
                kept = Class.forName("shop.Restless$Square").getDeclaredConstructor().newInstance();
            } catch (Exception unexpected) {
                throw new AssertionError(unexpected);
            }
            Clock.repeat(seconds, Restless::spin);
        });
    }

    static void spin() {
        for (int i = 0; i < 10_000; i++) state = state * 31 + i;
    }

    static void größe𝜋() {
        spin();
    }

    public static void main(String[] arguments) throws Exception {
        double seconds = Double.parseDouble(arguments[0]);
        deoptimize(seconds);
        unload();
        for (Runnable work : List.<Runnable>of(Restless::recurse, Restless::dispatch, Restless::raise, Restless::hash,
                Restless::allocate, Restless::größe𝜋)) {
            Clock.repeat(seconds, work);
        }
        Clock.repeat(2 * seconds, Restless::dive);
    }
}
