package shop;

/** Makes its JVM claim to be JDK 99, and then works. */
public class Future {
    static native void claimVersion(int version);

    public static void main(String[] arguments) {
        System.load(arguments[0]);
        claimVersion(99);
        System.out.println("ready");
        Clock.repeat(60, Mixed::callC);
    }
}
