import { readFileSync } from "node:fs";
import type { Command } from "commander";
import { FatalError } from "../../base/assert.ts";
import { parseProperties } from "../../core/config/properties.ts";
import { type ClusterOptions, prepareCluster } from "../../testing/cluster.ts";
import { LOOPBACK } from "../../testing/free-ports.ts";
import type { LocalEnsemble } from "../../testing/local-ensemble.ts";
import { type Member, type Mode, ZABRA_BIN } from "../../testing/member.ts";
import { shellWord } from "../common/shell-word.ts";
import { wholeNumberFrom } from "../common/whole-number.ts";

const STOP_SIGNALS = ["SIGINT", "SIGTERM", "SIGHUP"] as const;

export function define(command: Command): void {
  command
    .option("--servers <count>", "voting servers", wholeNumberFrom(0), 3)
    .option("--observers <count>", "observers", wholeNumberFrom(0), 0)
    .option("--port <port>", "the first client port; the others count up from it", wholeNumberFrom(0), 2181)
    .option("--dir <directory>", "where configs, data and logs are kept", "zabra-data/cluster")
    .option("--secure", "lock it as `zabra init` does, with admin.cfg in its directory")
    .action(runCluster);
}

async function runCluster(options: ClusterOptions): Promise<void> {
  const { ensemble, lock, profile } = await prepareCluster(options);
  let stopping = false;
  const interrupted = new Promise<void>((resolve) => {
    for (const signal of STOP_SIGNALS) process.on(signal, () => resolve());
  });
  const supervise = async (): Promise<void> => {
    await ensemble.start();
    console.log(describe(ensemble, await Promise.all(ensemble.members.map((member) => member.mode())), profile));
    await Promise.all(
      ensemble.members.map(async (member) => {
        const { code, signal } = await member.exited;
        if (stopping) return;
        console.log(`Server ${member.id} ended with ${signal ?? `exit code ${code}`}. To bring it back:`);
        console.log(`  node ${shellWord(ZABRA_BIN)} server ${shellWord(member.configFile)}`);
      }),
    );
    throw new FatalError(`Every server has ended. Their logs are in ${ensemble.directory}`);
  };
  try {
    await Promise.race([interrupted, supervise()]);
  } finally {
    stopping = true;
    await ensemble.stop();
    lock.release();
  }
  console.log("Stopped.");
}

/** The config files in the directory may have been edited since they were made. */
function dashboardOf({ configFile, ports }: Member): string {
  const settings = parseProperties(readFileSync(configFile, "utf8"));
  if (settings.get("admin.enableServer")?.toLowerCase() === "false") return "off (admin.enableServer=false)";
  const forcesHttps = settings.get("admin.forceHttps")?.toLowerCase() === "true";
  return `${forcesHttps ? "https" : "http"}://${LOOPBACK}:${ports.admin}/`;
}

function describe(ensemble: LocalEnsemble<Member>, modes: readonly Mode[], profile?: string): string {
  const lines = ensemble.members.map((member, index) => {
    const dashboard = profile ? "" : `  ${dashboardOf(member)}`;
    return `  server ${member.id}  ${modes[index]?.padEnd(10)}  ${member.address}  pid ${member.pid}${dashboard}`;
  });
  const shown = ensemble.members[modes.indexOf("leader")] ?? ensemble.member(1);
  return [
    "Zabra is serving.",
    ...lines,
    `Connect string: ${ensemble.connectString}`,
    ...(profile ? [`Profile:        export ZABRA_PROFILE=${shellWord(profile)}`] : []),
    `Dashboard:      ${profile ? "zabra dashboard" : dashboardOf(shown)}`,
    `Data and logs:  ${ensemble.directory}`,
    "Press Ctrl-C to stop.",
  ].join("\n");
}
