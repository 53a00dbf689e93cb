import type { LogFields, Ports, Stream, Timer } from "../../base/ports.ts";
import { RareWarnings } from "../../base/rare-warnings.ts";
import { oncePerTurn, repeat } from "../../base/turn.ts";
import type { Config } from "../config/config.ts";
import { ClosingSockets } from "./closing-sockets.ts";
import { Connection, type ConnectionOwner, type Greeter } from "./connection.ts";
import type { ClientLimits } from "./limits.ts";
import type { ClientStats } from "./stats.ts";
import type { Throttle } from "./throttle.ts";

/** A client that keeps coming back with the same fault gets one line in this time. */
const WARNING_INTERVAL_MS = 10_000;

const MAX_OVER_LIMIT = 32;
const LIMIT_NAMED_MS = 10_000;

/** All the streams on the client ports: their limits, one write for each in a turn, and the end of idle ones. */
export class Connections implements ConnectionOwner {
  readonly all = new Set<Connection>();
  readonly closingSockets = new ClosingSockets();
  isCorked = false;
  /** The bytes that all connections hold, which count against the budget. */
  heldBytes = 0;
  /** A destroyed socket frees its output only when the turn ends. Until then no congested client may take its place. */
  private droppedBytes = 0;
  /** Connections that have closed while their output was corked. */
  private readonly ending: Connection[] = [];
  private readonly overLimit = new Set<Connection>();
  private lastLimit: { readonly limit: LogFields; readonly atMs: number } = { limit: {}, atMs: -Infinity };
  private readonly countByHost = new Map<string, number>();
  private readonly warnings: RareWarnings;
  private readonly flushSoon: () => void;
  private readonly sweeper: Timer;
  private dirty: Connection[] = [];

  constructor(
    readonly config: Config,
    readonly ports: Pick<Ports, "clock" | "log">,
    readonly stats: ClientStats,
    readonly limits: ClientLimits,
    private readonly throttle: Throttle,
  ) {
    this.warnings = new RareWarnings(ports.log, () => ports.clock.monotonicMs(), WARNING_INTERVAL_MS);
    this.flushSoon = oncePerTurn(ports.clock, () => this.flush());
    this.sweeper = repeat(ports.clock, config.tickMs, () => this.sweep());
  }

  /** The limit on connections that one has met in the last moments, as a sentence. */
  get usedUpLimit(): string | undefined {
    const { limit, atMs } = this.lastLimit;
    const isRecent = this.ports.clock.monotonicMs() - atMs < LIMIT_NAMED_MS;
    return isRecent ? `it refuses clients, since ${Object.entries(limit).flat().join("=")} is used up` : undefined;
  }

  accept(stream: Stream, isSecure: boolean, greeter: Greeter): void {
    const { maxClientConnections, maxConnections } = this.config;
    const fromHost = this.countByHost.get(stream.remote.host) ?? 0;
    if (maxClientConnections > 0 && fromHost >= maxClientConnections) {
      this.acceptOver({ maxClientCnxns: maxClientConnections }, stream, isSecure, greeter);
    } else if (maxConnections > 0 && this.all.size >= maxConnections) {
      this.acceptOver({ maxCnxns: maxConnections }, stream, isSecure, greeter);
    } else {
      const connection = new Connection(stream, isSecure, this, greeter);
      this.stats.counters.accepted++;
      this.countByHost.set(stream.remote.host, fromHost + 1);
      this.all.add(connection);
      stream.attach(connection);
    }
  }

  /** It gets no session, but it may say a four-letter word. Otherwise a server that is full would seem to be down. */
  private acceptOver(limit: LogFields, stream: Stream, isSecure: boolean, { answerWord }: Greeter): void {
    const refuse = (connection: Connection): void => {
      this.stats.counters.rejected++;
      this.warn("Refused a connection over the limit", connection, limit);
      connection.abort();
    };
    const [oldest] = this.overLimit;
    if (oldest && this.overLimit.size >= MAX_OVER_LIMIT) refuse(oldest);
    const connection = new Connection(stream, isSecure, this, { admit: refuse, answerWord });
    this.lastLimit = { limit, atMs: this.ports.clock.monotonicMs() };
    this.overLimit.add(connection);
    stream.attach(connection);
  }

  remove(connection: Connection): void {
    this.heldBytes -= connection.heldBytes;
    if (this.overLimit.delete(connection)) return;
    const { host } = connection.stream.remote;
    const fromHost = (this.countByHost.get(host) ?? 1) - 1;
    if (fromHost > 0) this.countByHost.set(host, fromHost);
    else this.countByHost.delete(host);
    this.all.delete(connection);
    this.throttle.forget(connection);
    this.flushSoon();
  }

  close(): void {
    this.sweeper.cancel();
    for (const connection of [...this.all, ...this.overLimit]) connection.close();
  }

  /**
   * Watch events, and reads ahead of a committed write, are answered even if the client is not reading. So over the
   * budget, the connections that hold the most are dropped.
   */
  charge(connection: Connection, bytes: number): void {
    const { budgetBytes } = this.limits;
    this.heldBytes += bytes;
    this.closingSockets.limitTo(budgetBytes - this.heldBytes);
    const isSpent = this.droppedBytes > 0 && this.heldBytes + this.droppedBytes > budgetBytes;
    if (isSpent && bytes > 0 && connection.isCongested) this.drop(connection);
    while (this.heldBytes > budgetBytes) {
      this.drop(
        [...this.all, ...this.overLimit].reduce((most, each) => (each.heldBytes > most.heldBytes ? each : most)),
      );
    }
  }

  /** What is ready leaves now, and all later output waits. */
  cork(): void {
    for (const connection of [...this.dirty]) connection.flush();
    this.isCorked = true;
  }

  endWhenUncorked(connection: Connection): void {
    this.ending.push(connection);
  }

  uncork(): void {
    this.isCorked = false;
    for (const connection of this.ending.splice(0)) connection.endStream();
    for (const connection of this.all) if (connection.out.length > 0) connection.markDirty();
  }

  /** Uncorks, and closes each connection that would miss some of its output. */
  discardCorked(): void {
    if (!this.isCorked) return;
    for (const connection of this.ending.splice(0)) connection.endStream();
    for (const connection of this.all) if (connection.out.length > 0) connection.close(true);
    this.isCorked = false;
  }

  markDirty(connection: Connection): void {
    this.dirty.push(connection);
    this.flushSoon();
  }

  warn(message: string, connection: Connection, fields: LogFields): void {
    const { host, port } = connection.stream.remote;
    this.warnings.warn(message, { client: `${host}:${port}`, ...fields }, `${host} ${message}`);
  }

  private drop(connection: Connection): void {
    const fields = { heldBytes: connection.heldBytes, budgetBytes: this.limits.budgetBytes };
    connection.warn("Dropped a client that does not read its replies, or sends faster than it is served", fields);
    this.stats.counters.flooding++;
    this.droppedBytes += connection.heldBytes;
    connection.abort();
  }

  private flush(): void {
    const { dirty } = this;
    this.droppedBytes = 0;
    this.dirty = [];
    for (const connection of dirty) connection.flush();
    this.throttle.wake();
    for (const connection of dirty) connection.resume();
  }

  /** The session may live on elsewhere; this only frees a connection that nobody is using. */
  private sweep(): void {
    const nowMs = this.ports.clock.monotonicMs();
    for (const open of [this.all, this.overLimit])
      for (const connection of open) if (nowMs > connection.idleDeadlineMs) connection.abort();
    this.closingSockets.recount();
  }
}
