/** `zabra recover` on disk: the survivor of a lost quorum becomes the start of a new ensemble. */

import { FatalError } from "../../base/assert.ts";
import type { Ports } from "../../base/ports.ts";
import { makeZxid, type Zxid } from "../../base/zxid.ts";
import type { Config } from "../config/config.ts";
import { ensembleIdText, makeEnsembleId, parseEnsembleId } from "../config/ensemble-id.ts";
import { keptMembersText } from "../config/kept-members.ts";
import { proposedMembershipFile } from "../config/membership-files.ts";
import { clockEpoch } from "../storage/clock-epoch.ts";
import { DataDirectory } from "../storage/directory.ts";
import { MAX_EPOCH, writeEpoch } from "../storage/epochs.ts";
import { EPOCH_LEAP, endSessions, refuseUnknownTtlNodes } from "../storage/restore.ts";
import { writeSnapshotNow } from "../storage/snapshot/writer.ts";
import { Storage } from "../storage/storage.ts";

export interface Recovered {
  /** The last txn that the survivor had. */
  readonly lastZxid: Zxid;
  /** Undefined if that txn is in a snapshot only. */
  readonly lastTimeMs: number | undefined;
  readonly nodes: number;
  readonly endedSessions: number;
  readonly epoch: number;
}

/** The logs and snapshots stay as they are. If it is cut short, it can be run again. */
export function recoverSurvivor(
  config: Config,
  ports: Pick<Ports, "clock" | "random" | "log" | "disk">,
  mayBeEmpty = false,
): Recovered {
  const directory = new DataDirectory(config, ports.disk);
  const storage = new Storage(config, ports);
  const noData = new FatalError(
    `${directory.snapshotDir} holds no data. Run zabra recover on a member that has some. If none has, add --empty`,
  );
  if (directory.snapshots().length + directory.logs().length === 0 && !mayBeEmpty) throw noData;
  let lastTimeMs: number | undefined;
  const tree = storage.recover((txn) => {
    lastTimeMs = Number(txn.view.getBigInt64(txn.offset + 20));
  });
  const { lastZxid } = tree;
  if (lastZxid === 0n && !mayBeEmpty) throw noData;
  refuseUnknownTtlNodes(tree, directory.snapshotDir);
  // The lost members may have held elections that this one never saw, and clients have seen their zxids.
  const epoch = Math.max(
    storage.acceptedEpoch + 1,
    clockEpoch(ports.clock.wallMs()) || storage.acceptedEpoch + EPOCH_LEAP,
  );
  if (epoch >= MAX_EPOCH) throw new FatalError(`${directory.snapshotDir}: there are no epochs left to recover into`);
  // The txns that are lost may have made a session's ephemerals, so no client can go on as if it held its locks.
  const endedSessions = tree.sessions.size;
  endSessions(tree, makeZxid(epoch, 0));

  const replaced = parseEnsembleId(storage.notes.get("ensembleId"));
  if (replaced && storage.notes.get("recovering") === undefined) storage.notes.set("replaces", replaced.token);
  // The id comes first: with the old one and the new epoch, this member would overrule a quorum that returns.
  storage.notes.set("ensembleId", ensembleIdText(makeEnsembleId(ports.random, epoch)));
  writeEpoch(directory, "acceptedEpoch", epoch);
  writeEpoch(directory, "currentEpoch", epoch);
  writeSnapshotNow(directory, config, tree);
  // From here on its list counts, and it is news to every member that has kept another.
  const committed = config.membership?.withVersion(makeZxid(epoch, 0));
  storage.notes.set("members", committed && keptMembersText({ committed, proposed: undefined }, epoch));
  // A change of members that was under way would need a quorum of its own.
  const pending = config.file && proposedMembershipFile(config.file);
  if (pending && directory.disk.exists(pending)) directory.removeDurably(pending);
  storage.finishRepair();
  storage.notes.set("refused", undefined);
  storage.notes.set("recovering", "waiting for a quorum of members that are empty or under repair");
  return { lastZxid, lastTimeMs, nodes: tree.nodeCount, endedSessions, epoch };
}
