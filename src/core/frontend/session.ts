import { assert, unreachable } from "../../base/assert.ts";
import type { Address } from "../../base/ports.ts";
import { Queue } from "../../base/queue.ts";
import type { SessionId, Zxid } from "../../base/zxid.ts";
import { Code, Op } from "../../protocol/codes.ts";
import { Reader, Writer } from "../../protocol/jute.ts";
import type { Identity } from "../../protocol/records.ts";
import { txnCxid, txnOp } from "../../protocol/txn-header.ts";
import type { ClientAuth } from "../auth/client-auth.ts";
import type { Watcher } from "../state/watches/watches.ts";
import type { LeaderRoute } from "../zab/context.ts";
import { Backlog } from "./backlog.ts";
import type { Clients } from "./clients.ts";
import type { Connection } from "./connection.ts";
import { beginReply, endReply } from "./replies.ts";
import { checkWrite, kindOf, makesEphemeral, peekRequest } from "./request-kinds.ts";

/** Once a write is committed, the reads before it must be answered at once, whether or not the client is reading. */
const MAX_READS_BEFORE_A_WRITE = 128;

/** Of one connection, behind its own writes. */
const MAX_WAITING_READS = 4096;
const MAX_WAITING_READ_BYTES = 1024 * 1024;

/** In the backlog, in place of the opcode of a request that is already refused. Its body is the code. */
const REFUSED = Op.error;

/** A session's time on one connection. Its requests are answered in the order sent; writes overlap on their way. */
export class Session implements Watcher {
  /** The handshake has been answered. */
  isOpen = false;
  /** Only this server knows of it. */
  isLocal = false;
  /** The latest request that was answered, for `cons`. */
  lastOp: number = Op.createSession;
  lastXid = -1;
  lastZxid: Zxid = -1n;
  lastReplyMs = 0;
  /** Answers wait for the client to read. */
  isHeldUp = false;
  private readonly backlog = new Backlog();
  private readonly forwardedXids = new Queue<number>();
  private readonly missed: [type: number, path: string][] = [];
  private waitingReads = 0;
  private waitingReadBytes = 0;
  /** Confirmed syncs, less those answered. A later write's commit answers one early, and makes this negative. */
  private confirmedSyncs = 0;
  private isClosing = false;
  private runStartMs = 0;
  private runReplies = 0;

  constructor(
    readonly sessionId: SessionId,
    readonly timeoutMs: number,
    readonly connection: Connection,
    private readonly auth: ClientAuth,
    private readonly clients: Clients,
    /** Undefined in read-only mode. */
    private readonly route: LeaderRoute | undefined,
  ) {}

  get identities(): readonly Identity[] {
    return this.auth.identities;
  }

  get remote(): Address {
    return this.connection.stream.remote;
  }

  get outstanding(): number {
    return this.backlog.count;
  }

  /** A run is the requests that came together. They share one look at the clock. */
  beginRun(nowMs: number): void {
    this.runStartMs = nowMs;
    if (this.isHeldUp) this.answerWaiting(false);
  }

  endRun(): void {
    const { clients } = this;
    if (this.isLocal) clients.admission.touchLocal(this);
    else this.route?.touch(this.sessionId, this.timeoutMs);
    if (this.runReplies > 0) this.recordLatency(this.runStartMs, this.runReplies, false);
    this.runReplies = 0;
  }

  /** False if the request must wait. The connection offers it again once something has changed. */
  take(frame: Reader): boolean {
    if (!this.isOpen || this.isClosing || this.clients.isDraining) return false;
    const xid = frame.int();
    const op = frame.int();
    const kind = kindOf(op);
    if (!this.auth.isAdmitted && kind !== "auth") {
      this.auth.logNotAdmitted();
      this.dismiss(xid, 0n, Code.SessionClosedRequireAuth);
      return true;
    }
    switch (kind) {
      case "read":
        if (this.backlog.count > 0) return this.hold(xid, op, frame);
        this.answerRead(xid, op, frame);
        this.runReplies++;
        return true;
      case "write":
        return this.takeWrite(xid, op, frame);
      case "sync":
        return this.takeSync(xid, frame);
      case "auth":
        // Earlier requests are judged by the identities that they were sent with.
        if (this.backlog.count === 0) this.authenticate(xid, op, frame);
        return this.backlog.count === 0;
      case "unknown":
        if (this.backlog.count === 0) this.dismiss(xid, -1n, Code.Unimplemented);
        return this.backlog.count === 0;
      default:
        return unreachable(kind);
    }
  }

