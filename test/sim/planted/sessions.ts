/** Mistakes in how long sessions last, and in how they end. */

import type { PlantedFault } from "./fault.ts";

const PROCESSOR = "core/server/write-processor.js";
const LEADER_DEADLINES = "core/sessions/leader-deadlines.js";

export const SESSION_FAULTS: readonly PlantedFault[] = [
  {
    name: "a new leader knows only a session's first timeout",
    scenario: "longer-timeout",
    rule: "sessions",
    edits: [[PROCESSOR, "timeoutMs <= session.timeoutMs", "true"]],
  },
  {
    name: "late word of a shorter timeout brings a deadline forward",
    scenario: "late-touch",
    rule: "sessions",
    edits: [["core/sessions/tracker.js", "Math.max(session.deadlineMs, ", "Math.max(0, "]],
  },
  {
    name: "an election gives every session a whole new timeout",
    scenario: "pausing-leaders",
    rule: "elections renew no session",
    edits: [["core/sessions/member-deadlines.js", "this.table?.epoch !== epoch", "true"]],
  },
  {
    name: "a new leader does not wait for the server that a client was connected to",
    scenario: "heard-by-dead-leader",
    rule: "sessions",
    edits: [[LEADER_DEADLINES, "new Set(servers)", "new Set()"]],
  },
  {
    name: "a new leader overlooks a resume that came after its table",
    scenario: "resumed-after-table",
    rule: "sessions",
    edits: [["core/sessions/member-deadlines.js", "!this.resumed.has(sessionId)", "true"]],
  },
  {
    name: "a new leader ignores whom a follower has heard since the table",
    scenario: "handover-deadlines",
    rule: "sessions",
    edits: [[LEADER_DEADLINES, "Math.max(carried.deadlineMs, nowMs + entry.remainingMs)", "carried.deadlineMs"]],
  },
  {
    name: "a close counts after its client has moved on",
    scenario: "close-after-move",
    rule: "FIFO order",
    edits: [[PROCESSOR, "cxid !== 0 && !isFromZooKeeper", "false"]],
  },
  {
    name: "a session loses ephemerals before it is marked as ending",
    scenario: "many-ephemerals",
    rule: "sessions",
    edits: [
      [PROCESSOR, "Op.createSession, new Writer().int(ENDING_TIMEOUT_MS)", "Op.createSession, new Writer().int(2000)"],
    ],
  },
  {
    name: "a member keeps its own key to the passwords",
    rule: "peers understand each other",
    edits: [["core/zab/learner/learner.js", "context.passwords.adopt(channel.data, ", "void ("]],
  },
];
