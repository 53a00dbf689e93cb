import { unreachable } from "../../base/assert.ts";
import { Queue } from "../../base/queue.ts";
import type { SessionId } from "../../base/zxid.ts";
import { Code, Op } from "../../protocol/codes.ts";
import { type Reader, Writer } from "../../protocol/jute.ts";
import { operationOf } from "../../protocol/operations.ts";
import { trackedCxid } from "../../protocol/resumption.ts";
import { txnCxid } from "../../protocol/txn-header.ts";
import { ownWrite } from "../../protocol/write.ts";
import type { ClientAuth } from "../auth/client-auth.ts";
import type { MemberDeadlines, OwnClient } from "../sessions/member-deadlines.ts";
import type { SessionPasswords } from "../sessions/passwords.ts";
import type { SessionTracker } from "../sessions/tracker.ts";
import type { LeaderRoute } from "../zab/context.ts";
import type { Audit } from "./audit.ts";
import type { Connection, RequestHandler } from "./connection.ts";
import type { ClientLimits } from "./limits.ts";
import { Replies } from "./replies.ts";
import { checkWrite, hasMisplacedPart, makesEphemeral, peekRequest } from "./request-checks.ts";
import { RequestQueue } from "./request-queue.ts";
import type { Throttle } from "./throttle.ts";
import { type GateParts, UserGate } from "./user-gate.ts";

/** What all of a server's sessions share. */
export interface SessionParts extends GateParts {
  readonly limits: ClientLimits;
  readonly throttle: Throttle;
  readonly localSessions: SessionTracker;
  readonly audit: Audit | undefined;
  readonly passwords: SessionPasswords;
  readonly deadlines: MemberDeadlines;
}

/**
 * A session on one connection. It answers reads from the tree, and forwards writes to the leader.
 *
 * A write passes through `takeWrite` and `forward`. It comes back as one txn, in the order sent, and passes through
 * `claim` and `answerWrite`. A leader may fail with writes under way. Once its successor's history is applied, those
 * that are still pending were not committed and never will be, so `resend` sends them again.
 */
export class Session implements RequestHandler {
  /** The handshake has been answered. */
  isOpen = false;
  /** The client has sent a request without waiting for that answer. */
  hasSentEarly = false;
  /** It is a local session, which only this server knows of. */
  isLocal = false;
  /** The client has since resumed the session at another server, so this connection must not outlive the leader. */
  hasMoved = false;
  /** The client is granted Zabra's extension: any server can tell it what became of this connection's writes. */
  isGranted = false;
  /** The record of its resume at this server has been applied. */
  isResumeLogged = false;
  /** The session's createSession is on its way to the leader, ahead of any pending write. */
  isCreating = false;
  readonly replies: Replies;
  readonly gate: UserGate;
  private readonly queue: RequestQueue;
  /** One for each write that has been forwarded and has not come back. */
  private readonly pendingCxids = new Queue<number>();
  /** The last write that was forwarded is a closeSession. */
  private isClosing = false;
  private readonly ownClient: OwnClient;
  private runStartMs = 0;
  private isVouchedFor = false;
  private runReplies = 0;

  constructor(
    readonly sessionId: SessionId,
    readonly timeoutMs: number,
    readonly connection: Connection,
    readonly auth: ClientAuth,
    private readonly parts: SessionParts,
    private readonly onDetached: (session: Session) => void,
  ) {
    this.gate = new UserGate(this, parts);
    this.replies = new Replies(sessionId, connection, auth, parts, this.gate.mayAddWatch);
    this.queue = new RequestQueue(connection, this.replies, parts.throttle, parts.limits);
    this.ownClient = parts.deadlines.connected(sessionId, Math.max(timeoutMs, this.loggedTimeoutMs));
  }

  get outstanding(): number {
    return this.queue.backlog.count;
  }

  get pendingWrites(): number {
    return this.pendingCxids.length;
  }

  get waitingBytes(): number {
    return this.queue.waitingReadBytes;
  }

  get isHeldUp(): boolean {
    return this.queue.isHeldUp;
  }

  beginRun(nowMs: number): void {
    const { route } = this.parts;
    this.runStartMs = nowMs;
    this.gate.openFor = undefined;
    this.isVouchedFor = route.vouchesFor(this.timeoutMs, nowMs);
    if (!this.queue.isHeldUp) return;
    if (this.isVouchedFor && !route.isHeld) this.queue.answerWaiting(false);
    else route.wait(this.connection);
  }

  touch(): void {
    this.parts.deadlines.heard(this.ownClient, this.timeoutMs);
    // Its client may yet be turned away, again and again.
    if (!this.isOpen) return;
    (this.isLocal ? this.parts.localSessions : this.parts.route.leader)?.touch(this.sessionId, this.timeoutMs);
  }

