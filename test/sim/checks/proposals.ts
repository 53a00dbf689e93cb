import { hex, type SessionId, type Zxid } from "../../../src/base/zxid.ts";
import { Code, CreateMode, codeName, Op, opName, Permission } from "../../../src/protocol/codes.ts";
import { Reader } from "../../../src/protocol/jute.ts";
import type { MultiPart, Request } from "../../../src/protocol/requests.ts";
import { decodeTxn, type Txn, type TxnBody } from "../../../src/protocol/txns.ts";
import type { Write } from "../../../src/protocol/write.ts";
import type { Setup } from "../setup.ts";
import { check, type Timeline } from "../timeline.ts";
import { allows, type Caller } from "./access.ts";
import { GRANTS_PATH, usersOf } from "./grants.ts";
import { EMPTY_STATE, Step } from "./model.ts";
import { type SentWrite, SentWrites } from "./sent-writes.ts";

/** What the clients know of one session. */
export interface SessionRecord {
  /** What its client was last told, and the most that it has asked for. */
  timeoutMs: number;
  longestTimeoutMs: number;
  hasSentClose?: true;
  handshakes: number;
  /** As whom its client has asked for something, each with the index of the last txn that it had seen before. */
  readonly callers: Map<Caller, number>;
  /** By what the leader has heard from it, it must live until then. */
  safeUntilMs: number;
  lastCommittedTag: number;
  /** The txn of its latest write that took effect. */
  lastWritten?: Entry;
  /** A request has been answered that was sent after all writes with a lower tag. */
  answeredBelowTag: number;
}

/** A txn that some leader proposed, and the state that the model says it leads to. */
export interface Entry {
  readonly zxid: Zxid;
  readonly bytes: Buffer;
  readonly txn: Txn | undefined;
  readonly parent: Entry | undefined;
  /** Its place in any history that holds it. */
  readonly index: number;
  readonly step: Step;
  readonly session: SessionRecord | undefined;
  readonly write: SentWrite | undefined;
  readonly proposedAtMs: number;
  /** Until when the session had to live, as things stood when this was proposed. */
  readonly sessionSafeUntilMs: number;
  digest?: bigint;
}

/** Every proposal of the run, as a tree, and the one path through it that has been committed. */
export class Proposals {
  readonly committed: Entry[];
  readonly sessions = new Map<SessionId, SessionRecord>();
  readonly sent = new SentWrites();
  /** A write may be proposed by one leader after another, but only one of those txns may be committed. */
  readonly committedWrites = new Map<SentWrite, Entry>();
  /** The latest change of grants whose command has returned. */
  grantsInForce: Entry | undefined;
  private readonly entries = new Map<Zxid, Entry>();
  /** Those whose end has been proposed, and those whose end has been committed. */
  private readonly closedSessions = new Set<SessionId>();
  private readonly endedSessions = new Set<SessionId>();
  /** The last that each server has applied. */
  private readonly delivered = new Map<string, Entry>();
  private lastReceived: SentWrite | undefined;
  private isLeadersOwn = false;

  constructor(
    private readonly setup: Setup,
    private readonly timeline: Timeline,
  ) {
    const zxid = setup.startZxid;
    const step = new Step(EMPTY_STATE, { sessionId: 0n, zxid, timeMs: 0 });
    const bytes = Buffer.alloc(0);
    const nothing = { txn: undefined, parent: undefined, session: undefined, write: undefined };
    const start: Entry = { zxid, bytes, index: 0, step, proposedAtMs: 0, sessionSafeUntilMs: 0, ...nothing };
    this.committed = [start];
    this.entries.set(0n, start).set(zxid, start);
  }

  get last(): Entry {
    return this.committed.at(-1) as Entry;
  }

  isCommitted(entry: Entry): boolean {
    return this.committed[entry.index] === entry;
  }

  find(zxid: Zxid): Entry | undefined {
    return this.entries.get(zxid);
  }

  entryOf(zxid: Zxid, who: string): Entry {
    const entry = this.entries.get(zxid);
    check(entry, "integrity", () => `${who} has ${hex(zxid)}, which no leader proposed`);
    return entry;
  }

  /** A leader takes up this write, so its next proposal is the result. Undefined once it is done with it. */
  received(write: Write | undefined): void {
    this.lastReceived = write && this.sent.identify(write.body);
    this.isLeadersOwn = write?.cxid === 0;
  }

