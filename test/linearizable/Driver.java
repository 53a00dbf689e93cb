import static org.apache.zookeeper.ZooDefs.Ids.OPEN_ACL_UNSAFE;

import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.util.Comparator;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.Executors;
import org.apache.zookeeper.CreateMode;
import org.apache.zookeeper.KeeperException;
import org.apache.zookeeper.Op;
import org.apache.zookeeper.OpResult;
import org.apache.zookeeper.ZooKeeper;
import org.apache.zookeeper.data.Stat;

/**
 * The calls of sessions.ts on Java's client. It reads lines of "id session op path value number", and answers each with
 * "id code value number", where the code is ZooKeeper's.
 */
public class Driver {
  private static final Map<String, Driver> sessions = new ConcurrentHashMap<>();

  private final ZooKeeper zk;
  private final String contender;
  private String lockNode;

  public static void main(String[] args) throws Exception {
    var threads = Executors.newCachedThreadPool();
    var input = new BufferedReader(new InputStreamReader(System.in));
    for (String line; (line = input.readLine()) != null; ) {
      String[] words = line.split(" ", -1);
      threads.execute(() -> System.out.println(words[0] + " " + answer(words)));
    }
    System.exit(0);
  }

  private static String answer(String[] words) {
    try {
      int number = Integer.parseInt(words[5]);
      if (!words[2].equals("open")) return "0 " + sessions.get(words[1]).call(words[2], words[3], words[4], number);
      sessions.put(words[1], new Driver(words[1], words[4], number));
      return "0  0";
    } catch (KeeperException error) {
      return error.code().intValue() + "  0";
    } catch (Exception error) {
      error.printStackTrace();
      return KeeperException.Code.SYSTEMERROR.intValue() + "  0";
    }
  }

  private Driver(String name, String servers, int timeoutMs) throws Exception {
    zk = new ZooKeeper(servers, timeoutMs, event -> {});
    contender = name + "-lock-";
  }

  private String call(String op, String path, String value, int number) throws Exception {
    Stat stat = new Stat();
    byte[] data = value.getBytes();
    switch (op) {
      case "read":
        sync();
        return new String(zk.getData(path, false, stat)) + " " + stat.getVersion();
      case "write":
        return " " + zk.setData(path, data, -1).getVersion();
      case "cas":
        return " " + zk.setData(path, data, number).getVersion();
      case "multi":
        var parts =
            List.of(Op.setData(path + "/a", data, -1), Op.check(path + "/b", number), Op.setData(path + "/b", data, -1));
        return " " + ((OpResult.SetDataResult) zk.multi(parts).get(0)).getStat().getVersion();
      case "create":
        return " " + numberOf(zk.create(path + "/" + value, data, OPEN_ACL_UNSAFE, CreateMode.PERSISTENT_SEQUENTIAL));
      case "list":
        List<String> names = line(path);
        String last = names.isEmpty() ? "" : names.get(names.size() - 1);
        return last.replaceAll("\\d{10}$", "") + " " + names.size();
      case "acquire":
        lockNode = zk.create(path + "/" + contender, data, OPEN_ACL_UNSAFE, CreateMode.EPHEMERAL_SEQUENTIAL, stat);
        return " " + (line(path).indexOf(lockNode.substring(path.length() + 1)) == 0 ? stat.getCzxid() : 0);
      case "holds":
        sync();
        return zk.exists(lockNode, false) == null ? " 0" : " 1";
      case "release":
        // A create whose answer was lost may have made a node too.
        for (String name : line(path)) if (name.startsWith(contender)) zk.delete(path + "/" + name, -1);
        return " 0";
      case "close":
        sessions.values().remove(this);
        zk.close();
        return " 0";
      default:
        throw new IllegalArgumentException(op);
    }
  }

  private List<String> line(String path) throws Exception {
    sync();
    List<String> names = zk.getChildren(path, false);
    names.sort(Comparator.comparing(Driver::numberOf));
    return names;
  }

  private void sync() throws Exception {
    var answered = new CompletableFuture<Integer>();
    zk.sync("/", (code, path, context) -> answered.complete(code), null);
    if (answered.get() != 0) throw KeeperException.create(KeeperException.Code.get(answered.get()));
  }

  private static int numberOf(String name) {
    return Integer.parseInt(name.substring(name.length() - 10));
  }
}
