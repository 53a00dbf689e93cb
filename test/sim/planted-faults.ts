/** Real mistakes, as edits to a copy of the built code. Each names the scenario that finds it, or leaves it to seeds. */

import { CLIENT_FAULTS } from "./planted/clients.ts";
import type { PlantedFault } from "./planted/fault.ts";
import { FOLLOWER_COMMIT_FAULTS } from "./planted/follower-commits.ts";
import { GRANT_FAULTS } from "./planted/grants.ts";
import { HOLDING_FAULTS } from "./planted/holding.ts";
import { LIVENESS_FAULTS } from "./planted/liveness.ts";
import { MEMBER_FAULTS } from "./planted/members.ts";
import { REPLICATION_FAULTS } from "./planted/replication.ts";
import { RESUME_FAULTS } from "./planted/resume.ts";
import { SESSION_FAULTS } from "./planted/sessions.ts";
import { STORAGE_FAULTS } from "./planted/storage.ts";

const SYNC_THEN_EPOCH = /history\.flush\(\);\s+history\.saveCurrentEpoch\(epoch\);/;

export const PLANTED_FAULTS: readonly PlantedFault[] = [
  ...LIVENESS_FAULTS,
  ...MEMBER_FAULTS,
  ...CLIENT_FAULTS,
  ...GRANT_FAULTS,
  ...STORAGE_FAULTS,
  ...HOLDING_FAULTS,
  ...REPLICATION_FAULTS,
  ...FOLLOWER_COMMIT_FAULTS,
  ...RESUME_FAULTS,
  ...SESSION_FAULTS,
  {
    name: "a follower acks before its fsync",
    scenario: "slow-follower",
    rule: "committed is durable",
    edits: [
      ["core/zab/learner/broadcast.js", "earlier(history.durableZxid, this.receivedZxid)", "this.receivedZxid"],
      ["core/zab/learner/learner.js", " && this.broadcast.alreadyLoggedZxid !== undefined", ""],
    ],
  },
  {
    name: "the leader counts itself before its fsync",
    scenario: "slow-leader",
    rule: "committed is durable",
    edits: [["core/zab/leader/broadcast.js", "id !== roster.selfId", "true"]],
  },
  {
    name: "a minority commits",
    rule: "committed is durable",
    edits: [
      ["core/zab/leader/broadcast.js", "membership.isQuorum(this.holdersOf(zxid))", "this.holdersOf(zxid).length > 0"],
    ],
  },
  {
    name: "NEWLEADER is acked before the DIFF is durable",
    scenario: "ZOOKEEPER-3911",
    rule: "committed is durable",
    edits: [["core/zab/learner/synchronization.js", SYNC_THEN_EPOCH, "history.saveCurrentEpoch(epoch);"]],
  },
  {
    name: "currentEpoch is saved before the DIFF is durable",
    scenario: "ZOOKEEPER-4643",
    rule: "committed txns survive",
    edits: [
      ["core/zab/learner/synchronization.js", SYNC_THEN_EPOCH, "history.saveCurrentEpoch(epoch); history.flush();"],
    ],
  },
  {
    name: "TRUNC is skipped",
    scenario: "ZOOKEEPER-2845",
    rule: "primary order",
    edits: [["core/zab/learner/synchronization.js", "history.truncate(zxid)", "true"]],
  },
  {
    name: "the epoch is ignored in votes and in discovery",
    scenario: "longer-but-older",
    rule: "committed txns survive",
    edits: [
      ["core/zab/election/vote.js", "a.epoch !== b.epoch", "false"],
      ["core/zab/leader/discovery.js", "currentEpoch === this.ownEpoch ?", "true ?"],
    ],
  },
  {
    name: "an election ignores who has the latest history",
    rule: "committed txns survive",
    edits: [
      ["core/zab/election/vote.js", "a.zxid === b.zxid ? a.leader", "true ? a.leader"],
      ["core/zab/leader/discovery.js", "lastZxid > loggedZxid", "false"],
    ],
  },
  {
    name: "a new role starts while the log is still being written",
    scenario: "ZOOKEEPER-4712",
    rule: "no crash without a fault",
    edits: [["core/zab/peer.js", "this.whenDiskAnswers(next)", "next()"]],
  },
  {
    name: "a failed fsync is taken for a good one",
    rule: "no crash without a fault",
    edits: [["core/storage/errors.js", "if (error)", "if (false)"]],
  },
  {
    name: "an epoch file is overwritten in place",
    scenario: "ZOOKEEPER-2307",
    rule: "no crash without a fault",
    edits: [
      [
        "core/storage/directory.js",
        "this.writeAtomically(path, (file) => file.write(Buffer.from(text), 0));",
        'withFile(this.disk, path, "create", (file) => { file.write(Buffer.from(text), 0); file.fsync(); });',
      ],
    ],
  },
  {
    name: "a directory is not synced after a rename",
    scenario: "power-cut-after-election",
    rule: "one leader per epoch",
    edits: [["core/storage/directory.js", "this.disk.fsyncDirectory(dirname(unfinished));", ""]],
  },
  {
    name: "a repaired member votes",
    scenario: "repair",
    rule: "committed txns survive",
    edits: [
      ["core/zab/peer.js", "mayVote = this.rightToVote.isGranted", "mayVote = true"],
      ["core/zab/learner/discovery.js", "history.repairing || ", ""],
    ],
  },
  {
    name: "a leader answers sync alone",
    scenario: "ZOOKEEPER-1675",
    rule: "sync",
    edits: [["core/zab/extras/read-barriers.js", " && this.isConfirmed(barrier)", ""]],
  },
  {
    name: "a write's version is not checked",
    rule: "model",
    edits: [
      [
        "core/state/prepare/node-writes.js",
        /(?<=QuotaExceeded;[^;]+;\s+)if \(!isExpected\(stat\.version, version\)\)/,
        "if (false)",
      ],
    ],
  },
  {
    name: "a listing keeps a child that was deleted meanwhile",
    scenario: "changes-during-listing",
    rule: "model",
    edits: [["core/state/tree/listing.js", "this.struckOut.push(place - 1);", ""]],
  },
  {
    name: "a reconfig commits on the old quorum alone",
    scenario: "slow-new-quorum",
    rule: "committed is durable",
    edits: [["core/zab/leader/broadcast.js", "this.highestAcknowledged(proposed) < proposed.version", "false"]],
  },
  {
    name: "a watch that was missed while away does not fire",
    rule: "watch order",
    edits: [
      ["core/state/watches/watches.js", "notifyOne(watcher, type, path) {", "notifyOne(watcher, type, path) { return;"],
    ],
  },
  {
    name: "a lock's holder is never told to stop",
    rule: "mutual exclusion",
    edits: [["client/recipes/lease.js", "this.lost.abort(reason);", ""]],
  },
];