  endRun(): void {
    this.touch();
    if (this.runReplies > 0) this.replies.recordLatency(this.runStartMs, this.runReplies, false);
    this.runReplies = 0;
  }

  take(frame: Reader): boolean {
    const { route } = this.parts;
    if (!this.isOpen) this.hasSentEarly = true;
    if (!this.isOpen || this.isClosing || route.isDraining) return false;
    if (route.isHeld) return route.wait(this.connection);
    const xid = frame.int();
    const op = frame.int();
    const { grants } = this.parts.state.tree;
    if (!grants || grants === this.gate.openFor) return this.takeRequest(xid, op, frame);
    const isTaken = this.gate.passes(grants, xid, op, this.runStartMs) && this.takeRequest(xid, op, frame);
    if (isTaken) this.gate.taken();
    return isTaken;
  }

  private takeRequest(xid: number, op: number, frame: Reader): boolean {
    const { route } = this.parts;
    let kind = operationOf(op)?.kind;
    const isFirst = this.outstanding === 0;
    if (kind === "resumption") {
      if (!isFirst) return false;
      if (!route.mayScan()) return route.wait(this.connection);
      kind = this.isGranted ? "read" : undefined;
    }
    if (!this.auth.isAdmitted && kind !== "auth") {
      this.auth.logNotAdmitted();
      this.replies.dismiss(xid, Code.SessionClosedRequireAuth, 0n);
      return true;
    }
    switch (kind) {
      case "read":
        if (!isFirst) return this.queue.addRead(this.runStartMs, xid, op, frame);
        if (!this.isVouchedFor) return route.wait(this.connection);
        // Restoring watches may search the journal too.
        if ((op === Op.setWatches || op === Op.setWatches2) && !route.mayScan()) return route.wait(this.connection);
        if (!this.replies.mayRead(op, frame)) return false;
        this.replies.read(xid, op, frame);
        this.runReplies++;
        return true;
      case "write":
        return this.takeWrite(xid, op, frame);
      case "sync":
        return this.takeSync(xid, frame);
      case "auth":
        // Earlier requests are judged by the identities that they were sent with.
        if (isFirst) this.takeAuth(xid, op, frame);
        return isFirst;
      case undefined:
        if (isFirst) this.replies.dismiss(xid, Code.Unimplemented, -1n);
        return isFirst;
      default:
        return unreachable(kind);
    }
  }

  /** Whether the txn is the result of this connection's oldest write. If so, all before that write is answered now. */
  claim(txn: Reader): boolean {
    if (this.pendingCxids.peek() !== txnCxid(txn)) return false;
    this.pendingCxids.shift();
    this.queue.answerWaiting(true);
    return !this.connection.isClosed;
  }

  /** Replies to the write whose txn was claimed and applied. The reply waits in `connection.out` until its `flush`. */
  answerWrite(txn: Reader, code: number, body: Writer): void {
    const { sessionId, auth, connection, queue } = this;
    if (connection.isClosed) return;
    this.parts.audit?.record(
      {
        sessionId,
        identities: auth.identities,
        remote: connection.stream.remote,
        name: this.parts.state.tree.grants?.nameOf(auth.identities),
      },
      txn,
      peekRequest(queue.backlog.op, queue.backlog.peekBody()),
      code,
    );
    if (code === Code.SessionMoved) {
      connection.close();
      return;
    }
    const { op, xid } = queue.backlog;
    this.replies.write(xid, op, code, body);
    queue.wasAnswered(op);
  }

  makeGlobal(leader: LeaderRoute): void {
    const remainingMs = this.parts.localSessions.remove(this.sessionId);
    this.isLocal = false;
    this.forwardCreation(leader);
    // An earlier connection may have been granted a longer timeout than this one.
    if (remainingMs > this.timeoutMs) leader.touch(this.sessionId, remainingMs);
  }

  /** The mark that the session is ending has been applied. A client that asked for that waits for its answer. */
  ending(): void {
    if (this.isOpen && !this.isClosing) this.connection.close();
  }

  /** The record of a resume of the session has been applied. */
  resumed(isHere: boolean): void {
    this.hasMoved = !isHere;
    this.isResumeLogged ||= isHere;
  }

