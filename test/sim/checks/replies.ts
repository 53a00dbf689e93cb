import { hex } from "../../../src/base/zxid.ts";
import { Code, codeName, Op, opName } from "../../../src/protocol/codes.ts";
import { type Reader, Writer } from "../../../src/protocol/jute.ts";
import { readString, writeString } from "../../../src/protocol/records.ts";
import type { Request } from "../../../src/protocol/requests.ts";
import { check } from "../timeline.ts";
import { type State, writeStat } from "./model.ts";
import type { Entry, Proposals } from "./proposals.ts";
import type { SentWrite } from "./sent-writes.ts";

/** A request, and in time its answer. */
export interface Call {
  readonly xid: number;
  readonly request: Request;
  readonly write: SentWrite | undefined;
  /** The last txn that any server had delivered when it was sent. */
  readonly sentAfter: Entry;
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
  if (request.op === Op.sync) {
    check(entry.index >= sentAfter.index, "sync", () => `${what()}, though ${hex(sentAfter.zxid)} came before it`);
  }
  if (!write) {
    checkRead(who, request, reply);
    return;
  }
  check(entry.write === write, "own reply", () => `${what()}, which is not the txn of its write #${write.tag}`);
  const isNew = entry.index > Math.max(sentAfter.index, seen.index);
  check(isNew, "linearizable writes", () => `${what()}, which was committed before the write was sent`);
  if (request.op !== Op.reconfig) checkResult(who, request, reply, entry.step.replyCode, entry.step.reply);
}

export function checkRead(who: string, request: Request, reply: Reply): void {
  const expected = new Writer();
  checkResult(who, request, reply, read(request, reply.entry.step, expected), expected);
}

function checkResult(who: string, request: Request, { entry, code, body }: Reply, due: number, dueBody: Writer): void {
  const actual = new Writer();
  const listsChildren = request.op === Op.getChildren || request.op === Op.getChildren2;
  if (listsChildren && code === Code.Ok) actual.vector(body.vector(readString).sort(), writeString);
  check(code === due && actual.rest(body).written().equals(dueBody.written()), "model", () => {
    const difference = code === due ? "another result" : `${codeName(code)}, not ${codeName(due)}`;
    return `${who} got ${difference} for ${opName(request.op)} ${"path" in request ? request.path : ""} at ${hex(entry.zxid)}`;
  });
}

function read(request: Request, { nodes }: State, out: Writer): number {
  if (request.op === Op.sync) out.string(request.path);
  if (request.op === Op.addWatch) out.int(Code.Ok);
  if (!("watch" in request)) return Code.Ok;
  const node = nodes.get(request.path);
  if (!node) return Code.NoNode;
  if (request.op === Op.getData) out.buffer(node.data);
  else if (request.op !== Op.exists) out.vector(node.children, writeString);
  if (request.op !== Op.getChildren) writeStat(out, node);
  return Code.Ok;
}
