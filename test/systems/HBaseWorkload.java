import java.util.ArrayList;
import java.util.List;
import org.apache.hadoop.hbase.TableName;
import org.apache.hadoop.hbase.client.ColumnFamilyDescriptorBuilder;
import org.apache.hadoop.hbase.client.Connection;
import org.apache.hadoop.hbase.client.ConnectionFactory;
import org.apache.hadoop.hbase.client.Get;
import org.apache.hadoop.hbase.client.Put;
import org.apache.hadoop.hbase.client.TableDescriptor;
import org.apache.hadoop.hbase.client.TableDescriptorBuilder;
import org.apache.hadoop.hbase.util.Bytes;

/** A record is a row, and each batch has rows in every region. */
public class HBaseWorkload extends Workload {
  private static final TableName TABLE = TableName.valueOf("work");
  private static final byte[] COLUMN = Bytes.toBytes("c");
  private static final byte[][] SPLITS = {{5}, {10}, {15}};

  private final Connection connection = ConnectionFactory.createConnection();

  HBaseWorkload() throws Exception {
    try (var admin = connection.getAdmin()) {
      admin.createTable(describe(TABLE), SPLITS);
    }
  }

  public static void main(String[] args) throws Exception {
    new HBaseWorkload().serve();
  }

  @Override
  long write(long number, List<String> records) throws Exception {
    var puts = new ArrayList<Put>();
    for (var record : records) {
      puts.add(new Put(rowOf(number, puts.size())).addColumn(COLUMN, COLUMN, Bytes.toBytes(record)));
    }
    try (var table = connection.getTable(TABLE)) {
      table.put(puts);
    }
    return number;
  }

  @Override
  List<String> read(long number) throws Exception {
    var gets = new ArrayList<Get>();
    while (gets.size() < BATCH_SIZE) gets.add(new Get(rowOf(number, gets.size())));
    try (var table = connection.getTable(TABLE)) {
      return List.of(table.get(gets)).stream().map(row -> Bytes.toString(row.value())).toList();
    }
  }

  @Override
  long answer(String command, String argument) throws Exception {
    if (!command.equals("make-table")) return super.answer(command, argument);
    try (var admin = connection.getAdmin()) {
      admin.createTable(describe(TableName.valueOf(argument)));
      return admin.listTableNames().length;
    }
  }

  private static byte[] rowOf(long number, int index) {
    return Bytes.add(new byte[] {(byte) index}, Bytes.toBytes(number));
  }

  private static TableDescriptor describe(TableName name) {
    return TableDescriptorBuilder.newBuilder(name).setColumnFamily(ColumnFamilyDescriptorBuilder.of(COLUMN)).build();
  }
}
