import static java.util.concurrent.TimeUnit.SECONDS;

import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.util.*;
import java.util.concurrent.*;
import java.util.concurrent.atomic.*;
import java.util.function.Function;
import org.apache.curator.framework.*;
import org.apache.curator.framework.recipes.atomic.*;
import org.apache.curator.framework.recipes.barriers.*;
import org.apache.curator.framework.recipes.cache.*;
import org.apache.curator.framework.recipes.leader.*;
import org.apache.curator.framework.recipes.locks.*;
import org.apache.curator.framework.recipes.nodes.*;
import org.apache.curator.framework.recipes.queue.*;
import org.apache.curator.framework.recipes.shared.*;
import org.apache.curator.framework.recipes.watch.PersistentWatcher;
import org.apache.curator.framework.state.ConnectionState;
import org.apache.curator.retry.RetryNTimes;
import org.apache.zookeeper.CreateMode;

/**
 * Uses every recipe round after round, between clients of two addresses, and ends with status 1 if one goes wrong. It
 * answers a line of input with `LINE: N recipes` once each of them has done a whole new round.
 */
@SuppressWarnings("deprecation")
public class CuratorRecipes {
  interface Round {
    void play(int number) throws Exception;
  }

  static final ExecutorService threads = Executors.newCachedThreadPool();
  static final List<AtomicInteger> rounds = new ArrayList<>();
  static CuratorFramework a;
  static CuratorFramework b;

  public static void main(String[] args) throws Exception {
    Thread.setDefaultUncaughtExceptionHandler((thread, error) -> {
      System.out.println("failed " + thread.getName() + ": " + error);
      error.printStackTrace();
      Runtime.getRuntime().halt(1);
    });
    a = connect(args[0]);
    b = connect(args[1]);
    // Curator would make these as containers, and fails if an empty one is reaped just as it is used again.
    for (String path : List.of("latch", "selector", "mutex", "semaphore-mutex/locks", "semaphore-mutex/leases", "multi/1",
        "multi/2", "read-write", "semaphore/locks", "semaphore/leases", "double", "curator-cache", "children-cache",
        "tree-cache/deep", "group", "simple")) {
      a.create().creatingParentsIfNeeded().forPath("/" + path);
    }
    sync(b);
    elections();
    locks();
    barriers();
    counters();
    caches();
    nodes();
    queues();
    var input = new BufferedReader(new InputStreamReader(System.in));
    for (String line; (line = input.readLine()) != null; ) {
      int[] before = rounds.stream().mapToInt(AtomicInteger::get).toArray();
      for (int at = 0; at < before.length; at++) while (rounds.get(at).get() < before[at] + 2) Thread.sleep(20);
      System.out.println(line + ": " + rounds.size() + " recipes");
    }
    System.exit(0);
  }

  /** It never retries, and stays on its server, so nothing hides a failed call. */
  static CuratorFramework connect(String address) throws Exception {
    var client = CuratorFrameworkFactory.builder()
        .connectString(address).ensembleTracker(false).retryPolicy(new RetryNTimes(0, 0)).build();
    client.getConnectionStateListenable().addListener((same, state) -> {
      if (state != ConnectionState.CONNECTED) repeat("the connection", number -> expect(ConnectionState.CONNECTED, state));
    });
    client.start();
    client.blockUntilConnected();
    return client;
  }

  static void elections() {
    repeat("LeaderLatch", number -> {
      var first = new LeaderLatch(a, "/latch");
      first.start();
      expect(true, first.await(60, SECONDS));
      try (var second = new LeaderLatch(b, "/latch")) {
        second.start();
        until(() -> second.getParticipants().size() == 2);
        expect(false, second.hasLeadership());
        first.close();
        expect(true, second.await(60, SECONDS));
      }
    });
    var leaders = new AtomicInteger();
    var terms = new SynchronousQueue<Integer>();
    for (var client : List.of(a, b)) {
      var selector = new LeaderSelector(client, "/selector", new LeaderSelectorListenerAdapter() {
        public void takeLeadership(CuratorFramework same) throws Exception {
          terms.put(leaders.incrementAndGet());
          leaders.decrementAndGet();
        }
      });
      selector.autoRequeue();
      selector.start();
    }
    repeat("LeaderSelector", number -> expect(1, terms.poll(60, SECONDS)));
  }

