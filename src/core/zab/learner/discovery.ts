/** Phase 1, at a learner. It says who it is, hears the leader's new epoch, and promises to follow no older one. */

import { assert } from "../../../base/assert.ts";
import { oncePerTurn } from "../../../base/turn.ts";
import { makeZxid } from "../../../base/zxid.ts";
import { Writer } from "../../../protocol/jute.ts";
import type { Context } from "../context.ts";
import { takeListIfTold } from "../extras/list-edits.ts";
import { ownSilenceLimitMs } from "../time-limits.ts";
import type { Channel } from "../wire/channel.ts";
import { type LeaderExtension, MAX_CAUSE_LENGTH, readExtension, writeExtension } from "../wire/extension.ts";
import { agreeFeatures, IGNORES_GRANTS } from "../wire/features.ts";
import { NO_ZXID, Packet, PROTOCOL_VERSION } from "../wire/packets.ts";
import type { LeaderLink, Role } from "./leader-link.ts";

/** Step f.1.1. FOLLOWERINFO or OBSERVERINFO has the last epoch that this server has promised. */
export function sendLearnerInfo(context: Context, channel: Channel, isObserver: boolean): void {
  const { roster, history, config, identity, tuning } = context;
  assert(history.durableZxid === history.loggedZxid, "a learner states only a history that is on its disk");
  const data = new Writer().longNumber(roster.selfId).int(PROTOCOL_VERSION).long(roster.shown.version);
  writeExtension(data, {
    ...identity.learnerExtension,
    version: tuning.featuresVersion,
    silenceLimitMs: ownSilenceLimitMs(config),
    maxPacketBytes: config.maxPacketBytes,
    whyReadOnly: config.whyReadOnly?.slice(-MAX_CAUSE_LENGTH),
  });
  const type = isObserver ? Packet.observerInfo : Packet.followerInfo;
  channel.send(type, makeZxid(history.acceptedEpoch, 0), data.written());
  channel.flush();
}

/** LEADERINFO proposes the new epoch, and settles the features of the link. */
export function receiveLeaderInfo({ roster, tuning, ports }: Context, channel: Channel, role: Role): LeaderLink {
  const { leaderId, isObserver, end } = role;
  channel.data.int();
  const extension = readExtension<LeaderExtension>(channel.data);
  for (const id of roster.committed.members.keys()) {
    const bytes = extension?.limits?.[id];
    if (bytes !== undefined || id === leaderId) roster.limits.learn(id, bytes);
  }
  const features = agreeFeatures(tuning.featuresVersion, extension);
  channel.expectChecksums(features);
  const flushSoon = oncePerTurn(ports.clock, () => channel.flush());
  return { channel, leaderId, epoch: channel.epoch, isObserver, extension, features, flushSoon, end };
}

/**
 * Step f.1.2. ACKEPOCH is the promise, and has the end of this server's history. Returns why not, if this server must
 * not follow that leader.
 *
 * A promise counts only once, or two leaders that chose the same epoch could both count it. So a server that has
 * promised this epoch before sends -1 for its current epoch, and is not counted. One that may have forgotten txns, or
 * wants a snapshot, sends -1 for its zxid. It gets a snapshot, and is not counted as one that has a history.
 */
export function sendAckEpoch(context: Context, link: LeaderLink, wantsSnapshot: boolean): string | undefined {
  const { history, identity, roster } = context;
  const { channel, epoch } = link;
  if (!identity.mayFollow(link)) return "it has been kept out of this ensemble";
  if (history.tree.grants && !link.features.grants)
    return `it cannot follow server ${link.leaderId}: ${IGNORES_GRANTS}`;
  if (epoch < history.acceptedEpoch) {
    return `the leader's epoch ${epoch} is older than the accepted epoch ${history.acceptedEpoch}`;
  }
  takeListIfTold(context, link);
  roster.saveWithEpoch(epoch);
  const isFresh = epoch > history.acceptedEpoch;
  if (isFresh) history.saveAcceptedEpoch(epoch);
  assert(history.currentEpoch <= history.acceptedEpoch, "a server has promised the epoch of its history");
  const zxid = history.repairing || wantsSnapshot ? NO_ZXID : history.loggedZxid;
  channel.send(Packet.ackEpoch, zxid, new Writer().int(isFresh ? history.currentEpoch : -1).written());
  channel.flush();
  return undefined;
}
