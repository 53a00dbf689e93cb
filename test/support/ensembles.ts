/** Ensembles that end with their test, and leave their logs behind if it fails. */

import { cpSync, mkdtempSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { onTestFinished } from "vitest";
import { prepareServers, type ServersOptions, type TestEnsemble, type TestServer } from "./servers.ts";
import { Writers } from "./writers.ts";

export async function prepareEnsemble(options: ServersOptions) {
  const ensemble = await prepareServers(options);
  onTestFinished(async ({ task }) => {
    if (task.result?.state === "fail") {
      await Promise.all(ensemble.members.map((server) => server.kill()));
      const kept = mkdtempSync(join(tmpdir(), "zabra-failed-"));
      for (const { id, logFile, log } of ensemble.members.map((server) => ({ ...server, log: server.log() }))) {
        if (log) cpSync(logFile, join(kept, `zoo${id}.log`));
      }
      console.error(`The servers' logs are in ${kept}`);
    }
    await ensemble.stop();
  });
  return ensemble;
}

/** Server 2 leads: it starts with server 1 alone, and the rest join them. */
export async function startLedByTwo(ensemble: TestEnsemble) {
  const [one, two, ...rest] = ensemble.members;
  await Promise.all([one.start(), two.start()]);
  await ensemble.waitForLeader([one, two]);
  await Promise.all(rest.map((server) => server.start()));
  const leader = await ensemble.waitForLeader(ensemble.members);
  if (leader !== two) throw new Error(`Server ${leader.id} leads in place of server 2`);
  return leader;
}

export async function startWriters(servers: TestServer[], root?: string) {
  const writers = await Writers.start(servers, root);
  onTestFinished(() => writers.abandon());
  return writers;
}