  propose(who: string, bytes: Buffer, afterZxid: Zxid, nowMs: number): Txn {
    const txn = decodeTxn(new Reader(bytes));
    const { zxid, sessionId } = txn;
    const earlier = this.entries.get(zxid);
    // A standalone server has no epochs, and after a crash gives the zxids that it lost to other txns.
    const isFresh = !earlier || (this.setup.isStandalone && !this.isCommitted(earlier));
    check(isFresh, "one leader per epoch", () => `${who} proposes ${hex(zxid)} a second time`);
    const parent = this.entryOf(afterZxid, who);
    const session = this.sessions.get(sessionId);
    const write = this.lastReceived;
    this.lastReceived = undefined;
    const step = new Step(parent.step, txn);
    const failure = failureOf(txn);
    const what = `${hex(zxid)} ${opName(txn.op)} ${"path" in txn ? txn.path : codeName(failure)}`;
    this.timeline.note(who, `proposes ${what} for ${hex(sessionId)}${write ? `, write #${write.tag}` : ""}`);
    this.run(who, step, txn, session, write);
    const rule = ruleOfCodes(step.failure, failure);
    check(step.failure === failure, rule, () => `${what} should end in ${codeName(step.failure)}`);
    if (rule !== "model") this.timeline.count("paths", `write refused with ${codeName(failure)}`);
    const times = { proposedAtMs: nowMs, sessionSafeUntilMs: session?.safeUntilMs ?? 0 };
    this.entries.set(zxid, { zxid, bytes, txn, parent, index: parent.index + 1, step, session, write, ...times });
    return txn;
  }

  /** A server shows this entry to clients, which commits it and all that led up to it. */
  deliver(who: string, entry: Entry): void {
    this.delivered.set(who, entry);
    const fresh: Entry[] = [];
    let known = entry;
    for (; known.parent && known.index > this.last.index; known = known.parent) fresh.push(known);
    check(this.isCommitted(known), "total order", () => {
      const rival = this.committed[known.index] as Entry;
      return `${who} delivers ${hex(known.zxid)} where ${hex(rival.zxid)} was delivered before`;
    });
    if (fresh.length > 0) this.timeline.note(who, `commits through ${hex(entry.zxid)}`);
    for (const next of fresh.reverse()) this.commit(next);
  }

  /** Whether the grants have left it out, at this committed txn or a later one. */
  wasStranger(caller: Caller, index: number): boolean {
    return this.committed.slice(index).some(({ step }) => usersOf(step.nodes, caller)?.length === 0);
  }

  private commit(entry: Entry): void {
    const { zxid, txn, session, write } = entry;
    check(zxid > this.last.zxid, "primary order", () => `${hex(zxid)} is committed after ${hex(this.last.zxid)}`);
    this.committed.push(entry);
    this.timeline.count("work", "txns committed");
    const wasOpen = txn !== undefined && entry.parent?.step.sessions.has(txn.sessionId) === true;
    const ends = txn?.op === Op.closeSession || marksEnding(txn);
    if (txn?.op === Op.createSession) {
      check(!this.endedSessions.has(txn.sessionId), "sessions", () => `${hex(zxid)} brings back a session that ended`);
    }
    if (txn && ends) this.endedSessions.add(txn.sessionId);
    // The mark of an ending session does not say whether its client asked for it.
    if (txn && ends && wasOpen && session && !write && !(marksEnding(txn) && session.hasSentClose)) {
      const earlyMs = entry.sessionSafeUntilMs - entry.proposedAtMs;
      const mayEnd = earlyMs <= 0 || [...session.callers].some(([caller, index]) => this.wasStranger(caller, index));
      check(mayEnd, "sessions", () => `${hex(zxid)} expires ${hex(txn.sessionId)} ${earlyMs} ms too early`);
      this.timeline.count("paths", "session expiry");
    }
    if (!session || !write) return;
    const { committedWrites } = this;
    check(!committedWrites.has(write), "exactly once", () => `${hex(zxid)} repeats the write #${write.tag}`);
    committedWrites.set(write, entry);
    // Writes that were still on their way through the session's last server are refused, and change nothing.
    if (entry.step.failure === Code.SessionMoved || entry.step.failure === Code.SessionExpired) return;
    const outOfTurn = () => `${hex(zxid)} takes the write #${write.tag} out of turn`;
    check(!write.previous || committedWrites.has(write.previous), "FIFO order", outOfTurn);
    // A second close changes nothing. And ZooKeeper forgets a session at any answer to its close, even a refusal.
    if (write.request.op === Op.closeSession && (!wasOpen || this.setup.featuresVersions.includes(0))) return;
    check(write.tag > session.lastCommittedTag, "FIFO order", outOfTurn);
    session.lastCommittedTag = write.tag;
    check(write.tag >= session.answeredBelowTag, "FIFO order", () => {
      return `${hex(zxid)} takes the write #${write.tag} after a later request of its session was answered`;
    });
    session.lastWritten = entry;
  }

  /** The model runs the client's own request. Only what no client decides is taken from the txn. */
  private run(
    who: string,
    step: Step,
    txn: Txn,
    session: SessionRecord | undefined,
    write: SentWrite | undefined,
  ): void {
    const { sessionId, zxid } = txn;
    const failure = failureOf(txn);
    if (marksEnding(txn)) {
      step.endSession();
      this.closedSessions.add(sessionId);
    } else if (txn.op === Op.multi && this.isLeadersOwn) {
      const isDue = txn.parts.every((part) => part.op === Op.delete && step.deleteEphemeral(part.path));
      check(isDue, "sessions", () => `${hex(zxid)} deletes what is not an ephemeral of a session that is over`);
      this.timeline.count("paths", "ephemerals deleted in slices");
    } else if (txn.op === Op.createSession) {
      step.openSession();
    } else if (txn.op === Op.closeSession) {
      step.closeSession();
      this.closedSessions.add(sessionId);
    } else if (txn.op === Op.deleteContainer) {
      check(step.reap(txn.path), "model", () => `${hex(zxid)} reaps ${txn.path}, which is not due`);
      this.timeline.count("paths", "container or TTL node reaped");
    } else if (txn.op === Op.reconfig && sessionId === 0n) {
      step.refuse(Code.Ok);
      this.timeline.count("paths", "edited list takes effect");
    } else if (!write && (failure !== Code.Ok || txn.op === Op.error)) {
      // A txn that changes nothing needs no request: a server may make one up, as the reaper does when it fails.
      step.refuse(failure);
    } else if (!session) {
      // The shipped client, whose requests the checker does not see.
      step.write(requestLike(txn), { caller: { identities: [], skipsAcls: this.setup.skipAcl }, mayWrite: true });
    } else if (failure === Code.SessionMoved) {
      check(session.handshakes > 1, "model", () => `${hex(zxid)} says that a session has moved, and it has not`);
      this.timeline.count("paths", "write of a moved session");
      step.refuse(failure);
    } else {
      check(write, "integrity", () => `${hex(zxid)} answers no request`);
      // A leader knows nothing of local sessions, and forgets a closed one as soon as the close is applied.
      const isKnownClosed = failure === Code.SessionExpired && this.closedSessions.has(sessionId);
      const mayWrite = step.sessions.has(sessionId) || (this.setup.localSessions && !isKnownClosed);
      const { request, caller } = write;
      const applied = this.setup.enforceQuota ? this.delivered.get(who)?.step : undefined;
      if (request.op === Op.reconfig)
        step.refuse(usersOf(step.nodes, caller) ? Code.NoAuth : reconfigResult(failure, write));
      // The model knows nothing of the members, so a scenario judges this refusal.
      else if (failure === Code.Unimplemented && isFirstGrants(request)) step.refuse(failure);
      else step.write(request, { caller, mayWrite, applied });
    }
  }
}

/** The rule to name when a server's code is not the model's. */
export function ruleOfCodes(...codes: number[]): string {
  return codes.includes(Code.NoAuth) ? "ACLs" : codes.includes(Code.QuotaExceeded) ? "quotas" : "model";
}

/** The model knows nothing of memberships. It only judges the ACL, which is checked last and lets nobody write. */
function reconfigResult(failure: number, { caller }: SentWrite): number {
  if (failure !== Code.Ok && failure !== Code.NoAuth) return failure;
  return allows([], Permission.write, caller) ? Code.Ok : Code.NoAuth;
}

function isFirstGrants(request: Request): boolean {
  return request.op === Op.create && request.path === GRANTS_PATH;
}

function marksEnding(txn: Txn | undefined): boolean {
  return txn?.op === Op.createSession && txn.timeoutMs === 0;
}

function failureOf(txn: TxnBody): number {
  if (txn.op === Op.multi) return txn.parts.map(failureOf).find((code) => code !== Code.Ok) ?? Code.Ok;
  return txn.op === Op.error ? txn.code : Code.Ok;
}

function requestLike(txn: TxnBody): Request {
  if (txn.op === Op.multi) return { op: txn.op, parts: txn.parts.map(requestLike) as MultiPart[] };
  if ("ephemeral" in txn) return { ...txn, flags: txn.ephemeral ? CreateMode.ephemeral : CreateMode.persistent };
  return { ...txn, version: -1 } as Request;
}
