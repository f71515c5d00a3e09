package shop;

import java.util.concurrent.SynchronousQueue;

/** Blocks a thread in each way that there is. Its methods are interpreted, or under -Xcomp compiled. */
public class Blocked {
    static native void doze();

    static void sleep() throws InterruptedException {
        Thread.sleep(Long.MAX_VALUE); // LINE: sleep
    }

    static void take() throws InterruptedException {
        new SynchronousQueue<Object>().take(); // LINE: take
    }

    static void enter() {
        synchronized (Blocked.class) { // LINE: enter
            System.out.println("unreachable"); // LINE: entered
        }
    }

    static void callC() {
        doze(); // LINE: callC
    }

    interface Wait {
        void begin() throws InterruptedException;
    }

    static void start(Wait wait) {
        new Thread(() -> {
            try {
                wait.begin();
            } catch (InterruptedException unexpected) {
                throw new AssertionError(unexpected);
            }
        }).start();
    }

    public static void main(String[] arguments) throws Exception {
        System.load(arguments[0]);
        synchronized (Blocked.class) {
            for (Wait wait : new Wait[] {Blocked::sleep, Blocked::take, Blocked::enter, Blocked::callC}) start(wait);
            System.out.println("ready");
            System.in.read(); // LINE: main
        }
    }
}
