import type { Credentials } from "../auth/credentials.ts";
import { PeerAuth } from "../auth/peer-auth.ts";
import type { Ports, Stream, Timer } from "../base/ports.ts";
import { repeat } from "../base/turn.ts";
import { hex, makeZxid } from "../base/zxid.ts";
import type { Config } from "../config/config.ts";
import { Roster } from "../election/roster.ts";
import type { FrozenTree, Tree } from "../tree/tree.ts";
import {
  DEFAULT_TUNING,
  type Primacy,
  type Sequencer,
  type Service,
  type Tuning,
  type Upstream,
} from "../zab/context.ts";
import { RETIREMENT_MS } from "../zab/leader.ts";
import { Peer } from "../zab/peer.ts";
import { Standalone } from "../zab/standalone.ts";
import { Clients } from "./clients.ts";
import { Ledger } from "./ledger.ts";
import { Primary } from "./primary.ts";
import { Tracer } from "./tracer.ts";

/** ZooKeeper's wait before read-only mode, or a tick if that is longer. */
const READ_ONLY_DELAY_MS = 2000;
const DRAIN_POLL_MS = 2;

export type Mode = "standalone" | "leader" | "follower" | "observer" | "read-only" | "looking";

export interface ReplicaOptions {
  readonly credentials: Credentials;
  /** The account that runs the server, for the audit log. */
  readonly systemUser: string;
  readonly tuning?: Partial<Tuning>;
}

/** One whole server, with no clock, disk or network but its ports. The host and the simulator both run this. */
export class Replica implements Service {
  readonly ledger: Ledger;
  readonly clients: Clients;
  readonly tracer: Tracer;
  /** This field and the next are undefined on a standalone server. */
  readonly roster: Roster | undefined;
  readonly peer: Peer | undefined;
  readonly startedMs: number;
  /** Set while this server leads or stands alone. */
  primary: Primary | undefined;
  private upstream: Upstream | undefined;
  private readOnlyTimer: Timer | undefined;
  private readonly waitingBackups = new Set<(state: Error) => void>();

  constructor(
    readonly config: Config,
    readonly ports: Ports,
    { credentials, systemUser, tuning: overrides }: ReplicaOptions,
  ) {
    const tuning = { ...DEFAULT_TUNING, ...overrides };
    const tracer = new Tracer(ports.clock);
    this.tracer = tracer;
    this.startedMs = ports.clock.monotonicMs();
    this.ledger = new Ledger(config, ports, tuning, {
      logged: (txn) => tracer.logged(txn),
      apply: (txn) => {
        this.clients.apply(txn);
        tracer.applied(this.tree);
      },
      applied: () => {
        this.primary?.applied();
        // Only under an established leader is all that the tree holds known to be committed.
        if (this.upstream) this.ledger.storage.snapshotIfDue(this.tree);
      },
    });
    this.clients = new Clients(config, ports, credentials, this.ledger, tracer, systemUser);
    if (config.membership) {
      const roster = new Roster(config, config.membership, ports);
      const auth = new PeerAuth(config, credentials, ports);
      this.roster = roster;
      this.peer = new Peer({
        config,
        ports,
        tuning,
        roster,
        auth,
        history: this.ledger,
        service: this,
        tracing: tracer,
      });
    }
  }

  get tree(): Tree {
    return this.ledger.tree;
  }

  get mode(): Mode {
    if (!this.upstream) return this.clients.serving ? "read-only" : "looking";
    if (!this.roster) return "standalone";
    if (this.primary) return "leader";
    return this.roster.isObserver ? "observer" : "follower";
  }

  /** Reads the disk, and then serves or looks for a leader. */
  start(): void {
    const { ledger, peer, config } = this;
    ledger.load();
    ledger.storage.start();
    const { lastZxid, nodeCount, sessions } = this.tree;
    this.ports.log.info("Loaded the data", { zxid: hex(lastZxid), nodes: nodeCount, sessions: sessions.size });
    if (peer) {
      ledger.storage.onDurable = () => peer.onDurable();
      peer.start();
    } else {
      const standalone = new Standalone(ledger, this.tracer, config.serverId);
      ledger.storage.onDurable = () => standalone.onDurable();
      this.lead(standalone);
    }
  }

  acceptClient(stream: Stream, isSecure = false): void {
    this.clients.accept(stream, isSecure);
  }

  /** Takes no new request, answers those under way within RETIREMENT_MS, and lets go of everything. */
  stop(done: () => void): void {
    const { clients, peer, ports } = this;
    const finish = (): void => {
      this.standDown();
      clients.close();
      this.ledger.storage.close();
      done();
    };
    clients.isDraining = true;
    this.readOnlyTimer?.cancel();
    if (peer && this.primary) {
      peer.stop(finish);
      return;
    }
    const deadlineMs = ports.clock.monotonicMs() + RETIREMENT_MS;
    const poll = repeat(ports.clock, DRAIN_POLL_MS, () => {
      if (clients.throttle.outstanding > 0 && ports.clock.monotonicMs() < deadlineMs) return;
      poll.cancel();
      if (peer) peer.stop(finish);
      else finish();
    });
  }

  /** For a backup: a state that holds all that was acknowledged before the call, and only what is committed. */
  freezeCommitted(done: (state: FrozenTree | Error) => void): void {
    if (!this.upstream) {
      done(new Error("the server has no quorum"));
      return;
    }
    this.waitingBackups.add(done);
    this.upstream.sync(0n, () => {
      if (this.waitingBackups.delete(done)) done(this.tree.freeze());
    });
  }

  lead(sequencer: Sequencer): Primacy {
    const primary = new Primary(this.config, this.ports, this.tree, sequencer);
    this.primary = primary;
    this.follow(primary);
    return primary;
  }

  follow(upstream: Upstream): void {
    const { roster, config } = this;
    this.readOnlyTimer?.cancel();
    this.upstream = upstream;
    if (roster) this.tree.setConfig(roster.committed.toString(), roster.committed.version, this.ports.clock.wallMs());
    if (config.leaderServes || this.mode !== "leader") {
      this.clients.serve({ upstream, epochZxid: roster ? makeZxid(this.ledger.currentEpoch, 0) : 0n });
    }
  }

  standDown(): void {
    this.readOnlyTimer?.cancel();
    this.upstream = undefined;
    this.primary?.stop();
    this.primary = undefined;
    this.clients.standDown();
    for (const done of this.waitingBackups) done(new Error("the server lost its quorum"));
    this.waitingBackups.clear();
  }

  cutOff(): void {
    const { config, ports, clients } = this;
    if (!config.readOnlyModeEnabled || this.ledger.repairing || clients.isDraining) return;
    this.readOnlyTimer = ports.clock.after(Math.max(READ_ONLY_DELAY_MS, config.tickMs), () => {
      ports.log.warn("Serving read-only clients, without a quorum");
      clients.serve({ upstream: undefined, epochZxid: 0n });
    });
  }
}