  /** Sends the pending writes and syncs to a new leader. Returns how many writes it sent. */
  resend(leader: LeaderRoute): number {
    // An older Zabra, as leader, did not log that it granted a longer timeout.
    if (this.outstanding > 0 || this.timeoutMs > this.loggedTimeoutMs) this.touch();
    const { queue, pendingCxids } = this;
    for (const { op } of queue.backlog) {
      if (op !== Op.reconfig) continue;
      // A leader saves a new membership before it logs the txn, so a reconfig may have taken effect with no txn.
      this.connection.close();
      return 0;
    }
    if (this.isCreating) this.forwardCreation(leader);
    queue.forgetConfirmations();
    for (const { op, body } of queue.backlog) {
      if (op === Op.sync) leader.sync(this.sessionId, queue.confirmSync);
      else if (operationOf(op)?.kind === "write") this.forward(leader, pendingCxids.shift() as number, op, body);
    }
    return pendingCxids.length;
  }

  detach(): void {
    this.onDetached(this);
    this.parts.deadlines.disconnected(this.sessionId, this.parts.state.tree.sessions.has(this.sessionId));
    this.parts.route.forget(this.connection);
    this.parts.listings.forget(this.connection);
    this.parts.watches.removeAll(this.replies);
    this.gate.leave();
    this.queue.clear();
  }

  private get loggedTimeoutMs(): number {
    return this.parts.state.tree.sessions.get(this.sessionId) ?? this.timeoutMs;
  }

  private takeWrite(xid: number, op: number, body: Reader): boolean {
    const { sessionId, queue, runStartMs } = this;
    const { route, config, localSessions, audit, events } = this.parts;
    if (this.isLocal && op === Op.closeSession) {
      if (this.outstanding > 0) return false;
      localSessions.remove(sessionId);
      this.replies.dismiss(xid, Code.Ok);
      return true;
    }
    if (!queue.hasRoomFor("write")) return false;
    if (op !== Op.multi) checkWrite(op, body);
    else if (hasMisplacedPart(op, body)) return queue.addRefusal(runStartMs, xid, Code.MarshallingError);
    if (!route.leader) return queue.addRefusal(runStartMs, xid, Code.NotReadOnly);
    if (this.isLocal && makesEphemeral(peekRequest(op, body))) {
      if (!config.localSessionsUpgradingEnabled) return queue.addRefusal(runStartMs, xid, Code.EphemeralOnLocalSession);
      this.makeGlobal(route.leader);
    }
    // A member of an ensemble keeps the body, in case it must send the write to a new leader.
    queue.addForwarded(runStartMs, xid, op, body, config.membership !== undefined || audit !== undefined);
    events.received?.(sessionId, op, body);
    // A logged resume has settled all writes of earlier connections, so the client's own xid is safe to use.
    const cxid = this.isGranted && op !== Op.closeSession ? trackedCxid(config.serverId, xid) : route.nextCxid();
    this.forward(route.leader, cxid, op, body);
    return true;
  }

  private forward(leader: LeaderRoute, cxid: number, op: number, body: Reader): void {
    this.pendingCxids.push(cxid);
    this.isClosing = op === Op.closeSession;
    leader.submit({ sessionId: this.sessionId, cxid, op, body, identities: this.auth.identities });
  }

  private forwardCreation(leader: LeaderRoute): void {
    this.isCreating = true;
    leader.submit(ownWrite(this.sessionId, Op.createSession, new Writer().int(this.timeoutMs)));
  }

  private takeSync(xid: number, body: Reader): boolean {
    const { queue, runStartMs } = this;
    const { leader } = this.parts.route;
    if (!queue.hasRoomFor("sync")) return false;
    peekRequest(Op.sync, body);
    if (!leader) return queue.addRefusal(runStartMs, xid, Code.NotReadOnly);
    queue.addForwarded(runStartMs, xid, Op.sync, body, true);
    leader.sync(this.sessionId, queue.confirmSync);
    return true;
  }

  /** Answers addAuth or a step of SASL, and closes the connection of a client that is refused. */
  private takeAuth(xid: number, op: number, body: Reader): void {
    const { auth, replies } = this;
    const { out } = this.connection;
    const request = peekRequest(op, body);
    const start = replies.begin(xid, 0n);
    this.gate.openFor = undefined;
    if (request?.op === Op.sasl) {
      const { code, token, close } = auth.saslStep(request.token, this.parts.state.tree.grants);
      out.buffer(token);
      replies.end(start, code);
      if (!close) return void this.parts.events.identified?.(this.sessionId);
    } else if (request?.op === Op.auth) {
      const isAccepted = auth.add(request.scheme, request.credential);
      replies.end(start, isAccepted ? Code.Ok : Code.AuthFailed);
      if (isAccepted) return void this.parts.events.identified?.(this.sessionId);
      // A client that named another ensemble hears nothing, so that it tries another server.
      if (auth.isForAnotherEnsemble(request.scheme)) out.length = start;
    }
    this.parts.stats.counters.authFailed++;
    this.connection.close();
  }
}
