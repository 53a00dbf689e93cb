import { mavenClasspath } from "./maven.ts";

/** Flags for a JVM that starts quickly and stays small. */
export const SMALL_JVM = ["-Xmx256m", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-XX:-UsePerfData"];

export const ZOOKEEPER_VERSION = "3.9.6";
export const CURATOR_VERSION = "5.9.0";

/** ZooKeeper's POM leaves the rest to whoever runs its server or its shell, and names these versions. */
const ZOOKEEPER = [
  `org.apache.zookeeper:zookeeper:${ZOOKEEPER_VERSION}`,
  "org.slf4j:slf4j-simple:2.0.13",
  "io.dropwizard.metrics:metrics-core:4.1.12.1",
  "org.xerial.snappy:snappy-java:1.1.10.5",
  "commons-cli:commons-cli:1.5.0",
  "org.eclipse.jetty:jetty-servlet:9.4.58.v20250814",
  "com.fasterxml.jackson.core:jackson-databind:2.22.2",
];

/** Apache ZooKeeper's server and client: those on ZK_CLASSPATH, or the release. */
export function apacheClasspath(): string {
  return process.env.ZK_CLASSPATH || mavenClasspath(ZOOKEEPER, ["ch.qos.logback:*"]);
}

/** Curator's recipes, and any `more` artifacts, on that client. */
export function curatorClasspath(more: string[] = []): string {
  const artifacts = [`org.apache.curator:curator-recipes:${CURATOR_VERSION}`, ...more];
  return `${apacheClasspath()}:${mavenClasspath(artifacts, ["org.apache.zookeeper:*", "org.slf4j:*"])}`;
}
