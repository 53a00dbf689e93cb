import com.fasterxml.jackson.databind.ObjectMapper;
import java.io.BufferedReader;
import java.io.Closeable;
import java.io.InputStreamReader;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.atomic.LongAdder;
import java.util.function.BooleanSupplier;
import org.apache.curator.framework.CuratorFramework;
import org.apache.curator.framework.CuratorFrameworkFactory;
import org.apache.curator.framework.recipes.atomic.CachedAtomicLong;
import org.apache.curator.framework.recipes.atomic.DistributedAtomicLong;
import org.apache.curator.framework.recipes.cache.CuratorCache;
import org.apache.curator.framework.recipes.locks.InterProcessMutex;
import org.apache.curator.framework.recipes.queue.DistributedQueue;
import org.apache.curator.framework.recipes.queue.QueueBuilder;
import org.apache.curator.framework.recipes.queue.QueueConsumer;
import org.apache.curator.framework.recipes.queue.QueueSerializer;
import org.apache.curator.framework.state.ConnectionState;
import org.apache.curator.retry.RetryNTimes;
import org.apache.curator.x.discovery.ServiceCache;
import org.apache.curator.x.discovery.ServiceDiscovery;
import org.apache.curator.x.discovery.ServiceDiscoveryBuilder;
import org.apache.curator.x.discovery.ServiceInstance;
import org.apache.curator.x.discovery.details.ServiceCacheListener;

/** See main.ts. Each recipe sets itself up, and adds the operations that are to be repeated side by side. */
public class WithCurator {
  static final int BACKLOG = 1000, BLOCK = 1000;
  static final byte[] DATA = new byte[100];
  static final RetryNTimes AT_ONCE = new RetryNTimes(Integer.MAX_VALUE, 0);
  static final ObjectMapper JSON = new ObjectMapper();
  static final QueueSerializer<byte[]> BYTES = new QueueSerializer<>() {
    public byte[] serialize(byte[] item) { return item; }
    public byte[] deserialize(byte[] bytes) { return bytes; }
  };

  final List<CuratorFramework> sessions = new ArrayList<>();
  final List<Callable<?>> operations = new ArrayList<>();
  final List<Closeable> handles = new ArrayList<>();
  final LongAdder done = new LongAdder();
  volatile boolean isOver;
  String path;
  int callers;

  public static void main(String[] args) throws Exception {
    var input = new BufferedReader(new InputStreamReader(System.in));
    for (String line; (line = input.readLine()) != null; ) System.out.println(new WithCurator().run(args[0].split(","), line.split(" ")));
  }

  double run(String[] servers, String[] order) throws Exception {
    path = order[1];
    callers = Integer.parseInt(order[3]);
    for (int count = Integer.parseInt(order[2]); count > 0; count--) {
      var session = CuratorFrameworkFactory.newClient(servers[sessions.size() % servers.length], AT_ONCE);
      session.start();
      session.blockUntilConnected();
      sessions.add(session);
    }
    sessions.get(0).create().forPath(path, new byte[0]);
    getClass().getDeclaredMethod(order[0]).invoke(this);
    var threads = Executors.newCachedThreadPool();
    var loops = new ArrayList<Future<?>>();
    long start = System.nanoTime(), doneBefore = done.sum();
    for (var operation : operations) {
      loops.add(threads.submit(() -> {
        for (; !isOver; done.increment()) operation.call();
        return null;
      }));
    }
    Thread.sleep((long) (Double.parseDouble(order[4]) * 1000));
    isOver = true;
    for (var loop : loops) loop.get();
    double rate = (done.sum() - doneBefore) * 1e9 / (System.nanoTime() - start);
    for (var handle : handles) handle.close();
    threads.invokeAll(sessions.stream().map(session -> Executors.callable(session::close)).toList());
    threads.shutdown();
    return rate;
  }

  synchronized void wake() {
    notifyAll();
  }

  synchronized Object until(BooleanSupplier condition) throws InterruptedException {
    while (!condition.getAsBoolean()) wait();
    return null;
  }

