import { join } from "node:path";
import type { Command } from "commander";
import { FatalError } from "../../base/assert.ts";
import { hex } from "../../base/zxid.ts";
import { memberAddresses as clientAddressesOf } from "../../core/admin/insight/standing.ts";
import type { Config } from "../../core/config/config.ts";
import { KEPT_MEMBERS_FILE } from "../../core/config/kept-members.ts";
import type { Member } from "../../core/config/member.ts";
import type { Membership } from "../../core/config/membership.ts";
import { recoverSurvivor } from "../../core/server/recover.ts";
import { loadHostConfig } from "../../node/config-scripts.ts";
import { NodeClock, nodeRandom } from "../../node/ports/clock.ts";
import { nodeDisk } from "../../node/ports/disk.ts";
import { surveyOne } from "../../node/survey.ts";
import { logAsNotes } from "./notes.ts";
import { diskWithProgress } from "./progress.ts";
import { firstThatAnswers, memberAddresses, refuseIfRunning, withDirectoriesLocked } from "./stopped.ts";

export function define(command: Command): void {
  command
    .argument("<zoo.cfg>", "the config of the stopped member that has the most data")
    .option("--empty", "begin with an empty tree, if no member has any data")
    .action(recover);
}

async function recover(configFile: string, { empty }: { empty?: boolean }): Promise<void> {
  const { config } = loadHostConfig(configFile);
  const { membership, serverId } = config;
  if (!membership && !nodeDisk.exists(join(config.dataDir, "version-2", KEPT_MEMBERS_FILE))) {
    throw new FatalError(`${config.file}: a standalone server needs no quorum. Just start it`);
  }
  if (membership && !membership.canLead(serverId)) {
    throw new FatalError(`${config.file}: server ${serverId} cannot lead. Make it a participant in every config first`);
  }
  await refuseIfRunning(config);
  const alive = membership ? await votersWithData(membership, config) : [];
  if (alive.length > 0 && membership?.isQuorum([serverId, ...alive])) {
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
    recoverSurvivor(config, ports, empty),
  );
  const time = lastTimeMs === undefined ? "" : `, made at ${new Date(lastTimeMs).toISOString()}`;
  console.log(`Server ${serverId} begins the ensemble anew, in epoch ${epoch}, with ${nodes} nodes.`);
  console.log(`Its last txn is ${hex(lastZxid)}${time}. Any later write is LOST, even if it was acknowledged.`);
  console.log(`Its ${endedSessions} sessions have ended, and their ephemerals and locks are gone.`);
  console.log("Run zabra repair on each of the others that still has data. Then start them all, in any order.");
  console.log("A member that comes back with its old data is kept out until it is repaired.");
}

/** The others that run, except those that say that they have no history. */
async function votersWithData(membership: Membership, { serverId, clientAddress }: Config): Promise<number[]> {
  const members = [...membership.members.values()];
  const clients = clientAddressesOf(members, clientAddress?.port);
  const mayHaveData = async (member: Member): Promise<boolean> => {
    if (member.id === serverId || !membership.isVoter(member.id)) return false;
    if (!(await firstThatAnswers(memberAddresses(member)))) return false;
    const { host = "", port } = clients.find(({ id }) => id === member.id) ?? {};
    const standing = port === undefined ? undefined : (await surveyOne({ host, port })).standing;
    return standing?.id !== member.id || standing.epoch > 0 || BigInt(standing.loggedZxid) > 0n;
  };
  const answers = await Promise.all(members.map(mayHaveData));
  return members.filter((_, index) => answers[index]).map(({ id }) => id);
}
