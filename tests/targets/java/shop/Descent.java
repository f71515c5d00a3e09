package shop;

/** Spends its time in calls and returns, beside the code of an inlined method that hardly ever runs. */
public class Descent {
    static volatile int state;

    static void bottom() {
        state = 1;
    }

    static void descend(int depth) {
        if (depth == 0) bottom();
        else descend(depth - 1);
    }

    public static void main(String[] arguments) {
        for (int i = 0; i < 2000; i++) descend(10); // Or the JIT would leave the bottom out.
        Clock.repeat(Double.parseDouble(arguments[0]), () -> descend(200));
    }
}