  /** The lock path is what makes a dead consumer's job return. */
  void queue() throws Exception {
    try (var producer = QueueBuilder.builder(sessions.get(0), null, BYTES, path + "/jobs").buildQueue()) {
      producer.start();
      for (int count = 0; count < BACKLOG; count++) producer.put(DATA);
    }
    for (var session : sessions) {
      for (int count = 0; count < callers; count++) {
        var consumer = new QueueConsumer<byte[]>() {
          DistributedQueue<byte[]> queue;
          public void stateChanged(CuratorFramework client, ConnectionState state) {}
          public void consumeMessage(byte[] job) throws Exception {
            if (!isOver) queue.put(DATA);
            done.increment();
          }
        };
        consumer.queue = QueueBuilder.builder(session, consumer, BYTES, path + "/jobs").lockPath(path + "/locks").buildQueue();
        consumer.queue.start();
        handles.add(consumer.queue);
      }
    }
  }

  void counter() {
    for (var session : sessions) {
      var counter = new DistributedAtomicLong(session, path, AT_ONCE);
      for (int count = 0; count < callers; count++) operations.add(counter::increment);
    }
  }

  /** A session's callers share one block, as ours do. */
  void ids() {
    for (var session : sessions) {
      var ids = new CachedAtomicLong(new DistributedAtomicLong(session, path, AT_ONCE), BLOCK);
      for (int count = 0; count < callers; count++) {
        operations.add(() -> {
          synchronized (ids) {
            return ids.next();
          }
        });
      }
    }
  }

  void fence() throws Exception {
    for (var session : sessions) {
      String data = session.create().forPath(path + "/data" + sessions.indexOf(session));
      var lock = new InterProcessMutex(session, path + "/lock" + sessions.indexOf(session));
      lock.acquire();
      String node = lock.getParticipantNodes().iterator().next();
      for (int count = 0; count < callers; count++) {
        operations.add(() -> session.transaction().forOperations(
            session.transactionOp().check().forPath(node), session.transactionOp().setData().forPath(data, DATA)));
      }
    }
  }

  void value() {
    var values = new ArrayList<AtomicInteger>();
    for (var session : sessions) {
      var value = new AtomicInteger();
      var cache = CuratorCache.build(session, path, CuratorCache.Options.SINGLE_NODE_CACHE);
      cache.listenable().addListener((type, before, after) -> {
        try {
          value.set(JSON.readTree(after.getData()).path("n").asInt());
        } catch (java.io.IOException error) {
          throw new RuntimeException(error);
        }
        wake();
      });
      cache.start();
      values.add(value);
      handles.add(cache);
    }
    var last = new AtomicInteger();
    operations.add(() -> {
      int n = last.incrementAndGet();
      sessions.get(0).setData().forPath(path, ("{\"n\":" + n + "}").getBytes());
      return until(() -> values.stream().allMatch(value -> value.get() == n));
    });
  }

  void discovery() throws Exception {
    var instance = ServiceInstance.<Void>builder().name("api").address("10.0.0.1").port(80);
    var discoveries = new ArrayList<ServiceDiscovery<Void>>();
    var lists = new ArrayList<ServiceCache<Void>>();
    for (var session : sessions) {
      var own = instance.id("standing" + lists.size()).build();
      var discovery = ServiceDiscoveryBuilder.builder(Void.class).client(session).basePath(path).thisInstance(own).build();
      discovery.start();
      var list = discovery.serviceCacheBuilder().name("api").build();
      list.addListener(new ServiceCacheListener() {
        public void cacheChanged() { wake(); }
        public void stateChanged(CuratorFramework client, ConnectionState state) {}
      });
      list.start();
      discoveries.add(discovery);
      lists.add(list);
    }
    handles.addAll(lists);
    var extra = instance.id("extra").build();
    var changes = new AtomicInteger();
    operations.add(() -> {
      int extras = changes.incrementAndGet() % 2;
      if (extras == 1) discoveries.get(0).registerService(extra);
      else discoveries.get(0).unregisterService(extra);
      return until(() -> lists.stream().allMatch(list -> list.getInstances().size() == sessions.size() + extras));
    });
  }
}
