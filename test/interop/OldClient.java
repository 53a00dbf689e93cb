import static org.apache.zookeeper.CreateMode.*;
import static org.apache.zookeeper.ZooDefs.Ids.*;

import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.util.*;
import java.util.concurrent.*;
import org.apache.zookeeper.*;
import org.apache.zookeeper.data.Stat;

/** Makes each call that the client of 3.4 has, and prints what comes of it. It goes on after a line of input. */
public class OldClient {
  static final BlockingQueue<String> events = new LinkedBlockingQueue<>();

  public static void main(String[] args) throws Exception {
    String root = args[1];
    var zk = new ZooKeeper(args[0], 40_000, event -> events.add(event.getState() + " " + event.getType() + " " + event.getPath()));
    show(events::take);
    show(() -> zk.create(root, null, OPEN_ACL_UNSAFE, PERSISTENT));
    show(() -> zk.create(root, null, OPEN_ACL_UNSAFE, PERSISTENT));
    show(() -> zk.create(root + "/mine-", "é".getBytes("UTF-8"), OPEN_ACL_UNSAFE, EPHEMERAL_SEQUENTIAL));
    show(() -> zk.create(root + "/secret", null, CREATOR_ALL_ACL, PERSISTENT));
    zk.addAuthInfo("digest", "ann:secret".getBytes());
    show(() -> zk.create(root + "/secret", new byte[900_000], CREATOR_ALL_ACL, PERSISTENT));
    show(() -> zk.getACL(root + "/secret", new Stat()).get(0).getId().getId());
    show(() -> zk.setACL(root + "/mine-0000000000", READ_ACL_UNSAFE, 0).getAversion());
    show(() -> zk.setData(root + "/mine-0000000000", null, -1));
    show(() -> new TreeSet<>(zk.getChildren(root, false, new Stat())));
    show(() -> zk.getData(root, true, null));
    show(() -> zk.multi(List.of(Op.check(root, 0), Op.create(root + "/part", null, OPEN_ACL_UNSAFE, PERSISTENT),
        Op.setData(root, new byte[1], 0), Op.delete(root + "/part", 0))).size());
    show(events::take);
    show(() -> zk.multi(List.of(Op.setData(root, null, -1), Op.check(root, 7))));
    show(() -> zk.exists(root + "/later", true));
    show(() -> zk.getChildren(root, true).size());

    System.out.println("waiting");
    new BufferedReader(new InputStreamReader(System.in)).readLine();
    show(events::take);
    show(events::take);
    var synced = new CompletableFuture<Integer>();
    zk.sync(root, (code, path, context) -> synced.complete(code), null);
    show(synced::get);
    show(() -> zk.exists(root + "/mine-0000000000", false).getEphemeralOwner() == zk.getSessionId());
    show(() -> zk.getData(root + "/secret", false, null).length);
    show(() -> zk.create(root + "/later", null, OPEN_ACL_UNSAFE, PERSISTENT));
    show(events::take);
    show(events::take);
    zk.close();
  }

  static void show(Callable<Object> call) throws Exception {
    try {
      System.out.println(call.call());
    } catch (KeeperException refusal) {
      System.out.println(refusal.code());
    }
  }
}
