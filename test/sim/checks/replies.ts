import { hex, type SessionId } from "../../../src/base/zxid.ts";
import { Code, codeName, Op, opName } from "../../../src/protocol/codes.ts";
import { type Reader, Writer } from "../../../src/protocol/jute.ts";
import type { Request } from "../../../src/protocol/requests.ts";
import { check } from "../timeline.ts";
import type { Caller } from "./access.ts";
import { usersOf } from "./grants.ts";
import { type Entry, type Proposals, ruleOfCodes } from "./proposals.ts";
import { inModelOrder, read } from "./reads.ts";
import type { SentWrite } from "./sent-writes.ts";

/** A request, and in time its answer. */
export interface Call {
  readonly xid: number;
  readonly request: Request;
  readonly caller: Caller;
  /** 0 on a read-only server. */
  readonly sessionId: SessionId;
  readonly write: SentWrite | undefined;
  /** The last txn that any server had delivered when it was sent. */
  readonly sentAfter: Entry;
  /** The last change of grants that was in force when it was sent. */
  readonly grantsInForce: Entry | undefined;
  /** The writes with lower tags were sent before it. */
  readonly sentBeforeTag: number;
  /** Judges and records the answer as a sign of the session's life. */
  readonly noteAnswer: (() => void) | undefined;
  answer?: { readonly code: number; readonly entry: Entry };
}

export interface Reply {
  /** That of the reply's zxid. */
  readonly entry: Entry;
  readonly code: number;
  readonly body: Reader;
}

/** For a client of a server with a quorum, which has seen all up to `seen`. */
export function checkReply(who: string, proposals: Proposals, seen: Entry, call: Call, reply: Reply): void {
  const { request, write, sentAfter } = call;
  const { entry } = reply;
  const what = (): string => `${who} has the answer to ${opName(request.op)} (xid ${call.xid}) at ${hex(entry.zxid)}`;
  check(proposals.isCommitted(entry), "reads of committed state", () => `${what()}, which is not committed`);
  check(entry.index >= seen.index, "no going back in time", () => `${what()}, having seen ${hex(seen.zxid)}`);
  checkSessionOrder(proposals, call, entry, what);
  if (request.op === Op.sync) {
    check(entry.index >= sentAfter.index, "sync", () => `${what()}, though ${hex(sentAfter.zxid)} came before it`);
  }
  if (!write) {
    checkRead(who, call, reply);
    return;
  }
  check(entry.write === write, "own reply", () => `${what()}, which is not the txn of its write #${write.tag}`);
  const isNew = entry.index > Math.max(sentAfter.index, seen.index);
  check(isNew, "linearizable writes", () => `${what()}, which was committed before the write was sent`);
  if (request.op !== Op.reconfig) checkResult(who, request, reply, entry.step.replyCode, entry.step.reply);
}

/** An answer shows each earlier write of its session that ever takes effect, on whichever connection it was sent. */
function checkSessionOrder(proposals: Proposals, call: Call, entry: Entry, what: () => string): void {
  const session = proposals.sessions.get(call.sessionId);
  if (!session) return;
  session.answeredBelowTag = call.sentBeforeTag;
  const { lastWritten } = session;
  if (!lastWritten?.write || lastWritten.write.tag >= call.sentBeforeTag) return;
  check(entry.index >= lastWritten.index, "FIFO order", () => `${what()}, before its write ${hex(lastWritten.zxid)}`);
}

export function checkRead(who: string, { request, caller, sessionId, grantsInForce }: Call, reply: Reply): void {
  if (grantsInForce && request.op !== Op.ping && usersOf(reply.entry.step.nodes, caller)) {
    check(reply.entry.index >= grantsInForce.index, "grants", () => {
      return `${who} reads at ${hex(reply.entry.zxid)}, though the grants of ${hex(grantsInForce.zxid)} were in force`;
    });
  }
  // These answer from the session's watches, so WatchChecks judges them.
  if (request.op === Op.checkWatches || request.op === Op.removeWatches) return;
  const expected = new Writer();
  checkResult(who, request, reply, read(request, reply.entry.step, caller, sessionId, expected), expected);
}

function checkResult(who: string, request: Request, { entry, code, body }: Reply, due: number, dueBody: Writer): void {
  const actual = code === Code.Ok ? inModelOrder(request.op, body) : body.copyOfRest();
  check(code === due && actual.equals(dueBody.written()), ruleOfCodes(code, due), () => {
    const difference = code === due ? "another result" : `${codeName(code)}, not ${codeName(due)}`;
    return `${who} got ${difference} for ${opName(request.op)} ${"path" in request ? request.path : ""} at ${hex(entry.zxid)}`;
  });
}
