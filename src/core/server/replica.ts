import type { Ports, Timer } from "../../base/ports.ts";
import { repeat } from "../../base/turn.ts";
import { hex, makeZxid } from "../../base/zxid.ts";
import type { Credentials } from "../auth/credentials.ts";
import { type CertificateEnds, expiryNotices } from "../auth/expiry.ts";
import { PeerAuth } from "../auth/peer-auth.ts";
import type { Config } from "../config/config.ts";
import { membersInForce } from "../config/kept-members.ts";
import { Audit } from "../frontend/audit.ts";
import { Clients } from "../frontend/clients.ts";
import { type ClientLimits, defaultClientLimits } from "../frontend/limits.ts";
import { MemberDeadlines } from "../sessions/member-deadlines.ts";
import { SessionPasswords } from "../sessions/passwords.ts";
import type { FrozenTree, Tree } from "../state/tree/tree.ts";
import {
  type Application,
  DEFAULT_TUNING,
  type LeaderRoute,
  type Proposer,
  type RequestProcessor,
  type Tuning,
} from "../zab/context.ts";
import { EventHub } from "../zab/events.ts";
import { Divergence } from "../zab/extras/divergence.ts";
import { EnsembleIdentity } from "../zab/extras/ensemble-identity.ts";
import { RETIREMENT_MS } from "../zab/extras/leader-transfer.ts";
import { ResumeLogging } from "../zab/extras/resume-logging.ts";
import { Health } from "../zab/health.ts";
import { Peer } from "../zab/peer.ts";
import { Roster } from "../zab/roster.ts";
import { Standalone } from "../zab/standalone.ts";
import { beatMs, diskTrouble } from "../zab/time-limits.ts";
import { Database, type DatabaseOwner } from "./database.ts";
import { ElectionStats } from "./election-stats.ts";
import { Tracer } from "./tracer.ts";
import { WriteProcessor } from "./write-processor.ts";

/** ZooKeeper's wait before read-only mode, or a tick if that is longer. */
const READ_ONLY_DELAY_MS = 2000;
const DRAIN_POLL_MS = 2;

export type Mode = "standalone" | "leader" | "follower" | "observer" | "read-only" | "looking";

export interface ReplicaOptions {
  readonly credentials: Credentials;
  /** The account that runs the server, for the audit log. */
  readonly systemUser: string;
  /** On a server with TLS. */
  readonly certificateEnds?: () => CertificateEnds;
  readonly tuning?: Partial<Tuning & ClientLimits>;
}

/** One whole server, with no clock, disk or network but its ports. The host and the simulator both run this. */
export class Replica implements Application, DatabaseOwner {
  readonly hub = new EventHub();
  readonly health = new Health();
  readonly database: Database;
  readonly clients: Clients;
  readonly tracer: Tracer;
  /** This field and the next two are undefined on a standalone server. */
  readonly roster: Roster | undefined;
  readonly peer: Peer | undefined;
  readonly elections: ElectionStats | undefined;
  readonly startedMs: number;
  readonly certificateEnds: ReplicaOptions["certificateEnds"];
  /** Set while this server leads or stands alone. */
  writeProcessor: WriteProcessor | undefined;
  /** Set while this server serves under an established leader, which may be itself. */
  private leader: LeaderRoute | undefined;
  private readonly maxClosedNodes: number;
  private readOnlyTimer: Timer | undefined;
  private readonly waitingBackups = new Set<(state: Error) => void>();

  constructor(
    readonly config: Config,
    readonly ports: Ports,
    { credentials, systemUser, certificateEnds, tuning: overrides }: ReplicaOptions,
  ) {
    const tuning = { ...DEFAULT_TUNING, ...defaultClientLimits(config.maxPacketBytes), ...overrides };
    const { events } = this.hub;
    this.maxClosedNodes = tuning.maxClosedNodes;
    this.certificateEnds = certificateEnds;
    this.startedMs = ports.clock.monotonicMs();
    this.database = new Database(config, ports, tuning, events, this);
    const audit = config.auditEnabled ? new Audit(ports.log, systemUser) : undefined;
    const passwords = new SessionPasswords(config.sessionSecret, ports, this.database);
    const deadlines = new MemberDeadlines(config.serverId, ports.clock, config.tickMs, beatMs(config));
    this.hub.listen({ loaded: () => deadlines.forgetTable() });
    this.clients = new Clients(config, tuning, ports, credentials, this.database, events, audit, passwords, deadlines);
    this.health.watch("disk", () => diskTrouble(config, this.database));
    this.tracer = new Tracer(ports.clock, this.hub, this.database);
    if (!config.membership) return;
    const roster = new Roster(config, config.membership, ports, events, this.database);
    const auth = new PeerAuth(config, credentials, ports, () => roster.members);
    this.roster = roster;
    this.elections = new ElectionStats(this.hub, ports.clock);
    const base = { config, ports, roster, history: this.database, health: this.health };
    const parts = {
      resumeLogging: new ResumeLogging(),
      identity: new EnsembleIdentity(base),
      divergence: new Divergence(base),
    };
    this.peer = new Peer({ ...base, ...parts, tuning, auth, events, passwords, deadlines, application: this });
  }

