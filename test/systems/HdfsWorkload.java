import java.util.List;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.Path;

/** A batch is a file, and a record is a line. */
public class HdfsWorkload extends Workload {
  private final FileSystem files = FileSystem.get(new Configuration());

  HdfsWorkload() throws Exception {}

  public static void main(String[] args) throws Exception {
    new HdfsWorkload().serve();
  }

  @Override
  long write(long number, List<String> records) throws Exception {
    try (var file = files.create(new Path("/work/" + number))) {
      file.write(String.join("\n", records).getBytes());
    }
    return number;
  }

  @Override
  List<String> read(long number) throws Exception {
    try (var file = files.open(new Path("/work/" + number))) {
      return new String(file.readAllBytes()).lines().toList();
    }
  }
}
