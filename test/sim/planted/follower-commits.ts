import type { PlantedFault } from "./fault.ts";

const FOLLOWER_COMMITS = "core/zab/extras/follower-commits.js";
const BARRIERS = "core/zab/extras/read-barriers.js";
const LEARNER = "core/zab/learner/learner.js";
const LEARNERS_BROADCAST = "core/zab/learner/broadcast.js";

export const FOLLOWER_COMMIT_FAULTS: readonly PlantedFault[] = [
  {
    name: "the leader tells a follower of txns that are not on its disk",
    scenario: "slow-leader",
    rule: "committed is durable",
    edits: [[FOLLOWER_COMMITS, "const { durableZxid } = history;", "const durableZxid = history.loggedZxid;"]],
  },
  {
    name: "a follower commits on the leader's fsync alone",
    scenario: "slow-follower",
    rule: "committed is durable",
    edits: [[LEARNERS_BROADCAST, "leadersDurableZxid, this.ackedZxid", "leadersDurableZxid, this.receivedZxid"]],
  },
  {
    name: "the leader and any one follower pass for a quorum",
    scenario: "crossings-five",
    rule: "committed is durable",
    edits: [[FOLLOWER_COMMITS, "roster.isQuorum([roster.selfId, learner.id])", "true"]],
  },
  {
    name: "a sync covers only what the leader has committed",
    scenario: "ahead-sync",
    rule: "sync",
    edits: [[BARRIERS, "history.loggedZxid, round }", "history.appliedZxid, round }"]],
  },
  {
    name: "a follower answers a sync before it has what the leader named",
    scenario: "ahead-sync",
    rule: "sync",
    edits: [[LEARNERS_BROADCAST, " && sync.zxid <= this.committedZxid", ""]],
  },
  {
    name: "a client that is ahead of the leader is turned away",
    scenario: "ahead-client",
    rule: "progress",
    edits: [["core/frontend/admission.js", " && !hasSynced", " && false"]],
  },
  {
    name: "a follower serves an older epoch's txns once it and the leader have them on disk",
    scenario: "ahead-old-epoch",
    rule: "committed txns survive",
    edits: [
      [
        LEARNER,
        "onDurable() {",
        'onDurable() { if (this.step === "catchingUp") this.context.application.follow(this.broadcast);',
      ],
    ],
  },
  {
    name: "a follower commits by the old quorum while a change of members is open",
    scenario: "ahead-reconfig",
    rule: "committed is durable",
    edits: [
      [FOLLOWER_COMMITS, " || roster.proposed", ""],
      [FOLLOWER_COMMITS, "roster.isQuorum(", "roster.committed.isQuorum("],
    ],
  },
  {
    name: "a follower commits a new ensemble's first change before the leader has made its id",
    scenario: "ahead-first-change",
    rule: "strangers stay out",
    edits: [[FOLLOWER_COMMITS, " || this.isFirstChangeOpen()", ""]],
  },
  {
    name: "a snapshot lacks a txn that its receiver has answered",
    scenario: "ahead-snapshot",
    rule: "committed txns survive",
    edits: [[FOLLOWER_COMMITS, "return toldZxid <= committedZxid ||", "return true ||"]],
  },
  {
    name: "a follower truncates a txn that it has answered",
    scenario: "ahead-link",
    rule: "committed txns survive",
    edits: [["core/zab/learner/synchronization.js", "epochOf(history.loggedZxid) === this.link.epoch || ", ""]],
  },
  {
    name: "a follower checks its digest only after it has answered",
    scenario: "ahead-wrong-tree",
    rule: "model",
    edits: [["core/server/database.js", "this.onDigestMismatch();", ";"]],
  },
  {
    name: "a follower that is ahead of its leader compares no ACLs",
    scenario: "wrong-acl-ahead",
    rule: "a wrong tree is mended",
    edits: [["core/server/database.js", "txnsAgo < 0", "txnsAgo !== 0"]],
  },
  {
    name: "the journal keeps what a wrong tree has answered",
    scenario: "wrong-then-right",
    rule: "model",
    edits: [["core/state/tree/tree.js", "this.journal?.skip(this.lastZxid);", ""]],
  },
  {
    name: "what a wrong tree has answered leaves once the tree is right again",
    scenario: "wrong-then-right",
    rule: "model",
    edits: [["core/frontend/hold.js", " && !wasWrong", ""]],
  },
  {
    name: "a follower that is only behind must wait for the leader's commit",
    scenario: "behind-link",
    rule: "progress",
    edits: [[FOLLOWER_COMMITS, "lastZxid !== NO_ZXID", "lastZxid >= committedZxid"]],
  },
  {
    name: "a follower vouches for a session that the leader has not heard of",
    scenario: "confirm-renews",
    rule: "sessions",
    edits: [[LEARNERS_BROADCAST, "features.followerCommits ? this.takeTouches() : null", "features && null"]],
  },
  {
    name: "a client that is always turned away renews its session",
    scenario: "ahead-for-ever",
    rule: "sessions end",
    edits: [["core/frontend/session.js", /if \(!this\.isOpen\)\s+return;/, ""]],
  },
  {
    name: "a leader backs up what it has committed",
    scenario: "ahead-backup",
    rule: "sync",
    edits: [["core/server/replica.js", "this.leader.sync(0n, ", "this.leader.confirm("]],
  },
  {
    name: "a leader hands over once its successor has what it has committed",
    scenario: "ahead-handover",
    rule: "a successor has every commit",
    edits: [
      ["core/zab/leader/leader.js", "this.committedZxid === history.loggedZxid", "true"],
      ["core/zab/extras/leader-transfer.js", "const { loggedZxid } =", "const { appliedZxid: loggedZxid } ="],
    ],
  },
];
