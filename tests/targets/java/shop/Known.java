package shop;

/** Mixed, whose shares are measured, and then Straight, whose shares are fixed. It takes the arguments of both. */
public class Known {
    public static void main(String[] arguments) {
        Mixed.main(arguments);
        Straight.main(new String[] {arguments[2]});
    }
}
