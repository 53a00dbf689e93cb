import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.AtomicLong;
import java.util.stream.IntStream;

/** Writes batches of records without end, and answers each line of its input with one line. See workload.ts. */
public abstract class Workload {
  static final int BATCH_SIZE = 20;
  private static final int PAUSE_MS = 250;

  private final AtomicLong numbers = new AtomicLong();
  private final AtomicLong failures = new AtomicLong();
  /** The number of each acknowledged batch, by the id that reads it. */
  private final Map<Long, Long> acknowledged = new ConcurrentHashMap<>();

  /** Returns the id that reads the batch. */
  abstract long write(long number, List<String> records) throws Exception;

  abstract List<String> read(long id) throws Exception;

  long answer(String command, String argument) throws Exception {
    switch (command) {
      case "write":
        for (int left = Integer.parseInt(argument); left > 0; left--) writeBatch();
        return acknowledged.size();
      case "failures":
        return failures.get();
      case "verify":
        var batches = Map.copyOf(acknowledged);
        for (var batch : batches.entrySet()) {
          var found = read(batch.getKey());
          if (!found.equals(recordsOf(batch.getValue()))) throw new Exception("Batch " + batch + " holds " + found);
        }
        return batches.size() * BATCH_SIZE;
      default:
        throw new IllegalArgumentException(command);
    }
  }

  void serve() {
    new Thread(this::writeForever).start();
    try (var input = new BufferedReader(new InputStreamReader(System.in))) {
      for (String line; (line = input.readLine()) != null; ) {
        var words = line.split(" ", 2);
        System.out.println("answer " + answer(words[0], words[1]));
      }
    } catch (Exception error) {
      error.printStackTrace();
    }
    Runtime.getRuntime().halt(1);
  }

  private void writeForever() {
    try {
      while (true) {
        writeBatch();
        Thread.sleep(PAUSE_MS);
      }
    } catch (InterruptedException error) {
      throw new IllegalStateException(error);
    }
  }

  /** A failed write may have been stored in part, so the next try has a new number. */
  private void writeBatch() throws InterruptedException {
    while (true) {
      long number = numbers.incrementAndGet();
      try {
        acknowledged.put(write(number, recordsOf(number)), number);
        return;
      } catch (Exception error) {
        failures.incrementAndGet();
        error.printStackTrace();
        Thread.sleep(PAUSE_MS);
      }
    }
  }

  private static List<String> recordsOf(long number) {
    return IntStream.range(0, BATCH_SIZE).mapToObj(index -> "record " + index + " of batch " + number).toList();
  }
}