  static void locks() {
    lock("InterProcessMutex", client -> new InterProcessMutex(client, "/mutex"));
    lock("InterProcessSemaphoreMutex", client -> new InterProcessSemaphoreMutex(client, "/semaphore-mutex"));
    lock("InterProcessMultiLock", client -> new InterProcessMultiLock(client, List.of("/multi/1", "/multi/2")));
    lock("InterProcessReadWriteLock", client -> {
      var both = new InterProcessReadWriteLock(client, "/read-write");
      return client == a ? both.readLock() : both.writeLock();
    });
    var ofA = new InterProcessSemaphoreV2(a, "/semaphore", 2);
    var ofB = new InterProcessSemaphoreV2(b, "/semaphore", 2);
    repeat("InterProcessSemaphoreV2", number -> {
      var leases = ofA.acquire(2);
      whileWaiting(() -> ofB.returnLease(ofB.acquire()), () -> ofA.returnAll(leases));
    });
  }

  static void lock(String name, Function<CuratorFramework, InterProcessLock> make) {
    InterProcessLock ofA = make.apply(a);
    InterProcessLock ofB = make.apply(b);
    repeat(name, number -> {
      ofA.acquire();
      whileWaiting(() -> new Locker(ofB).close(), ofA::release);
    });
  }

  static void barriers() {
    var barrier = new DistributedBarrier(a, "/barrier");
    repeat("DistributedBarrier", number -> {
      barrier.setBarrier();
      sync(b);
      whileWaiting(new DistributedBarrier(b, "/barrier")::waitOnBarrier, barrier::removeBarrier);
    });
    repeat("DistributedDoubleBarrier", number -> {
      var ofA = new DistributedDoubleBarrier(a, "/double/" + number, 2);
      var ofB = new DistributedDoubleBarrier(b, "/double/" + number, 2);
      whileWaiting(ofB::enter, ofA::enter);
      whileWaiting(ofB::leave, ofA::leave);
    });
  }

  static void counters() throws Exception {
    var writer = new SharedCount(a, "/count", 0);
    var reader = new SharedCount(b, "/count", 0);
    writer.start();
    reader.start();
    repeat("SharedCount", number -> {
      expect(true, writer.trySetCount(writer.getVersionedValue(), number));
      until(() -> reader.getCount() == number);
    });
    repeat("DistributedAtomicLong", number -> {
      var counter = new DistributedAtomicLong(number % 2 == 0 ? a : b, "/atomic", new RetryNTimes(100, 10));
      expect((long) number, counter.increment().postValue());
    });
  }

  static void caches() throws Exception {
    var curatorCache = CuratorCache.build(b, "/curator-cache");
    curatorCache.start();
    cache("CuratorCache", "/curator-cache/node", path -> curatorCache.get(path).orElse(null));
    var children = new PathChildrenCache(b, "/children-cache", true);
    children.start();
    cache("PathChildrenCache", "/children-cache/node", children::getCurrentData);
    var node = new NodeCache(b, "/node-cache");
    node.start();
    cache("NodeCache", "/node-cache", path -> node.getCurrentData());
    cache("TreeCache", "/tree-cache/deep/node", new TreeCache(b, "/tree-cache").start()::getCurrentData);

    var events = new LinkedBlockingQueue<String>();
    var isSet = new CountDownLatch(1);
    var watcher = new PersistentWatcher(b, "/watched", true);
    watcher.getListenable().addListener(event -> events.add(event.getType() + " " + event.getPath()));
    watcher.getResetListenable().addListener(isSet::countDown);
    watcher.start();
    isSet.await();
    repeat("PersistentWatcher", number -> {
      String path = a.create().forPath(number == 1 ? "/watched" : "/watched/" + number);
      expect("NodeCreated " + path, events.poll(60, SECONDS));
    });
  }

  static void cache(String name, String path, Function<String, ChildData> read) {
    repeat(name, number -> {
      a.create().forPath(path, bytes(0));
      a.setData().forPath(path, bytes(number));
      until(() -> Arrays.equals(bytes(number), Optional.ofNullable(read.apply(path)).map(ChildData::getData).orElse(null)));
      a.delete().forPath(path);
      until(() -> read.apply(path) == null);
    });
  }

