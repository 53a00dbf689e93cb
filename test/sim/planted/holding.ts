import type { PlantedFault } from "./fault.ts";

const HOLD = "core/frontend/hold.js";

export const HOLDING_FAULTS: readonly PlantedFault[] = [
  {
    name: "held clients hear of txns before their leader is established",
    scenario: "held-uncommitted",
    rule: "reads of committed state",
    edits: [[HOLD, "connections.cork();", ""]],
  },
  {
    name: "a write is sent again though its client has moved",
    scenario: "ZOOKEEPER-417",
    rule: "FIFO order",
    edits: [[HOLD, "if (session.hasMoved)", "if (false)"]],
  },
  {
    name: "a write is sent again while the same leader may still commit it",
    scenario: "held-same-leader",
    rule: "exactly once",
    edits: [[HOLD, "leader.sync(0n, () => this.release(leader));", "this.release(leader);"]],
  },
  {
    name: "pings are answered without a confirmed leader",
    scenario: "held-cut-off",
    rule: "ping bound",
    edits: [["core/frontend/route.js", "return ageMs < timeoutMs / 3;", "return true;"]],
  },
  {
    name: "a write is sent again after a snapshot",
    scenario: "held-snapshot",
    rule: "exactly once",
    edits: [["core/frontend/clients.js", "tree.listener === this.watches", "true"]],
  },
  {
    name: "a write behind a held handshake is taken after a snapshot",
    scenario: "held-handshake",
    rule: "FIFO order",
    edits: [["core/frontend/session.js", "this.hasSentEarly = true;", ";"]],
  },
  {
    name: "a sync is answered before the leader has renewed its session",
    scenario: "sync-renews-older",
    rule: "sessions",
    edits: [["core/zab/leader/broadcast.js", "this.processor.touchFor(learner.id, sessionId);", ""]],
  },
  {
    name: "a resume goes by the leader's word from before its sync",
    scenario: "resume-meets-close",
    rule: "sessions",
    edits: [["core/frontend/admission.js", "!hasEnded", "true"]],
  },
];
