import type { LogFields, Ports, Stream, Timer } from "../../base/ports.ts";
import { oncePerTurn, repeat } from "../../base/turn.ts";
import type { Zxid } from "../../base/zxid.ts";
import { Op } from "../../protocol/codes.ts";
import { type Reader, Writer } from "../../protocol/jute.ts";
import { txnOp, txnSession } from "../../protocol/txn-header.ts";
import type { Credentials } from "../auth/credentials.ts";
import type { Config } from "../config/config.ts";
import type { Tree } from "../state/tree/tree.ts";
import { Watches } from "../state/watches/watches.ts";
import type { LeaderRoute } from "../zab/context.ts";
import { Admission } from "./admission.ts";
import { Audit } from "./audit.ts";
import { Connection, type WordHandler } from "./connection.ts";
import { Reads } from "./reads.ts";
import { ClientCounters, Traffic } from "./stats.ts";
import { Throttle } from "./throttle.ts";
import type { Tracer } from "./tracer.ts";

/** A client that keeps coming back with the same fault gets one line in this time. */
const WARNING_INTERVAL_MS = 10_000;
const MAX_REMEMBERED_WARNINGS = 1000;

export interface Serving {
  /** Undefined in read-only mode. */
  readonly route: LeaderRoute | undefined;
  /** A client of a Java leader may have seen (epoch,0), which names no txn and is covered once we are in the epoch. */
  readonly epochZxid: Zxid;
}

/** The client side of a replica: its connections, and what each applied txn means to them. */
export class Clients {
  readonly connections = new Set<Connection>();
  readonly counters = new ClientCounters();
  readonly watches: Watches;
  readonly reads: Reads;
  readonly throttle: Throttle;
  readonly admission: Admission;
  readonly audit: Audit | undefined;
  traffic = new Traffic();
  serving: Serving | undefined;
  /** The server is stopping, and only finishes what it has begun. */
  isDraining = false;
  onWord: WordHandler = (call) => void call.end();
  private readonly countByHost = new Map<string, number>();
  private readonly warnedAtMs = new Map<string, number>();
  private readonly reply = new Writer();
  private readonly flushSoon: () => void;
  private readonly sweeper: Timer;
  private dirty: Connection[] = [];

  constructor(
    readonly config: Config,
    readonly ports: Ports,
    credentials: Credentials,
    private readonly state: { readonly tree: Tree },
    readonly tracer: Tracer,
    /** The account that runs the server, for the audit log. */
    private readonly systemUser: string,
  ) {
    this.watches = new Watches(config);
    this.reads = new Reads(config, this.watches);
    this.throttle = new Throttle(config.maxOutstandingRequests);
    this.admission = new Admission(this, credentials);
    this.audit = config.auditEnabled ? new Audit(ports.log) : undefined;
    this.flushSoon = oncePerTurn(ports.clock, () => this.flush());
    this.sweeper = repeat(ports.clock, config.tickMs, () => this.sweep());
  }

  get tree(): Tree {
    return this.state.tree;
  }

  /** The latest zxid that a client may have seen and still be let in. */
  get visibleZxid(): Zxid {
    const { lastZxid } = this.tree;
    return this.serving && this.serving.epochZxid > lastZxid ? this.serving.epochZxid : lastZxid;
  }

  accept(stream: Stream, isSecure: boolean): void {
    const { maxClientConnections, maxConnections } = this.config;
    const connection = new Connection(stream, isSecure, this);
    const fromHost = this.countByHost.get(stream.remote.host) ?? 0;
    let limit: LogFields | undefined;
    if (maxClientConnections > 0 && fromHost >= maxClientConnections) limit = { maxClientCnxns: maxClientConnections };
    else if (maxConnections > 0 && this.connections.size >= maxConnections) limit = { maxCnxns: maxConnections };
    if (limit) {
      this.counters.rejected++;
      this.warn("Refused a connection over the limit", connection, limit);
      stream.destroy();
      return;
    }
    this.counters.accepted++;
    this.countByHost.set(stream.remote.host, fromHost + 1);
    this.connections.add(connection);
    stream.attach(connection);
  }

  remove(connection: Connection): void {
    const { host } = connection.stream.remote;
    const fromHost = (this.countByHost.get(host) ?? 1) - 1;
    if (fromHost > 0) this.countByHost.set(host, fromHost);
    else this.countByHost.delete(host);
    this.connections.delete(connection);
    this.throttle.forget(connection);
    this.flushSoon();
  }

  serve(serving: Serving): void {
    this.tree.listener = this.watches;
    this.serving = serving;
  }

  /** Replies that are ready still leave. */
  standDown(): void {
    this.serving = undefined;
    for (const session of [...this.admission.attached.values()]) session.connection.close();
    this.admission.local.sessions.clear();
  }

  close(): void {
    this.sweeper.cancel();
    this.admission.local.stop();
    for (const connection of this.connections) connection.close();
  }

  /** Events are queued as the tree changes, so they come before any reply that shows the change. */
  apply(txn: Reader): void {
    const { tree, reply } = this;
    const { attached } = this.admission;
    const op = txnOp(txn);
    if (this.audit && this.serving && op === Op.closeSession) {
      this.audit.ephemeralsDeleted(this.systemUser, txnSession(txn), tree.ephemeralsOf(txnSession(txn)));
    }
    const session = attached.size > 0 ? attached.get(txnSession(txn)) : undefined;
    if (session?.claim(txn)) {
      reply.length = 0;
      session.answerWrite(txn, tree.apply(txn, reply), reply);
      return;
    }
    tree.apply(txn);
    if (session && op === Op.createSession) this.admission.created(session);
    // One that is still opening is about to be told that it has expired.
    else if (session?.isOpen && op === Op.closeSession) session.connection.close();
  }

  /** When the connection is closed if it stays silent, by the monotonic clock. */
  idleDeadlineMs({ session, lastActiveMs }: Connection): number {
    return (
      lastActiveMs + (session?.isOpen ? session.timeoutMs + 2 * this.config.tickMs : this.config.handshakeTimeoutMs)
    );
  }

  markDirty(connection: Connection): void {
    connection.isDirty = true;
    this.dirty.push(connection);
    this.flushSoon();
  }

  warn(message: string, connection: Connection, fields: LogFields): void {
    const { host, port } = connection.stream.remote;
    const key = `${host} ${message}`;
    const nowMs = this.ports.clock.monotonicMs();
    if (nowMs < (this.warnedAtMs.get(key) ?? -Infinity) + WARNING_INTERVAL_MS) return;
    if (this.warnedAtMs.size >= MAX_REMEMBERED_WARNINGS) this.warnedAtMs.clear();
    this.warnedAtMs.set(key, nowMs);
    this.ports.log.warn(message, { client: `${host}:${port}`, ...fields });
  }

  private flush(): void {
    const { dirty } = this;
    this.dirty = [];
    for (const connection of dirty) connection.flush();
    this.throttle.wake();
    for (const connection of dirty) connection.resume();
  }

  /** The session may live on elsewhere; this only frees a connection that nobody is using. */
  private sweep(): void {
    const nowMs = this.ports.clock.monotonicMs();
    for (const connection of this.connections) if (nowMs > this.idleDeadlineMs(connection)) connection.abort();
  }
}
