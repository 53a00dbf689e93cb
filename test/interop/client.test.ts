import { describeClient } from "../support/client/suite.ts";
import { apacheClasspath } from "../support/java.ts";

// Debian's zookeeper.jar does not name these, and TLS needs them.
const NETTY_JARS = ["/usr/share/java/netty-codec.jar", "/usr/share/java/netty-resolver.jar"];
process.env.ZK_CLASSPATH ||= [apacheClasspath(), ...NETTY_JARS].join(":");

describeClient("apache");