  static void nodes() throws Exception {
    var node = new PersistentNode(a, CreateMode.EPHEMERAL, false, "/persistent", bytes(0));
    node.start();
    node.waitForInitialCreate(60, SECONDS);
    repeat("PersistentNode", number -> {
      until(() -> b.checkExists().forPath("/persistent") != null);
      b.delete().forPath("/persistent");
    });
    repeat("PersistentTtlNode", number -> {
      try (var ttl = new PersistentTtlNode(a, "/ttl", 200, bytes(number))) {
        ttl.start();
        until(() -> b.checkExists().forPath("/ttl/" + PersistentTtlNode.DEFAULT_CHILD_NODE_NAME) != null);
      }
      until(() -> a.checkExists().forPath("/ttl") == null);
    });
    var staying = new GroupMember(b, "/group", "staying");
    staying.start();
    repeat("GroupMember", number -> {
      try (var passing = new GroupMember(a, "/group", "" + number)) {
        passing.start();
        until(() -> staying.getCurrentMembers().keySet().equals(Set.of("staying", "" + number)));
      }
    });
  }

  static void queues() throws Exception {
    queue("DistributedQueue", QueueBuilder::buildQueue, (queue, item) -> queue.put(item));
    queue("DistributedIdQueue", QueueBuilder::buildIdQueue, (queue, item) -> queue.put(item, item));
    queue("DistributedPriorityQueue", builder -> builder.buildPriorityQueue(0), (queue, item) -> queue.put(item, 1));
    queue("DistributedDelayQueue", QueueBuilder::buildDelayQueue,
        (queue, item) -> queue.put(item, System.currentTimeMillis() + 20));
    repeat("SimpleDistributedQueue", number -> {
      new SimpleDistributedQueue(a, "/simple").offer(bytes(number));
      expect("" + number, new String(new SimpleDistributedQueue(b, "/simple").take()));
    });
  }

  interface Put<Q> {
    void put(Q queue, String item) throws Exception;
  }

  static <Q extends QueueBase<String>> void queue(String name, Function<QueueBuilder<String>, Q> build, Put<Q> put)
      throws Exception {
    var taken = new LinkedBlockingQueue<String>();
    var consumer = new QueueConsumer<String>() {
      public void consumeMessage(String item) {
        taken.add(item);
      }

      public void stateChanged(CuratorFramework client, ConnectionState state) {}
    };
    var text = new QueueSerializer<String>() {
      public byte[] serialize(String item) {
        return item.getBytes();
      }

      public String deserialize(byte[] bytes) {
        return new String(bytes);
      }
    };
    for (String path : List.of("/" + name, "/" + name + "-locks")) a.create().forPath(path);
    Q producer = build.apply(QueueBuilder.builder(a, null, text, "/" + name));
    producer.start();
    build.apply(QueueBuilder.builder(b, consumer, text, "/" + name).lockPath("/" + name + "-locks")).start();
    repeat(name, number -> {
      put.put(producer, "" + number);
      expect("" + number, taken.poll(60, SECONDS));
    });
  }

  static void repeat(String name, Round round) {
    var done = new AtomicInteger();
    rounds.add(done);
    new Thread(() -> {
      try {
        for (; ; done.incrementAndGet(), Thread.sleep(20)) round.play(done.get() + 1);
      } catch (Exception cause) {
        throw new AssertionError(cause);
      }
    }, name).start();
  }

  interface Step {
    void run() throws Exception;
  }

  /** The waiter must not get through until `letIn` runs. The syncs give it the round trips in which it would. */
  static void whileWaiting(Step waiter, Step letIn) throws Exception {
    var waiting = threads.submit(() -> {
      waiter.run();
      return null;
    });
    for (int trip = 0; trip < 10; trip++) sync(b);
    if (waiting.isDone()) throw new AssertionError("it did not wait, and gave " + waiting.get());
    letIn.run();
    waiting.get(60, SECONDS);
  }

  static void sync(CuratorFramework client) throws Exception {
    var code = new CompletableFuture<Integer>();
    client.getZookeeperClient().getZooKeeper().sync("/", (result, path, context) -> code.complete(result), null);
    expect(0, code.get());
  }

  static void until(Callable<Boolean> condition) throws Exception {
    for (long end = System.nanoTime() + SECONDS.toNanos(60); !condition.call(); Thread.sleep(10)) {
      if (System.nanoTime() > end) throw new TimeoutException();
    }
  }

  static void expect(Object expected, Object actual) {
    if (!expected.equals(actual)) throw new AssertionError("expected " + expected + ", and got " + actual);
  }

  static byte[] bytes(int number) {
    return ("" + number).getBytes();
  }
}
