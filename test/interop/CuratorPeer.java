import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.util.ArrayDeque;
import java.util.Map;
import org.apache.curator.framework.CuratorFramework;
import org.apache.curator.framework.CuratorFrameworkFactory;
import org.apache.curator.framework.recipes.barriers.DistributedBarrier;
import org.apache.curator.framework.recipes.cache.ChildData;
import org.apache.curator.framework.recipes.cache.CuratorCache;
import org.apache.curator.framework.recipes.cache.CuratorCacheListener;
import org.apache.curator.framework.recipes.locks.InterProcessMutex;
import org.apache.curator.framework.recipes.locks.InterProcessReadWriteLock;
import org.apache.curator.framework.recipes.locks.InterProcessSemaphoreV2;
import org.apache.curator.framework.recipes.locks.Lease;
import org.apache.curator.retry.RetryForever;

/** Obeys orders such as "acquire NAME" and "cache PATH" from standard input, and echoes each line when it is done. */
public class CuratorPeer {
  public static void main(String[] args) throws Exception {
    CuratorFramework client = CuratorFrameworkFactory.newClient(args[0], new RetryForever(100));
    client.start();
    var readWrite = new InterProcessReadWriteLock(client, "/locks/rw");
    Map<String, InterProcessMutex> locks = Map.of(
        "exclusive", new InterProcessMutex(client, "/locks/mutex"),
        "read", readWrite.readLock(),
        "write", readWrite.writeLock());
    var semaphore = new InterProcessSemaphoreV2(client, "/semaphore", 2);
    var permits = new ArrayDeque<Lease>();
    var barrier = new DistributedBarrier(client, "/barrier");
    var input = new BufferedReader(new InputStreamReader(System.in));
    for (String line; (line = input.readLine()) != null; System.out.println("done " + line)) {
      String[] words = line.split(" ");
      if (words[0].equals("acquire")) locks.get(words[1]).acquire();
      else if (words[0].equals("release")) locks.get(words[1]).release();
      else if (words[0].equals("take-permit")) permits.add(semaphore.acquire());
      else if (words[0].equals("return-permit")) permits.remove().close();
      else if (words[0].equals("set-barrier")) barrier.setBarrier();
      else if (words[0].equals("remove-barrier")) barrier.removeBarrier();
      else if (words[0].equals("wait-on-barrier")) barrier.waitOnBarrier();
      else follow(client, words[1]);
    }
    client.close();
  }

  private static void follow(CuratorFramework client, String path) {
    CuratorCache cache = CuratorCache.build(client, path);
    cache.listenable().addListener(CuratorCacheListener.builder().forAll((type, before, after) -> {
      ChildData node = after == null ? before : after;
      System.out.println(type + " " + node.getPath() + " " + new String(node.getData()));
    }).build());
    cache.start();
  }
}
