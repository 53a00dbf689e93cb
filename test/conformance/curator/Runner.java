import static org.junit.platform.engine.discovery.DiscoverySelectors.selectClass;

import org.junit.platform.engine.FilterResult;
import org.junit.platform.engine.TestExecutionResult;
import org.junit.platform.engine.support.descriptor.MethodSource;
import org.junit.platform.launcher.PostDiscoveryFilter;
import org.junit.platform.launcher.TestExecutionListener;
import org.junit.platform.launcher.TestIdentifier;
import org.junit.platform.launcher.core.LauncherDiscoveryRequestBuilder;
import org.junit.platform.launcher.core.LauncherFactory;

/** Runs those tests of a class whose `Class.method` matches a pattern, and prints `outcome OUTCOME NAME` for each. */
public class Runner {
  public static void main(String[] args) {
    String prefix = args[0].replaceAll(".*\\.", "") + ".";
    PostDiscoveryFilter chosen = test -> FilterResult.includedIf(test.getSource()
        .map(source -> source instanceof MethodSource method && (prefix + method.getMethodName()).matches(args[1]))
        .orElse(false));
    var request = LauncherDiscoveryRequestBuilder.request().selectors(selectClass(args[0])).filters(chosen).build();
    LauncherFactory.create().execute(request, new TestExecutionListener() {
      @Override
      public void executionSkipped(TestIdentifier test, String reason) {
        print("SKIPPED", test);
      }

      @Override
      public void executionFinished(TestIdentifier test, TestExecutionResult result) {
        if (test.isTest() || result.getThrowable().isPresent()) print(result.getStatus(), test);
        result.getThrowable().ifPresent(Throwable::printStackTrace);
      }

      private void print(Object outcome, TestIdentifier test) {
        System.out.println("\noutcome " + outcome + " " + prefix + test.getLegacyReportingName().replaceAll("\\(.*", ""));
      }
    });
    // Some tests leave threads behind.
    System.exit(0);
  }
}
