import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.streaming.api.functions.sink.v2.DiscardingSink;

/** Counts slowly and for ever. Each of its checkpoints is several writes to the ensemble. */
public class EndlessJob {
  public static void main(String[] args) throws Exception {
    var environment = StreamExecutionEnvironment.getExecutionEnvironment();
    environment.enableCheckpointing(200);
    environment.fromSequence(0, Long.MAX_VALUE).map(EndlessJob::slowly).sinkTo(new DiscardingSink<>());
    environment.execute("endless");
  }

  private static Long slowly(Long number) throws InterruptedException {
    Thread.sleep(10);
    return number;
  }
}
