import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.Semaphore;
import java.util.concurrent.atomic.AtomicLong;
import org.apache.curator.framework.CuratorFramework;
import org.apache.curator.framework.CuratorFrameworkFactory;
import org.apache.curator.framework.recipes.leader.LeaderLatch;
import org.apache.curator.framework.recipes.leader.LeaderLatchListener;
import org.apache.curator.retry.RetryForever;
import org.apache.zookeeper.ZooKeeper;
import org.apache.zookeeper.client.ZKClientConfig;

/** Java's client with a Curator LeaderLatch, as a steady writer. test/support/steady-writers.ts has the protocol. */
public class SteadyWriter extends Thread {
  private static final AtomicLong longestGapNs = new AtomicLong();
  private static volatile boolean finishing;

  private final String path;
  private final int depth;
  private final ZooKeeper zk;
  private long answeredNs;

  public static void main(String[] args) throws Exception {
    List<SteadyWriter> writers = new ArrayList<>();
    for (int at = 2; at < args.length; at += 2) {
      writers.add(new SteadyWriter(args[at], args[at + 1], Integer.parseInt(args[0]), Integer.parseInt(args[1])));
    }
    for (SteadyWriter writer : writers) writer.start();
    System.out.println("ready");
    var input = new BufferedReader(new InputStreamReader(System.in));
    for (String line; (line = input.readLine()) != null; ) {
      System.out.println(line + " " + longestGapNs.getAndSet(0) / 1_000_000);
    }
    finishing = true;
    for (SteadyWriter writer : writers) writer.join();
    System.exit(0);
  }

  SteadyWriter(String address, String path, int timeoutMs, int depth) throws Exception {
    this.path = path;
    this.depth = depth;
    String profile = System.getenv().getOrDefault("ZABRA_PROFILE", "");
    CuratorFramework client = CuratorFrameworkFactory.builder()
        .zkClientConfig(profile.isEmpty() ? new ZKClientConfig() : new ZKClientConfig(profile))
        .connectString(address).sessionTimeoutMs(timeoutMs).retryPolicy(new RetryForever(100)).build();
    client.start();
    client.create().forPath(path);
    LeaderLatch latch = new LeaderLatch(client, path + "/lock");
    latch.start();
    latch.await();
    latch.addListener(new LeaderLatchListener() {
      public void isLeader() {}

      public void notLeader() {
        notice("lost its latch");
      }
    });
    client.getConnectionStateListenable().addListener((ignored, state) -> notice(state.name()));
    // Curator would hide a failed write by trying it again.
    zk = client.getZookeeperClient().getZooKeeper();
  }

  @Override
  public void run() {
    Semaphore room = new Semaphore(depth);
    int sent = 0;
    while (depth > 0 && !finishing) {
      room.acquireUninterruptibly();
      int number = ++sent;
      zk.setData(path, String.valueOf(number).getBytes(), -1, (code, ignored, context, stat) -> {
        if (code != 0) notice("write " + number + " failed with " + code);
        else if (stat.getVersion() != number) notice("write " + number + " made version " + stat.getVersion());
        long now = System.nanoTime();
        if (number > 1) longestGapNs.accumulateAndGet(now - answeredNs, Math::max);
        answeredNs = now;
        room.release();
      }, null);
    }
    room.acquireUninterruptibly(depth);
    System.out.println("wrote " + path + " " + sent);
  }

  private void notice(String what) {
    System.out.println("noticed " + path + " " + what);
  }
}
