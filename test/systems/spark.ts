import { join } from "node:path";
import { scratchDirectory } from "../support/run.ts";
import { freePorts, getJson, JVM_FLAGS, pythonPackage, startDaemon } from "./daemons.ts";

/** Two standalone masters, of which one is active. A master exits when it loses its LeaderLatch. */
export async function startSparkMasters(connectString: string) {
  const home = join(pythonPackage("pyspark", "4.2.1"), "pyspark");
  const properties = [
    "-Dspark.deploy.recoveryMode=ZOOKEEPER",
    `-Dspark.deploy.zookeeper.url=${connectString}`,
    "-Dspark.master.rest.enabled=false",
  ];
  const env = {
    SPARK_HOME: home,
    SPARK_CONF_DIR: scratchDirectory(),
    // The web UI listens here.
    SPARK_LOCAL_IP: "127.0.0.1",
    SPARK_LOCAL_HOSTNAME: "localhost",
    SPARK_DAEMON_MEMORY: "512m",
    SPARK_DAEMON_JAVA_OPTS: [...JVM_FLAGS, ...properties].join(" "),
  };
  const ports = await freePorts();
  const masters = [0, 1].map((index) => {
    const [port, webPort] = ports.slice(2 * index);
    const words = ["bash", join(home, "bin/spark-class"), "org.apache.spark.deploy.master.Master"];
    const flags = ["--host", "127.0.0.1", "--port", String(port), "--webui-port", String(webPort)];
    return { daemon: startDaemon(`Spark's master ${index}`, [...words, ...flags], env), webPort };
  });
  const statuses = () => Promise.all(masters.map(async ({ webPort }) => (await getJson(webPort, "/json/")).status));
  await masters[0].daemon.until(async () => (await statuses()).sort().join() === "ALIVE,STANDBY");
  return { daemons: masters.map(({ daemon }) => daemon), statuses };
}