  /** Whether the txn is the result of this connection's oldest write. If so, all before that write is answered now. */
  claim(txn: Reader): boolean {
    if (this.forwardedXids.peek() !== txnCxid(txn)) return false;
    const op = txnOp(txn);
    if (op === Op.createSession || (op === Op.closeSession && !this.isClosing)) return false;
    this.answerWaiting(true);
    return !this.connection.isClosed;
  }

  /** For a txn that was claimed and has now been applied. */
  answerWrite(txn: Reader, code: number, body: Writer): void {
    const { backlog, clients, connection } = this;
    if (connection.isClosed) return;
    const { op, xid } = backlog;
    clients.audit?.record(this, txn, peekRequest(op, backlog.peekBody()), code);
    if (code === Code.SessionMoved) {
      connection.close();
      return;
    }
    const { out } = connection;
    const start = beginReply(out, xid, clients.tree.lastZxid);
    endReply(out.copy(body, 0, body.length), start, code);
    this.replied(op, xid);
    this.forwardedXids.shift();
    this.retire(true);
    if (op === Op.closeSession) connection.close();
    else this.answerWaiting(false);
  }

  notify(frame: Reader): void {
    const { connection } = this;
    connection.out.rest(frame);
    this.sent();
    connection.checkUnsent();
  }

  /** The connection has closed. */
  detach(): void {
    const { backlog, clients } = this;
    clients.admission.detach(this);
    clients.watches.removeAll(this);
    for (; backlog.count > 0; backlog.shift())
      if (backlog.weightBytes > 0) clients.throttle.release(backlog.weightBytes);
  }

  private hold(xid: number, op: number, body: Reader): boolean {
    if (this.waitingReads >= MAX_WAITING_READS || this.waitingReadBytes >= MAX_WAITING_READ_BYTES) return false;
    this.waitingReads++;
    this.waitingReadBytes += body.remaining;
    this.backlog.push(this.runStartMs, xid, op, 0, body);
    return true;
  }

  private holdRefusal(xid: number, code: number): boolean {
    const isHeld = this.hold(xid, REFUSED, new Reader(new Writer().int(code).written()));
    this.answerWaiting(false);
    return isHeld;
  }

  private takeWrite(xid: number, op: number, body: Reader): boolean {
    const { clients, route, sessionId } = this;
    if (this.isLocal && op === Op.closeSession) {
      if (this.backlog.count > 0) return false;
      clients.admission.endLocal(sessionId);
      this.dismiss(xid, clients.tree.lastZxid, Code.Ok);
      return true;
    }
    if (this.waitingReads > MAX_READS_BEFORE_A_WRITE || !clients.throttle.hasRoom(this.connection)) return false;
    checkWrite(op, body);
    if (!route) return this.holdRefusal(xid, Code.NotReadOnly);
    if (this.isLocal && makesEphemeral(peekRequest(op, body))) {
      if (!clients.config.localSessionsUpgradingEnabled) return this.holdRefusal(xid, Code.EphemeralOnLocalSession);
      clients.admission.makeGlobal(this, route);
    }
    this.awaitLeader(xid, op, body, clients.audit !== undefined);
    this.forwardedXids.push(xid);
    this.isClosing = op === Op.closeSession;
    clients.tracer.received(sessionId, op);
    route.submit({ sessionId, cxid: xid, op, body, identities: this.auth.identities });
    return true;
  }

  private takeSync(xid: number, body: Reader): boolean {
    if (!this.clients.throttle.hasRoom(this.connection)) return false;
    peekRequest(Op.sync, body);
    if (!this.route) return this.holdRefusal(xid, Code.NotReadOnly);
    this.awaitLeader(xid, Op.sync, body, true);
    this.route.sync(this.sessionId, () => {
      this.confirmedSyncs++;
      this.answerWaiting(false);
    });
    return true;
  }

  private awaitLeader(xid: number, op: number, body: Reader, keepsBody: boolean): void {
    this.clients.throttle.acquire(body.remaining + 8);
    this.backlog.push(this.runStartMs, xid, op, body.remaining + 8, keepsBody ? body : undefined);
  }

