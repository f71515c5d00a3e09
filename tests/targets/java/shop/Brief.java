package shop;

/** A thread for each request. */
public class Brief {
    static volatile long sink;

    static void request() {
        long sum = 0;
        for (int i = 0; i < 500_000; i++) {
            sum = sum * 31 + i;
        }
        sink = sum;
    }

    public static void main(String[] arguments) throws InterruptedException {
        for (int i = 0; i < 400; i++) {
            Thread thread = new Thread(Brief::request);
            thread.start();
            thread.join();
        }
    }
}
