/** What an operator times: the shell, the commands and the admin port. Each is run as a user runs it, on one server. */

import { execFile } from "node:child_process";
import { writeFileSync } from "node:fs";
import { Agent, get } from "node:http";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { promisify } from "node:util";
import { connect } from "../src/client/index.ts";
import { LOOPBACK } from "../src/testing/free-ports.ts";
import type { Settings } from "../src/testing/local-ensemble.ts";
import { median } from "./results.ts";
import { type Ensemble, type Figures, type Rig, type Scenario, timeMs } from "./rig.ts";
import { ENV, type Server, ZabraServer, type ZooKeeperServer } from "./servers.ts";

const SCRIPT_LINES = 1000;
const LARGE_VALUE = "v".repeat(1_000_000);
const WATCHES_EACH = 50;
const EPHEMERALS_EACH = 10;
/** A report is asked for during this long to warm it up, and then as long again. */
const REPORT_MS = 100;

/** The tools that both have: Zabra's words, and ZooKeeper's class. */
const TOOLS = {
  shell: ["cli", "ZooKeeperMain"],
  log: ["inspect", "server.persistence.TxnLogToolkit"],
  snapshot: ["inspect", "server.SnapshotFormatter"],
} as const;

/** As load.c names them. */
function keyPath(key: number): string {
  return `/load/${String(Math.floor(key / 1000)).padStart(5, "0")}/${String(key % 1000).padStart(3, "0")}`;
}

async function outputOf([command = "", ...args]: readonly string[], input = ""): Promise<string> {
  const running = promisify(execFile)(command, args, { env: ENV, encoding: "latin1", maxBuffer: 2 ** 29 });
  // A program that reads nothing may have ended by now.
  running.child.stdin?.on("error", () => undefined).end(input);
  return (await running).stdout;
}

/** The program must succeed, and print `expected`. */
async function timeProgram(words: readonly string[], expected: string, input?: string): Promise<number> {
  let printed = "";
  const ms = await timeMs(async () => (printed = await outputOf(words, input)));
  if (!printed.includes(expected))
    throw new Error(`${words.slice(-3).join(" ")} did not print ${expected.slice(0, 40)}`);
  return ms;
}

/** Java is started directly, and so is spared the time of ZooKeeper's scripts. */
function toolOf(server: Server, tool: keyof typeof TOOLS): string[] {
  const [command, mainClass] = TOOLS[tool];
  if (server instanceof ZabraServer) return [process.execPath, server.bin, command];
  const quiet = "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn";
  return ["java", quiet, "-cp", (server as ZooKeeperServer).classpath, `org.apache.zookeeper.${mainClass}`];
}

function withFilled(
  rig: Rig,
  keys: number,
  use: (server: Server, ensemble: Ensemble) => Promise<Figures>,
  settingsOf?: (server: Server) => Settings,
): Promise<Figures> {
  // All txns stay in one log.
  return rig.withEnsemble({ servers: 1, settings: { snapCount: 1000 * keys }, settingsOf }, async (ensemble) => {
    const { leader } = await ensemble.settle();
    await rig.load("fill", [leader], { keys });
    return use(leader, ensemble);
  });
}

function shell(rig: Rig, keys: number): Promise<Figures> {
  return withFilled(rig, keys, async (server) => {
    const start = [...toolOf(server, "shell"), "-server", server.address];
    const time = (line: string, expected: string) => timeProgram([...start, ...line.split(" ")], expected);
    const zk = await connect(server.address);
    try {
      await zk.create("/small", "a small value");
      await zk.create("/large", LARGE_VALUE);
      const singles: number[] = [];
      while (singles.length < rig.durations.repeats) singles.push(await time("get /small", "a small value"));
      const script = `${"stat /small\n".repeat(SCRIPT_LINES)}get /small\n`;
      const figures = {
        "one command ms": median(singles),
        "get of 1 MB ms": await time("get /large", LARGE_VALUE),
        "script of 1,000 lines ms": await timeProgram(start, "a small value", script),
        "getAllChildrenNumber ms": await time("getAllChildrenNumber /load", `${keys + Math.ceil(keys / 1000)}`),
        "ls -R ms": await time("ls -R /load", keyPath(keys - 1)),
        "deleteall ms": await time("deleteall /load", ""),
      };
      await zk.sync();
      if (await zk.exists("/load")) throw new Error("deleteall left its node");
      return figures;
    } finally {
      await zk.close();
    }
  });
}

