import type { PlantedFault } from "./fault.ts";

const DIGEST_CHECK = "core/zab/extras/digest-check.js";
const JOIN_CHECK = "core/zab/extras/join-check.js";

export const REPLICATION_FAULTS: readonly PlantedFault[] = [
  {
    name: "a follower commits on its own fsync alone",
    rule: "committed is durable",
    edits: [
      [
        "core/zab/learner/broadcast.js",
        "this.ackedZxid = zxid;",
        "this.ackedZxid = zxid; if (!this.context.roster.proposed) this.leadersDurableZxid = zxid;",
      ],
    ],
  },
  {
    name: "a follower logs a txn that it cannot decode",
    scenario: "changed-type",
    rule: "integrity",
    edits: [["core/zab/learner/broadcast.js", "checkTxn(txn);", ""]],
  },
  {
    name: "a snapshot's checksum is not compared",
    scenario: "changed-snapshot",
    rule: "integrity",
    edits: [["core/zab/learner/synchronization.js", "channel.data.int() !== this.snapCrc", "false"]],
  },
  {
    name: "a member serves on with a tree that differs",
    rule: "a wrong tree is mended",
    edits: [
      [DIGEST_CHECK, "this.context.history.tree.digestDifference === 0n", "true"],
      [DIGEST_CHECK, "long(history.tree.digestDifference)", "long(0n)"],
    ],
  },
  {
    name: "a frame's checksum is not compared",
    rule: "changed bytes are refused",
    edits: [["core/zab/wire/frames.js", "this.receivedCrc !== view.getInt32(offset + 8)", "false"]],
  },
  {
    name: "a handshake's seal is not checked",
    scenario: "changed-handshake",
    rule: "changed bytes are refused",
    edits: [["core/zab/wire/seal.js", "!isIntact", '!isIntact && complaint.includes("vote")']],
  },
  {
    name: "a vote's seal is not checked",
    scenario: "changed-vote",
    rule: "changed bytes are refused",
    edits: [["core/zab/wire/seal.js", "!isIntact", '!isIntact && !complaint.includes("vote")']],
  },
  {
    name: "trees are compared without their ACLs",
    scenario: "wrong-acl",
    rule: "a wrong tree is mended",
    edits: [["core/state/tree/acl-table.js", "this.get(id).crc", "0"]],
  },
  {
    name: "a wrong leader makes its followers resync",
    rule: "no error is logged",
    edits: [["core/zab/extras/digest-vote.js", "!roster.isQuorum([roster.selfId, ...agreeing])", "false"]],
  },
  {
    name: "ensemble ids are not compared",
    rule: "strangers stay out",
    edits: [["core/config/ensemble-id.js", "a.id.token === b.id.token", "true"]],
  },
  {
    name: "a leader admits a standalone server's data",
    rule: "strangers stay out",
    edits: [
      [JOIN_CHECK, "zxid === 0n || epochOf(zxid) > 0", "true"],
      ["core/zab/learner/synchronization.js", "epochOf(history.loggedZxid) === 0", "false"],
    ],
  },
];