  get tree(): Tree {
    return this.database.tree;
  }

  /** Why this server is not doing its work, in a sentence, if it is not. */
  get trouble(): string | undefined {
    return this.health.current;
  }

  /** Which certificates end within weeks, if any do. */
  get expiry(): string | undefined {
    const ends = this.certificateEnds?.();
    return (ends && expiryNotices(ends, this.ports.clock.wallMs()).join("; ")) || undefined;
  }

  get mode(): Mode {
    if (!this.leader) return this.clients.route.isServing ? "read-only" : "looking";
    if (!this.roster) return "standalone";
    if (this.writeProcessor) return "leader";
    return this.roster.isObserver ? "observer" : "follower";
  }

  get unreadPosition(): number {
    return this.peer?.role?.unreadPosition ?? Infinity;
  }

  applied(): void {
    this.writeProcessor?.applied();
    // Only under an established leader is all that the tree holds known to be committed.
    if (!this.leader) return;
    this.clients.reviewUsers();
    this.database.snapshotIfDue(this.tree);
  }

  /** Reads the disk, and then serves or looks for a leader. */
  start(): void {
    const { database, peer, config } = this;
    database.load();
    database.start();
    this.clients.passwords.load(
      [...(this.roster?.committed.members.keys() ?? [])].filter((id) => id !== config.serverId),
    );
    const { lastZxid, nodeCount, sessions } = this.tree;
    this.ports.log.info("Loaded the data", { zxid: hex(lastZxid), nodes: nodeCount, sessions: sessions.size });
    if (peer) {
      peer.start();
    } else {
      // It throws if the data is a member's.
      membersInForce(config, database.notes.get("members"), database.currentEpoch);
      const standalone = new Standalone(database, this.hub.events, config.serverId);
      this.lead(standalone);
    }
  }

  /** Takes no new request, answers those under way within RETIREMENT_MS, and lets go of everything. */
  stop(done: () => void): void {
    const { clients, peer, ports } = this;
    const finish = (): void => {
      this.standDown();
      clients.close();
      this.database.close();
      done();
    };
    clients.route.isDraining = true;
    clients.deadlines.disconnectAll();
    this.readOnlyTimer?.cancel();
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
    if (!this.leader) {
      done(new Error("the server has no quorum"));
      return;
    }
    this.waitingBackups.add(done);
    this.leader.sync(0n, () => {
      if (this.waitingBackups.delete(done)) done(this.tree.freeze());
    });
  }

  lead(proposer: Proposer): RequestProcessor {
    const writeProcessor = new WriteProcessor(
      this.config,
      this.ports,
      this.tree,
      proposer,
      this.hub.events,
      this.clients.deadlines,
      this.maxClosedNodes,
    );
    this.writeProcessor = writeProcessor;
    this.follow(writeProcessor);
    return writeProcessor;
  }

  follow(route: LeaderRoute): void {
    const { roster, config } = this;
    this.hub.events.serving?.();
    this.readOnlyTimer?.cancel();
    this.leader = route;
    if (roster) this.tree.setConfig(roster.shown.toString(), roster.shown.version, this.ports.clock.wallMs());
    if (config.leaderServes || this.mode !== "leader") {
      this.clients.serve(route, roster ? makeZxid(this.database.currentEpoch, 0) : 0n);
    } else {
      this.clients.dismiss();
    }
  }

  standDown(): void {
    this.readOnlyTimer?.cancel();
    this.leader = undefined;
    this.writeProcessor?.stop();
    this.writeProcessor = undefined;
    this.clients.standDown();
    // No leader will come to a server that has been removed, so its clients move at once.
    if (this.roster?.committed.members.has(this.config.serverId) === false) this.clients.dismiss();
    for (const done of this.waitingBackups) done(new Error("the server lost its quorum"));
    this.waitingBackups.clear();
  }

  startedLooking(): void {
    const { config, ports, clients } = this;
    // A member may start looking again with no role in between.
    this.readOnlyTimer?.cancel();
    if (!config.readOnlyModeEnabled || this.database.repairing || clients.route.isDraining) return;
    this.readOnlyTimer = ports.clock.after(Math.max(READ_ONLY_DELAY_MS, config.tickMs), () => {
      ports.log.warn("Serving read-only clients, without a quorum");
      clients.serve(undefined, 0n);
    });
  }
}