  /** Answers from the head of the backlog, up to its first write. */
  private answerWaiting(mustFinish: boolean): void {
    const { backlog, connection } = this;
    this.isHeldUp = false;
    while (backlog.count > 0 && !connection.isClosed) {
      const { op, xid } = backlog;
      const kind = kindOf(op);
      if (kind === "write" || (kind === "sync" && this.confirmedSyncs <= 0 && !mustFinish)) return;
      if (connection.isCongested && !mustFinish) {
        this.isHeldUp = true;
        return;
      }
      const body = backlog.peekBody();
      if (kind === "sync") {
        this.confirmedSyncs--;
      } else {
        this.waitingReads--;
        this.waitingReadBytes -= body.remaining;
      }
      this.answerHeld(xid, op, body);
      connection.checkUnsent();
      if (!connection.isClosed) this.retire(kind === "sync");
    }
  }

  /** It may run in the middle of applying txns, so a malformed request must not throw from here. */
  private answerHeld(xid: number, op: number, body: Reader): void {
    const { out } = this.connection;
    if (op === REFUSED || op === Op.sync) {
      const start = beginReply(out, xid, this.clients.tree.lastZxid);
      if (op === Op.sync) out.string(body.nullableString());
      endReply(out, start, op === Op.sync ? Code.Ok : body.int());
      this.replied(op, xid);
      return;
    }
    try {
      this.answerRead(xid, op, body);
    } catch (error) {
      this.connection.refuse(error);
    }
  }

  private answerRead(xid: number, op: number, body: Reader): void {
    const { tree, reads, watches } = this.clients;
    const { out } = this.connection;
    let start = beginReply(out, xid, tree.lastZxid);
    let code: number | undefined;
    try {
      code = op === Op.ping ? Code.Ok : reads.answer(tree, op, body, this, out, this.noteMissed);
    } catch (error) {
      out.length = start;
      throw error;
    }
    assert(code !== undefined, "a read has no answer");
    if (this.missed.length > 0) {
      // What was missed goes before the reply to setWatches, which has no body.
      out.length = start;
      for (const [type, path] of this.missed.splice(0)) watches.notifyOne(this, type, path);
      start = beginReply(out, xid, tree.lastZxid);
    }
    endReply(out, start, code);
    this.replied(op, xid);
  }

  private readonly noteMissed = (type: number, path: string): void => {
    this.missed.push([type, path]);
  };

  private authenticate(xid: number, op: number, body: Reader): void {
    const { auth, connection } = this;
    const request = peekRequest(op, body);
    const start = beginReply(connection.out, xid, 0n);
    let isRefused = false;
    if (request?.op === Op.sasl) {
      const { code, token, close } = auth.saslStep(request.token);
      endReply(connection.out.buffer(token), start, code);
      isRefused = close;
    } else if (request?.op === Op.auth) {
      isRefused = !auth.add(request.scheme, request.credential);
      endReply(connection.out, start, isRefused ? Code.AuthFailed : Code.Ok);
      // A client that named another ensemble hears nothing, so that it tries another server.
      if (isRefused && request.scheme === "ensemble") connection.out.length = start;
    }
    this.sent();
    if (!isRefused) return;
    this.clients.counters.authFailed++;
    connection.close();
  }

  /** A last reply. */
  private dismiss(xid: number, zxid: Zxid, code: number): void {
    const { out } = this.connection;
    endReply(out, beginReply(out, xid, zxid), code);
    this.sent();
    this.connection.close();
  }

  private retire(isUpdate: boolean): void {
    const { backlog } = this;
    this.recordLatency(backlog.arrivedMs, 1, isUpdate);
    if (isUpdate) this.clients.throttle.release(backlog.weightBytes);
    backlog.shift();
  }

  private recordLatency(sinceMs: number, count: number, isUpdate: boolean): void {
    const { clients } = this;
    this.lastReplyMs = clients.ports.clock.monotonicMs();
    this.lastZxid = clients.tree.lastZxid;
    const latencyMs = this.lastReplyMs - sinceMs;
    this.connection.traffic.latencyMs.record(latencyMs, count);
    clients.traffic.latencyMs.record(latencyMs, count);
    (isUpdate ? clients.counters.updateLatencyMs : clients.counters.readLatencyMs).record(latencyMs, count);
  }

  private replied(op: number, xid: number): void {
    this.lastOp = op;
    if (xid >= 0) this.lastXid = xid;
    this.sent();
  }

  private sent(): void {
    this.connection.traffic.sent++;
    this.clients.traffic.sent++;
    this.connection.touch();
  }
}
