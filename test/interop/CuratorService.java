import org.apache.curator.framework.CuratorFrameworkFactory;
import org.apache.curator.framework.recipes.atomic.DistributedAtomicLong;
import org.apache.curator.retry.RetryForever;
import org.apache.curator.x.discovery.ServiceDiscoveryBuilder;
import org.apache.curator.x.discovery.ServiceInstance;
import org.apache.curator.x.discovery.UriSpec;

/** Prints the instances of "api", registers its own, adds 100 to a counter, sets a fresh one, and stays until its input ends. */
public class CuratorService {
  public static void main(String[] args) throws Exception {
    var client = CuratorFrameworkFactory.newClient(args[0], new RetryForever(100));
    client.start();
    var discovery = ServiceDiscoveryBuilder.builder(Object.class).client(client).basePath("/services").build();
    discovery.start();
    for (var each : discovery.queryForInstances("api")) {
      System.out.println(String.join(" ", each.getName(), each.getId(), each.getAddress() + ":" + each.getPort(),
          "" + each.getServiceType(), "" + each.isEnabled(), "" + each.getPayload()));
    }
    discovery.registerService(ServiceInstance.builder().name("api").id("java").address("10.0.0.9").sslPort(443)
        .payload("text").uriSpec(new UriSpec("{scheme}://{address}")).build());
    var counter = new DistributedAtomicLong(client, "/counter", new RetryForever(1));
    for (int count = 0; count < 100; count++) counter.increment();
    System.out.println("counted");
    var fresh = new DistributedAtomicLong(client, "/fresh", new RetryForever(1));
    System.out.println("fresh " + fresh.get().postValue() + " " + fresh.compareAndSet(0L, 1L).succeeded());
    System.in.read();
    discovery.close();
    client.close();
  }
}
