import type { LogFields, Ports, Stream, Timer } from "../../base/ports.ts";
import { oncePerTurn, repeat } from "../../base/turn.ts";
import type { Config } from "../config/config.ts";
import { Connection, type ConnectionOwner, type Greeter } from "./connection.ts";
import type { ClientStats } from "./stats.ts";
import type { Throttle } from "./throttle.ts";

/** A client that keeps coming back with the same fault gets one line in this time. */
const WARNING_INTERVAL_MS = 10_000;
const MAX_REMEMBERED_WARNINGS = 1000;

/** All the streams on the client ports: their limits, one write for each in a turn, and the end of idle ones. */
export class Connections implements ConnectionOwner {
  readonly all = new Set<Connection>();
  private readonly countByHost = new Map<string, number>();
  private readonly warnedAtMs = new Map<string, number>();
  private readonly flushSoon: () => void;
  private readonly sweeper: Timer;
  private dirty: Connection[] = [];

  constructor(
    readonly config: Config,
    readonly ports: Pick<Ports, "clock" | "log">,
    readonly stats: ClientStats,
    private readonly throttle: Throttle,
  ) {
    this.flushSoon = oncePerTurn(ports.clock, () => this.flush());
    this.sweeper = repeat(ports.clock, config.tickMs, () => this.sweep());
  }

  accept(stream: Stream, isSecure: boolean, greeter: Greeter): void {
    const { maxClientConnections, maxConnections } = this.config;
    const connection = new Connection(stream, isSecure, this, greeter);
    const fromHost = this.countByHost.get(stream.remote.host) ?? 0;
    let limit: LogFields | undefined;
    if (maxClientConnections > 0 && fromHost >= maxClientConnections) limit = { maxClientCnxns: maxClientConnections };
    else if (maxConnections > 0 && this.all.size >= maxConnections) limit = { maxCnxns: maxConnections };
    if (limit) {
      this.stats.counters.rejected++;
      this.warn("Refused a connection over the limit", connection, limit);
      stream.destroy();
      return;
    }
    this.stats.counters.accepted++;
    this.countByHost.set(stream.remote.host, fromHost + 1);
    this.all.add(connection);
    stream.attach(connection);
  }

  remove(connection: Connection): void {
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
    for (const connection of this.all) connection.close();
  }

  markDirty(connection: Connection): void {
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
    for (const connection of this.all) if (nowMs > connection.idleDeadlineMs) connection.abort();
  }
}
