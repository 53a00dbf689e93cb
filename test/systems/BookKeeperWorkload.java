import java.util.Collections;
import java.util.List;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import org.apache.bookkeeper.client.BookKeeper;
import org.apache.bookkeeper.client.BookKeeper.DigestType;
import org.apache.bookkeeper.client.BookKeeperAdmin;
import org.apache.bookkeeper.conf.ClientConfiguration;
import org.apache.bookkeeper.net.BookieId;

/** A batch is a ledger with two copies, and a record is an entry. */
public class BookKeeperWorkload extends Workload {
  private static final byte[] PASSWORD = {};

  private final BookKeeper client;
  private final BookKeeperAdmin admin;

  BookKeeperWorkload(String metadataServiceUri) throws Exception {
    client = new BookKeeper(new ClientConfiguration().setMetadataServiceUri(metadataServiceUri));
    admin = new BookKeeperAdmin(client);
  }

  public static void main(String[] args) throws Exception {
    new BookKeeperWorkload(args[0]).serve();
  }

  @Override
  long write(long number, List<String> records) throws Exception {
    try (var ledger = client.createLedger(2, 2, 2, DigestType.CRC32, PASSWORD)) {
      var appends = records.stream().map(record -> ledger.appendAsync(record.getBytes()));
      CompletableFuture.allOf(appends.toArray(CompletableFuture[]::new)).get();
      return ledger.getId();
    }
  }

  @Override
  List<String> read(long id) throws Exception {
    try (var ledger = client.openLedger(id, DigestType.CRC32, PASSWORD)) {
      var entries = Collections.list(ledger.readEntries(0, ledger.getLastAddConfirmed()));
      return entries.stream().map(entry -> new String(entry.getEntry())).toList();
    }
  }

  @Override
  long answer(String command, String argument) throws Exception {
    if (!command.equals("ledgers-on")) return super.answer(command, argument);
    return admin.getLedgersContainBookies(Set.of(BookieId.parse(argument))).size();
  }
}
