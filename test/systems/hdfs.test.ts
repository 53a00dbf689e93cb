import { cpSync } from "node:fs";
import { join } from "node:path";
import { expect } from "vitest";
import { type Daemon, freePorts } from "./daemons.ts";
import { HADOOP_VERSION, Hdfs, NAME_NODE, NAME_NODE_READY } from "./hadoop.ts";
import { LOST_CONNECTION, sum } from "./service.ts";
import { testOnBoth } from "./trial.ts";
import { startWorkload } from "./workload.ts";

const ZKFC = "org.apache.hadoop.hdfs.tools.DFSZKFailoverController";
const JOURNAL_NODE = "org.apache.hadoop.hdfs.qjournal.server.JournalNode";
const IDS = ["nn1", "nn2"];

testOnBoth(`HDFS ${HADOOP_VERSION}`, async (trial) => {
  const { hdfs, hosts } = await startHdfs(trial.ensemble.connectString);
  const workload = await startWorkload("HdfsWorkload", hdfs.classpath, hdfs.flags);
  const controllers = hosts.map(({ controller }) => controller);
  const terms = () => hosts.flatMap(({ nameNode }) => nameNode.runs.flatMap(termsOf)).sort((a, b) => a.from - b.from);

  await trial.changeLeaders({
    goOn: () => Promise.all([workload.ask("write", 1), ...controllers.map(({ ready }) => ready)]),
    harms: async () => ({
      failovers: terms().length,
      exits: sum(hosts, ({ nameNode, controller }) => nameNode.exits + controller.exits),
      "expired sessions": sum(controllers, (each) => each.count(/Session expired\./)),
      "failed writes": await workload.ask("failures"),
    }),
    notices: () => ({ "lost connections": sum(controllers, (each) => each.count(LOST_CONNECTION)) }),
  });

  // A name node outlives its controller, and stays active until the other controller has read its name and fenced it.
  for (const [name, part] of [
    ["failover from a killed name node", "nameNode"],
    ["failover from a killed ZKFC", "controller"],
  ] as const) {
    await trial.failOver(name, async () => {
      const active = hosts.find(({ nameNode }) => termsOf(nameNode.daemon).at(-1)?.to === Infinity);
      const { controller } = hosts.find((host) => host !== active);
      await takesOver(controller.daemon, "active", () => active[part].daemon.kill());
      return async () => {
        await workload.ask("write", 1);
        if (part === "controller") return active.controller.start();
        await takesOver(active.controller.daemon, "standby", () => active.nameNode.start());
      };
    });
  }

  await workload.verify();
  const all = terms();
  expect(all.length).toBeGreaterThanOrEqual(3);
  expect(
    all.slice(1).filter(({ from }, index) => from < all[index].to),
    "two were active at once",
  ).toEqual([]);
});

async function takesOver(controller: Daemon, state: "active" | "standby", cause: () => Promise<unknown>) {
  const count = () => controller.count(new RegExp(`Successfully transitioned .* to ${state} state`));
  const before = count();
  await cause();
  await controller.until(() => count() > before);
}

/** When a name node was active, by its own log. Asking both in turn could miss a short overlap. */
function termsOf(nameNode: Daemon) {
  const terms: { from: number; to: number }[] = [];
  for (const [, time, verb] of nameNode.log().matchAll(/^(\S+) INFO FSNamesystem: (\w+) services \w+ for active/gm)) {
    if (verb === "Starting") terms.push({ from: Date.parse(time), to: nameNode.endedAt() });
    else if (terms.length > 0) terms.at(-1).to = Math.min(terms.at(-1).to, Date.parse(time));
  }
  return terms;
}

/** Two name nodes, each with its ZKFC, over one journal node and one data node. */
async function startHdfs(connectString: string) {
  const ports = await freePorts();
  const address = () => `127.0.0.1:${ports.pop()}`;
  const journal = address();
  const ofNameNodes = IDS.flatMap((id) => [
    [`dfs.namenode.rpc-address.ha.${id}`, address()],
    [`dfs.namenode.http-address.ha.${id}`, address()],
    [`dfs.ha.zkfc.port.ha.${id}`, ports.pop()],
  ]);
  const hdfs = new Hdfs({
    ...Object.fromEntries(ofNameNodes),
    "fs.defaultFS": "hdfs://ha",
    "dfs.nameservices": "ha",
    "dfs.ha.namenodes.ha": IDS.join(),
    // Hadoop fills these in from each JVM's properties.
    "dfs.ha.namenode.id": `\${id}`,
    "dfs.namenode.name.dir": `file://\${hadoop.tmp.dir}/\${id}`,
    "dfs.namenode.shared.edits.dir": `qjournal://${journal}/ha`,
    "dfs.journalnode.edits.dir": `\${hadoop.tmp.dir}/journal`,
    "dfs.journalnode.rpc-address": journal,
    "dfs.journalnode.http-address": "127.0.0.1:0",
    "dfs.client.failover.proxy.provider.ha":
      "org.apache.hadoop.hdfs.server.namenode.ha.ConfiguredFailoverProxyProvider",
    "dfs.ha.automatic-failover.enabled": true,
    // This is used only if the old name node does not step down when asked, and here it is then dead.
    "dfs.ha.fencing.methods": "shell(true)",
    "ha.zookeeper.quorum": connectString,
  });
  await hdfs.service("the journal node", /IPC Server listener on \d+: starting/, JOURNAL_NODE).start();
  await Promise.all([hdfs.run("-Did=nn1", NAME_NODE, "-format"), hdfs.run("-Did=nn1", ZKFC, "-formatZK")]);
  cpSync(join(hdfs.directory, "nn1"), join(hdfs.directory, "nn2"), { recursive: true });
  const hosts = IDS.map((id) => ({
    nameNode: hdfs.service(`name node ${id}`, NAME_NODE_READY, `-Did=${id}`, NAME_NODE),
    controller: hdfs.service(`ZKFC ${id}`, /Successfully transitioned/, `-Did=${id}`, ZKFC),
  }));
  await Promise.all(hosts.map(({ nameNode }) => nameNode.start()));
  await Promise.all([hdfs.startDataNode(), ...hosts.map(({ controller }) => controller.start())]);
  return { hdfs, hosts };
}
