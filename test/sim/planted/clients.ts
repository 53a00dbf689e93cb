/** Mistakes in how a server treats its clients and their sessions. */

import type { PlantedFault } from "./fault.ts";

export const CLIENT_FAULTS: readonly PlantedFault[] = [
  {
    name: "a session resumes without a sync",
    rule: "FIFO order",
    edits: [["core/frontend/admission.js", "leader?.sync(sessionId, ", "((done) => done())("]],
  },
  {
    name: "a reply is matched by the client's xid alone, and a local session resumes at once",
    rule: "own reply",
    edits: [
      ["core/frontend/session.js", "route.nextCxid()", "xid"],
      ["core/frontend/admission.js", "answer(true);", "this.open(session);"],
    ],
  },
  {
    name: "a member that is cut off goes on answering pings",
    scenario: "ping-while-cut-off",
    rule: "ping bound",
    edits: [["core/frontend/route.js", "return ageMs < timeoutMs / 3;", "return true;"]],
  },
  {
    name: "a client that does not read is never dropped",
    scenario: "reader-over-budget",
    rule: "bounded memory",
    edits: [["core/frontend/connections.js", "while (this.heldBytes > budgetBytes)", "while (false)"]],
  },
  {
    name: "pings do not keep a session alive",
    rule: "sessions",
    edits: [["core/frontend/connection.js", "session.endRun();", "if (this.traffic.lastOp !== 11) session.endRun();"]],
  },
  {
    name: "a session gets three times its timeout",
    rule: "sessions end",
    edits: [["core/sessions/tracker.js", "(timeoutMs ?? session.timeoutMs)", "3 * session.timeoutMs"]],
  },
  {
    name: "writes are not held to ACLs",
    rule: "ACLs",
    edits: [["core/state/prepare/node-writes.js", "this.config.skipAcl", "true"]],
  },
  {
    name: "reads are not held to ACLs",
    rule: "ACLs",
    edits: [["core/frontend/reads.js", "isOpen = this.config.skipAcl ||", "isOpen = true ||"]],
  },
  {
    name: "a watch tells of a node that its client may not read",
    rule: "watch order",
    edits: [["core/state/watches/watches.js", "this.config.skipAcl ||", "true ||"]],
  },
  {
    name: "a watch that is set again tells of a node that its client may not read",
    rule: "watch order",
    edits: [["core/frontend/reads-watches.js", "mayRead(path, store.acl(node).entries)", "true"]],
  },
  {
    name: "a hard quota is only logged",
    rule: "quotas",
    edits: [["core/state/prepare/quota-check.js", "return !isRefused;", "return true;"]],
  },
];