function commands(rig: Rig, keys: number): Promise<Figures> {
  return withFilled(rig, keys, async (server, ensemble) => {
    const last = keyPath(keys - 1);
    const files = join(server.dataDir, "version-2");
    let snapshot = join(ensemble.directory, "snapshot.1");
    const figures: Figures = {
      "print a log ms": await timeProgram([...toolOf(server, "log"), join(files, "log.1")], last),
    };
    if (server instanceof ZabraServer) {
      Object.assign(figures, await ownCommands(server, snapshot, last));
    } else {
      // It writes a snapshot as it starts.
      await server.kill();
      server.spawn();
      await ensemble.settle();
      snapshot = join(files, server.snapshots().find((name) => name !== "snapshot.0") ?? "");
    }
    return { ...figures, "print a snapshot ms": await timeProgram([...toolOf(server, "snapshot"), snapshot], last) };
  });
}

/** Those that ZooKeeper has no tool for. */
async function ownCommands({ bin, address, configFile }: ZabraServer, backup: string, last: string): Promise<Figures> {
  const zabra = [process.execPath, bin];
  const exporting = [...zabra, "export", "/load", "--server", address];
  const exported = `${backup}.jsonl`;
  writeFileSync(exported, await outputOf(exporting));
  return {
    "status ms": await timeProgram([...zabra, "status", "--server", address], "standalone"),
    "backup ms": await timeProgram([...zabra, "backup", configFile, backup], "Backed up"),
    "check ms": await timeProgram([...zabra, "check", backup], ""),
    "history ms": await timeProgram([...zabra, "history", configFile, "/load"], last),
    "export ms": await timeProgram(exporting, last),
    "import ms": await timeProgram([...zabra, "import", exported, "--server", address, "--to", "/copy"], ""),
  };
}

async function timeReport(ask: () => Promise<string>, expected: string): Promise<number> {
  if (!(await ask()).includes(expected)) throw new Error(`a report lacks ${expected}`);
  const timesWithin = async (): Promise<number[]> => {
    const times: number[] = [];
    for (const endMs = performance.now() + REPORT_MS; performance.now() < endMs; ) times.push(await timeMs(ask));
    return times;
  };
  await timesWithin();
  return median(await timesWithin());
}

function admin(rig: Rig, sessions: number): Promise<Figures> {
  const keys = sessions * WATCHES_EACH;
  const settingsOf = (server: Server): Settings => ({
    "4lw.commands.whitelist": "*",
    "admin.enableServer": true,
    // ZooKeeper's provider is no part of its server's jars.
    ...(server instanceof ZabraServer && {
      "metricsProvider.className": "org.apache.zookeeper.metrics.prometheus.PrometheusMetricsProvider",
      "metricsProvider.httpHost": LOOPBACK,
      "metricsProvider.httpPort": server.ports.metrics,
    }),
  });
  const measure = async (server: Server): Promise<Figures> => {
    const agent = new Agent({ keepAlive: true });
    const page = (port: number, path: string) => () =>
      new Promise<string>((resolve, reject) => {
        get({ host: LOOPBACK, port, path, agent }, (response) => resolve(text(response))).on("error", reject);
      });
    const clients = await Promise.all(Array.from({ length: sessions }, () => connect(server.address)));
    try {
      for (const [index, zk] of clients.entries()) {
        const watches = Array.from({ length: WATCHES_EACH }, (_, nth) => keyPath(index * WATCHES_EACH + nth));
        const ephemerals = Array.from({ length: EPHEMERALS_EACH }, (_, nth) => `/load/e${index}-${nth}`);
        await Promise.all([
          ...watches.map((path) => zk.get(path, { onChange: () => undefined })),
          ...ephemerals.map((path) => zk.create(path, "", { ephemeral: true })),
        ]);
      }
      const last = keyPath(keys - 1);
      const words = {
        ruok: "imok",
        mntr: "znode_count",
        cons: "sid=",
        dump: "/load/e0-0",
        wchs: `:${keys}`,
        wchp: last,
      };
      const json = { monitor: "znode_count", connections: "session_id", watches: last };
      const figures: Figures = {};
      for (const [word, expected] of Object.entries(words))
        figures[`${word} ms`] = await timeReport(() => server.word(word), expected);
      for (const [name, expected] of Object.entries(json))
        figures[`/commands/${name} ms`] = await timeReport(page(server.ports.admin, `/commands/${name}`), expected);
      if (server instanceof ZabraServer)
        figures["/metrics ms"] = await timeReport(page(server.ports.metrics, "/metrics"), "znode_count");
      return figures;
    } finally {
      agent.destroy();
      await Promise.all(clients.map((zk) => zk.close()));
    }
  };
  return withFilled(rig, keys, measure, settingsOf);
}

export const TOOL_SCENARIOS: Readonly<Record<string, Scenario>> = {
  shell: { size: { of: "nodes", usual: 2000 }, run: shell },
  commands: { size: { of: "nodes", usual: 20_000 }, run: commands },
  admin: { size: { of: "sessions", usual: 200 }, run: admin },
};
