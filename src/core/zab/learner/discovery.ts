/** Phase 1, at a learner: it says who it is, hears the leader's new epoch, and promises to follow no older one. */

import { makeZxid } from "../../../base/zxid.ts";
import { Writer } from "../../../protocol/jute.ts";
import { type Channel, NO_ZXID, Packet, PROTOCOL_VERSION } from "../channel.ts";
import type { Context } from "../context.ts";
import { type LeaderExtension, readExtension, writeExtension } from "../extension.ts";
import { parsePeersMembership } from "../reconfig.ts";
import { NO_CHANGES } from "../roster.ts";
import { ownSilenceLimitMs } from "../time-limits.ts";
import type { LeaderLink } from "./leader-link.ts";

/** A leader reads only a short packet from a server that it has yet to admit. */
const MAX_CAUSE_LENGTH = 200;

export function sendLearnerInfo(
  { roster, history, config, lineage, tuning }: Context,
  channel: Channel,
  isObserver: boolean,
): void {
  const info = new Writer().longNumber(roster.selfId).int(PROTOCOL_VERSION).long(roster.shown.version);
  const type = isObserver ? Packet.observerInfo : Packet.followerInfo;
  const extension = {
    ...lineage.learnerExtension,
    version: tuning.featuresVersion,
    membersVersion: String(roster.committed.version),
    silenceLimitMs: ownSilenceLimitMs(config),
    maxPacketBytes: config.maxPacketBytes,
    whyReadOnly: config.whyReadOnly?.slice(-MAX_CAUSE_LENGTH),
  };
  channel.send(type, makeZxid(history.acceptedEpoch, 0), writeExtension(info, extension).written());
  channel.flush();
}

/** Why the leader has turned this server away, if its first packet says so. */
export function readRefusal({ lineage }: Context, channel: Channel): string | undefined {
  if (channel.type !== Packet.refusal) return undefined;
  const cause = channel.data.copyOfRest().toString("utf8", 0, MAX_CAUSE_LENGTH);
  const hasQuorum = channel.counter > 0;
  if (hasQuorum) lineage.keptOut(cause);
  else lineage.hindered(cause);
  return `the leader refused it: ${cause}`;
}

export function readLeaderInfo({ roster }: Context, channel: Channel, leaderId: number): LeaderExtension | undefined {
  if (channel.type !== Packet.leaderInfo) channel.unexpected("in place of LEADERINFO");
  channel.data.int();
  const extension = readExtension<LeaderExtension>(channel.data);
  for (const id of roster.committed.members.keys()) {
    const bytes = extension?.limits?.[id];
    if (bytes !== undefined || id === leaderId) roster.limits.learn(id, bytes);
  }
  return extension;
}

/** Answers LEADERINFO with ACKEPOCH. Returns why not, if this server must not follow that leader. */
export function acceptEpoch(
  { history, lineage, roster }: Context,
  link: LeaderLink,
  wantsSnapshot: boolean,
): string | undefined {
  const { channel, epoch } = link;
  const isOwnEnsemble = lineage.id !== undefined && link.extension?.ensembleId === history.notes.get("ensembleId");
  if (lineage.refusal !== undefined && !isOwnEnsemble) return "it has been kept out of this ensemble";
  // Only a Zabra leader tells whether it is deposed or of another ensemble.
  if (epoch < history.currentEpoch && !link.extension) {
    lineage.hindered(
      `its history is of epoch ${history.currentEpoch}, and server ${link.leaderId} leads only ${epoch}`,
    );
  }
  if (epoch < history.acceptedEpoch) {
    return `the leader's epoch ${epoch} is older than the accepted epoch ${history.acceptedEpoch}`;
  }
  const members = link.features.listEdits ? link.extension?.members : undefined;
  roster.ignoredVersion = 0n;
  if (members) roster.adopt(parsePeersMembership(members), "now");
  // A Zabra leader may yet come to change the members in this epoch, once all of them understand that.
  else roster.takeList(link.features.listEdits ? makeZxid(epoch, 0) : NO_CHANGES, "now");
  roster.keepFor(epoch);
  // A promise counts once. With -1 for a zxid we are not counted either, and get a snapshot.
  const isFresh = epoch > history.acceptedEpoch;
  if (isFresh) history.saveAcceptedEpoch(epoch);
  const zxid = history.repairing || wantsSnapshot ? NO_ZXID : history.loggedZxid;
  channel.send(Packet.ackEpoch, zxid, new Writer().int(isFresh ? history.currentEpoch : -1).written());
  channel.flush();
  return undefined;
}
