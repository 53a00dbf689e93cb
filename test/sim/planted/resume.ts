import { RESUMER_SEEDS } from "../resumers.ts";
import type { PlantedFault } from "./fault.ts";

const OUTCOMES = "core/frontend/write-outcomes.js";
const DOUBTS = "client/writes-in-doubt.js";

const FAULTS: readonly PlantedFault[] = [
  {
    name: "a server whose history is too short says that no write happened",
    rule: "no maybe",
    edits: [[OUTCOMES, "isComplete: false", "isComplete: true"]],
  },
  {
    name: "a client is given the results of another process's writes",
    rule: "no maybe",
    edits: [[OUTCOMES, "if (result.cxid === ~serverId)", "if (false)"]],
  },
  {
    name: "a read that is repeated after a later write shows what came after that",
    rule: "no maybe",
    edits: [["client/overtaken.js", "&& isUnchanged(reply, zxid)", ""]],
  },
  {
    name: "new calls overtake the writes in doubt",
    rule: "no maybe",
    edits: [["client/session.js", "this.doubts ? undefined : this.link", "this.link"]],
  },
  {
    name: "a client never asks what became of its writes",
    rule: "no maybe",
    edits: [["client/session.js", "if (this.doubts && link.grant)", "if (false)"]],
  },
  {
    name: "a client is let back in before its resume is logged, with no way to ask about its writes",
    scenario: "resume-meets-handover",
    rule: "no maybe",
    edits: [
      [
        "core/frontend/admission.js",
        "!session.isResumeLogged && session.isGranted",
        "((session.isGranted &&= session.isResumeLogged), false)",
      ],
    ],
  },
  {
    name: "a replay hides that its history is too short",
    rule: "no missed event",
    edits: [[OUTCOMES, "later(request.afterZxid, journal.events.afterZxid)", "request.afterZxid"]],
  },
  {
    name: "a replay ignores ACLs",
    rule: "no missed event",
    edits: [[OUTCOMES, "record.remaining > 0 ?", "false ?"]],
  },
  {
    name: "a watch hears again the first events of a txn that was cut short",
    rule: "no missed event",
    edits: [["client/watch-place.js", "let toSkip = this.count;", "let toSkip = 0;"]],
  },
  {
    name: "a watch hears new events before those that it missed",
    rule: "no missed event",
    edits: [["client/watch-table.js", "else if (this.behind.has(subscriber))", "else if (false)"]],
  },
  {
    name: "a watch that is sent again starts behind the writes that were called after it",
    rule: "no missed event",
    edits: [[DOUBTS, "call.onOvertaken?.(turnZxid);", ";"]],
  },
  {
    name: "a lease outlasts its session",
    rule: "mutual exclusion",
    edits: [
      ["client/recipes/lease.js", "const LEASE_SHARE = 1 / 2;", "const LEASE_SHARE = 20;"],
      ["client/session.js", "heardAtMs + this.timeoutMs -", "heardAtMs + 20 * this.timeoutMs -"],
    ],
  },
  {
    name: "a semaphore lets in one too many",
    rule: "mutual exclusion",
    edits: [["client/recipes/semaphore.js", "names.length > limit &&", "names.length > limit + 1 &&"]],
  },
];

export const RESUME_FAULTS = FAULTS.map((fault) => ({ ...fault, step: RESUMER_SEEDS }));
