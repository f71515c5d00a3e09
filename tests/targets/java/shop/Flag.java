package shop;

import com.sun.management.HotSpotDiagnosticMXBean;
import java.io.IOException;
import java.lang.management.ManagementFactory;

/** For each byte of input, works a little and prints the JVM's DebugNonSafepoints. */
public class Flag {
    public static void main(String[] arguments) throws IOException {
        HotSpotDiagnosticMXBean jvm = ManagementFactory.getPlatformMXBean(HotSpotDiagnosticMXBean.class);
        while (System.in.read() >= 0) {
            Clock.repeat(0.005, Straight::round);
            System.out.println(jvm.getVMOption("DebugNonSafepoints").getValue());
        }
    }
}
