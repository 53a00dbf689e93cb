import { mavenClasspath } from "../support/maven.ts";
import { freePorts, startJava } from "./daemons.ts";
import { configure, Hdfs, NAME_NODE, NAME_NODE_READY } from "./hadoop.ts";
import { LOST_CONNECTION, Service, sum } from "./service.ts";
import { testOnBoth } from "./trial.ts";
import { startWorkload } from "./workload.ts";

const VERSION = "2.6.4";

/** HBase's start script gives these on Java 17. */
const FLAGS = [
  "-Dorg.apache.hbase.thirdparty.io.netty.tryReflectionSetAccessible=true",
  ...["java.io", "java.nio", "sun.nio.ch", "java.lang", "java.lang.reflect", "java.util", "java.util.concurrent"]
    .concat("jdk.internal.ref", "jdk.internal.misc")
    .map((name) => `--add-opens=java.base/${name}=ALL-UNNAMED`),
];

const IS_ACTIVE = /Registered as active master/;

testOnBoth(`HBase ${VERSION}`, async (trial) => {
  const { classpath, masters, regionServers } = await startHBase(trial.ensemble.connectString);
  const servers = [...masters, ...regionServers];
  const workload = await startWorkload("HBaseWorkload", classpath, FLAGS);
  await workload.ask("write", 500);

  // The master copies each table's state to the coordinator. Rows are written without it.
  let tables = 0;
  const makeTable = () => workload.ask("make-table", `table${++tables}`);
  for (let run = 0; run < 5; run++) await trial.time("a new table", makeTable);

  await trial.changeLeaders({
    async goOn() {
      await makeTable();
      await Promise.all([workload.ask("write", 1), ...servers.map(({ ready }) => ready)]);
    },
    harms: async () => ({
      aborts: sum(servers, (server) => Math.max(server.exits, server.count(/\* ABORTING /))),
      failovers: sum(masters, (master) => master.count(IS_ACTIVE)),
      "failed writes": await workload.ask("failures"),
    }),
    notices: () => ({ "lost connections": sum(servers, (server) => server.count(LOST_CONNECTION)) }),
  });

  // Both are found dead when their sessions expire, so killing them together waits for that only once.
  await trial.failOver("failover from a killed master and region server", async () => {
    const active = masters.find(({ daemon }) => daemon.count(IS_ACTIVE));
    const { daemon: backup } = masters.find((master) => master !== active);
    const holder = regionServers.find(({ daemon }) => daemon.count(/Opened work,/));
    await Promise.all([active.daemon.kill(), holder.daemon.kill()]);
    await backup.until(() => backup.count(IS_ACTIVE));
    return async () => {
      await makeTable();
      await workload.verify();
      await Promise.all([active.start(), holder.start()]);
    };
  });
});

/** Two masters and two region servers, on HDFS, since HBase can lose acknowledged rows on a local file system. */
async function startHBase(connectString: string) {
  const [rpcPort, ...ports] = await freePorts();
  const root = `hdfs://127.0.0.1:${rpcPort}`;
  const hdfs = new Hdfs({ "fs.defaultFS": root, "dfs.namenode.http-address": "127.0.0.1:0" });
  await hdfs.run(NAME_NODE, "-format");
  await Promise.all([hdfs.service("the name node", NAME_NODE_READY, NAME_NODE).start(), hdfs.startDataNode()]);

  const directory = configure({
    "hbase.cluster.distributed": true,
    "hbase.rootdir": `${root}/hbase`,
    "hbase.tmp.dir": hdfs.directory,
    "hbase.zookeeper.quorum": connectString,
    "hbase.master.hostname": "localhost",
    "hbase.master.ipc.address": "127.0.0.1",
    "hbase.master.info.port": -1,
    "hbase.unsafe.regionserver.hostname": "localhost",
    "hbase.regionserver.ipc.address": "127.0.0.1",
    "hbase.regionserver.info.port": -1,
  });
  const classpath = `${directory}:${mavenClasspath([`org.apache.hbase:hbase-server:${VERSION}-hadoop3`])}`;
  const pairOf = (role: string, main: string, readyLine: RegExp) =>
    ports.splice(0, 2).map((port) => {
      const words = [...FLAGS, `org.apache.hadoop.hbase.${role}.${main}`, `-Dhbase.${role}.port=${port}`, "start"];
      return new Service(() => startJava(`${main} ${port}`, classpath, words), readyLine);
    });
  const masters = pairOf("master", "HMaster", /Master has completed initialization|Another master is the active/);
  const regionServers = pairOf("regionserver", "HRegionServer", /Serving as /);
  await Promise.all([...masters, ...regionServers].map((server) => server.start()));
  return { classpath, masters, regionServers };
}
