import type { Address, PeerNetwork, Stream, Timer } from "../../src/base/ports.ts";
import type { Scheduler, SimClock } from "./clock.ts";
import type { SimRandom } from "./random.ts";
import { SimStream } from "./stream.ts";

const FIRST_OUTGOING_PORT = 32_768;
const SYN_RETRY_MS = 1000;

/** Ordered streams between named hosts, which can be delayed, split, stalled, broken and partitioned. */
export class SimNetwork {
  readonly scheduler: Scheduler;
  readonly random: SimRandom;
  readonly hosts = new Map<string, SimHost>();
  /** The delay of each write, one way. */
  latencyMs: () => number = () => 0.1 + this.random.fraction();
  /** The chance that a write arrives in pieces. */
  splitChance = 0.1;
  /** How much may be on its way, or unread, before `write` returns false. */
  windowBytes = 65_536;
  /** Sees each new connection before either side does. */
  onConnect: ((dialer: SimStream, acceptor: SimStream) => void) | undefined;

  constructor(scheduler: Scheduler, random: SimRandom) {
    this.scheduler = scheduler;
    this.random = random;
  }

  /** The Network port of the process that runs on `clock`. */
  addHost(name: string, clock: SimClock): SimHost {
    const host = new SimHost(this, name, clock);
    this.hosts.set(name, host);
    return host;
  }

  /** Holds up all that goes one way. Streams that outlast it lose nothing, as with TCP. */
  block(from: SimHost, to: SimHost): void {
    from.unreachable.add(to);
  }

  unblock(from: SimHost, to: SimHost): void {
    if (from.unreachable.delete(to)) for (const stream of to.streams) stream.wake();
  }

  isBlocked(from: SimHost, to: SimHost): boolean {
    return from.unreachable.has(to);
  }

  heal(): void {
    for (const host of this.hosts.values()) host.blockedPorts.clear();
    for (const from of this.hosts.values()) for (const to of from.unreachable) this.unblock(from, to);
  }
}

export class SimHost implements PeerNetwork {
  readonly name: string;
  readonly clock: SimClock;
  readonly streams = new Set<SimStream>();
  readonly unreachable = new Set<SimHost>();
  /** A firewall drops the attempts to connect to these. */
  readonly blockedPorts = new Set<number>();
  /** Added to the delay of all that comes to this host. With a small window, it makes a slow link. */
  extraLatencyMs = 0;
  /** Without power a host does not even refuse. Listening turns it on. */
  powered = true;
  private readonly network: SimNetwork;
  private readonly listeners = new Map<number, (stream: SimStream) => void>();
  private nextPort = FIRST_OUTGOING_PORT;

  constructor(network: SimNetwork, name: string, clock: SimClock) {
    this.network = network;
    this.name = name;
    this.clock = clock;
  }

  listen(port: number, accept: (stream: SimStream) => void): void {
    this.powered = true;
    this.listeners.set(port, accept);
  }

  dial(address: Address, timeoutMs: number, done: (result: Stream | Error) => void): Timer {
    const { network, clock } = this;
    let stream: SimStream | undefined;
    let next: Timer;
    const timeout = clock.after(timeoutMs, () => {
      abandon();
      done(new Error("connect ETIMEDOUT"));
    });
    const abandon = (): void => {
      timeout.cancel();
      next.cancel();
      stream?.destroy();
    };
    const attempt = (): void => {
      const target = network.hosts.get(address.host);
      if (
        target &&
        (!target.powered ||
          target.blockedPorts.has(address.port) ||
          network.isBlocked(this, target) ||
          network.isBlocked(target, this))
      ) {
        next = clock.after(SYN_RETRY_MS, attempt);
        return;
      }
      stream = target && this.connect(target, address);
      const result = stream ?? new Error(target ? "connect ECONNREFUSED" : "getaddrinfo ENOTFOUND");
      next = clock.after(network.latencyMs(), () => {
        stream = undefined;
        timeout.cancel();
        done(result);
      });
    };
    next = clock.after(network.latencyMs(), attempt);
    return { cancel: abandon };
  }

  probe(address: Address, timeoutMs: number, done: (isOpen: boolean) => void): Timer {
    return this.dial(address, timeoutMs, (result) => {
      if (!(result instanceof Error)) result.destroy();
      done(!(result instanceof Error));
    });
  }

  stopListening(): void {
    this.listeners.clear();
  }

  /** The process has died: its ports and connections close. */
  closeAll(): void {
    this.listeners.clear();
    for (const stream of this.streams) stream.destroy();
  }

  /** The machine has died: nobody is told. */
  losePower(): void {
    this.powered = false;
    this.listeners.clear();
    for (const stream of this.streams) stream.vanish();
  }

  private connect(target: SimHost, address: Address): SimStream | undefined {
    const { network } = this;
    const accept = target.listeners.get(address.port);
    if (!accept) return undefined;
    const local = { host: this.name, port: this.nextPort++ };
    const dialer = new SimStream(network, this, local, address);
    const acceptor = new SimStream(network, target, address, local);
    dialer.peer = acceptor;
    acceptor.peer = dialer;
    network.onConnect?.(dialer, acceptor);
    target.clock.after(network.latencyMs(), () => accept(acceptor));
    return dialer;
  }
}
