import type { Command } from "commander";
import { FatalError } from "../base/assert.ts";
import { hex } from "../base/zxid.ts";
import type { Membership } from "../core/config/membership.ts";
import { recoverSurvivor } from "../core/server/recover.ts";
import { loadHostConfig } from "../node/config-scripts.ts";
import { NodeClock, nodeRandom } from "../node/ports/clock.ts";
import { formatAddress } from "../node/ports/network.ts";
import { logAsNotes } from "./data/notes.ts";
import { diskWithProgress } from "./data/progress.ts";
import { firstThatAnswers, memberAddresses, ownAddresses, withDirectoriesLocked } from "./data/stopped.ts";

export function define(command: Command): void {
  command.argument("<zoo.cfg>", "the config of the stopped member that has the most data").action(recover);
}

async function recover(configFile: string): Promise<void> {
  const { config } = loadHostConfig(configFile);
  const { membership, serverId } = config;
  if (!membership) throw new FatalError(`${config.file}: a standalone server needs no quorum. Just start it`);
  if (!membership.canLead(serverId)) {
    throw new FatalError(`${config.file}: server ${serverId} cannot lead. Make it a participant in every config first`);
  }
  const running = await firstThatAnswers(ownAddresses(config));
  if (running) throw new FatalError(`Server ${serverId} is running, on ${formatAddress(running)}. Stop it first`);
  const alive = await runningVoters(membership, serverId);
  if (alive.length > 0 && membership.isQuorum([serverId, ...alive])) {
    throw new FatalError(
      `A quorum lives: this server and the running ${alive.map((id) => `server ${id}`).join(" and ")}. If they have ` +
        "their data, start this one, or run zabra repair on it. If they have lost it, stop them and run this again",
    );
  }

  const ports = {
    clock: new NodeClock(),
    random: nodeRandom,
    log: logAsNotes(console.error),
    disk: diskWithProgress(),
  };
  const { lastZxid, lastTimeMs, nodes, endedSessions, epoch } = await withDirectoriesLocked(config, () =>
    recoverSurvivor(config, ports),
  );
  const time = lastTimeMs === undefined ? "" : `, made at ${new Date(lastTimeMs).toISOString()}`;
  console.log(`Server ${serverId} begins the ensemble anew, in epoch ${epoch}, with ${nodes} nodes.`);
  console.log(`Its last txn is ${hex(lastZxid)}${time}. Any later write is LOST, even if it was acknowledged.`);
  console.log(`Its ${endedSessions} sessions have ended, and their ephemerals and locks are gone.`);
  console.log("Run zabra repair on each of the others, even an empty one. Then start them all, in any order.");
  console.log("A member that comes back with its old data is kept out until it is repaired.");
}

async function runningVoters(membership: Membership, selfId: number): Promise<number[]> {
  const others = [...membership.members].filter(([id]) => id !== selfId && membership.isVoter(id));
  const answers = await Promise.all(others.map(([, member]) => firstThatAnswers(memberAddresses(member))));
  return others.filter((_, index) => answers[index]).map(([id]) => id);
}
