import java.io.BufferedReader;
import java.io.InputStreamReader;
import org.apache.zookeeper.CreateMode;
import org.apache.zookeeper.KeeperException;
import org.apache.zookeeper.ZooDefs;
import org.apache.zookeeper.ZooKeeper;
import org.apache.zookeeper.data.Id;

/** For each line of input it creates that node for its own identities, and prints the node's ACL. */
public class KerberosPeer {
  public static void main(String[] args) throws Exception {
    ZooKeeper zk = new ZooKeeper(args[0], 60_000, event -> {});
    BufferedReader input = new BufferedReader(new InputStreamReader(System.in));
    for (String path = input.readLine(); path != null; path = input.readLine()) {
      Id id = create(zk, path);
      System.out.println(path + " " + id.getScheme() + ":" + id.getId() + " session " + zk.getSessionId());
    }
  }

  static Id create(ZooKeeper zk, String path) throws Exception {
    while (true) {
      try {
        if (zk.exists(path, false) == null) zk.create(path, null, ZooDefs.Ids.CREATOR_ALL_ACL, CreateMode.PERSISTENT);
        return zk.getACL(path, null).get(0).getId();
      } catch (KeeperException.ConnectionLossException | KeeperException.NodeExistsException retried) {
        Thread.sleep(50);
      }
    }
  }
}
