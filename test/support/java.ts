import { spawnSync } from "node:child_process";
import { existsSync } from "node:fs";

// The manifest of zookeeper.jar names the rest, but not all that TLS and the admin server need.
const DEBIAN_JARS = ["zookeeper", "slf4j-simple", "netty-codec", "netty-resolver", "servlet-api"].map(
  (name) => `/usr/share/java/${name}.jar`,
);

/** Flags for a JVM that starts quickly and stays small. */
export const SMALL_JVM = ["-Xmx256m", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-XX:-UsePerfData"];

/** Apache ZooKeeper's class path: ZK_CLASSPATH, or Debian's jars. */
export function apacheClasspath(): string {
  const chosen = process.env.ZK_CLASSPATH;
  if (spawnSync("sh", ["-c", "command -v java"]).status !== 0 || !(chosen || DEBIAN_JARS.every(existsSync))) {
    throw new Error("This test needs Java and Apache ZooKeeper: apt-get install zookeeper, or set ZK_CLASSPATH");
  }
  return chosen || DEBIAN_JARS.join(":");
}
