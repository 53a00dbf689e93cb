import type { Ports, Stream } from "../../base/ports.ts";
import type { SessionId, Zxid } from "../../base/zxid.ts";
import type { Credentials } from "../auth/credentials.ts";
import type { Grants } from "../auth/grants.ts";
import type { Config } from "../config/config.ts";
import type { MemberDeadlines } from "../sessions/member-deadlines.ts";
import type { SessionPasswords } from "../sessions/passwords.ts";
import { SessionTracker } from "../sessions/tracker.ts";
import type { Tree } from "../state/tree/tree.ts";
import { Watches } from "../state/watches/watches.ts";
import type { LeaderRoute } from "../zab/context.ts";
import type { Events } from "../zab/events.ts";
import { Admission } from "./admission.ts";
import type { Audit } from "./audit.ts";
import type { Greeter, WordHandler } from "./connection.ts";
import { Connections } from "./connections.ts";
import { Hold } from "./hold.ts";
import type { ClientLimits } from "./limits.ts";
import { Listings } from "./listings.ts";
import { Reads } from "./reads.ts";
import { Route } from "./route.ts";
import { ClientStats } from "./stats.ts";
import { Throttle } from "./throttle.ts";

/** The frontend as a replica sees it. It puts the parts together, and starts and stops their service. */
export class Clients {
  readonly stats = new ClientStats();
  /** Who has lately ended which session through this server. Its txn is like that of an expiry. */
  readonly endedByOperators = new Map<SessionId, string>();
  readonly route: Route;
  readonly watches: Watches;
  readonly throttle: Throttle;
  readonly localSessions: SessionTracker;
  readonly admission: Admission;
  readonly connections: Connections;
  private readonly hold: Hold;
  private reviewedGrants: Grants | undefined;
  /** How many digests the tree had failed when this server last began to serve. */
  private servedMismatches = 0;
  onWord: WordHandler = (call) => void call.end();
  private readonly greeter: Greeter = {
    admit: (connection, request) => this.admission.admit(connection, request),
    answerWord: (call) => this.onWord(call),
  };

  constructor(
    private readonly config: Config,
    limits: ClientLimits,
    ports: Ports,
    credentials: Credentials,
    private readonly state: { readonly tree: Tree },
    events: Events,
    readonly audit: Audit | undefined,
    readonly passwords: SessionPasswords,
    readonly deadlines: MemberDeadlines,
  ) {
    const { clock } = ports;
    this.route = new Route(config.serverId, clock, ports.random);
    this.watches = new Watches(config, clock);
    this.throttle = new Throttle(config.maxOutstandingRequests);
    this.localSessions = new SessionTracker(clock, config.tickMs, (id) =>
      this.admission.attached.get(id)?.connection.close(),
    );
    const { stats, route, watches, throttle, localSessions } = this;
    const reads = new Reads(config, watches);
    const parts = {
      config,
      limits,
      clock,
      state,
      stats,
      route,
      watches,
      reads,
      listings: new Listings(state, reads, clock, limits.namesPerTurn),
      throttle,
      localSessions,
      audit,
      passwords,
      deadlines,
      userLoads: new Map(),
      events,
    };
    this.admission = new Admission(parts, ports, credentials);
    this.connections = new Connections(config, ports, stats, limits, throttle);
    const { admission, connections } = this;
    deadlines.onUnlisted = (sessionId) => {
      const session = admission.attached.get(sessionId);
      if (session?.isOpen) session.connection.close(true);
    };
    this.hold = new Hold(config.holdMs, ports, { route, admission, connections, events, gaveUp: () => this.dismiss() });
  }

  accept(stream: Stream, isSecure: boolean): void {
    this.connections.accept(stream, isSecure, this.greeter);
  }

  /** With a leader, all that the tree holds is committed. Without one, only read-only clients are served. */
  serve(leader: LeaderRoute | undefined, epochZxid: Zxid): void {
    const { tree } = this.state;
    // Only a tree that has served before has a listener.
    const isSameTree = tree.listener === this.watches;
    const wasWrong = tree.digestMismatches > this.servedMismatches;
    tree.listener = this.watches;
    this.servedMismatches = tree.digestMismatches;
    if (!leader) this.dismiss();
    else if (tree.journal) tree.journal.isTreeExact = true;
    this.route.open(leader, epochZxid);
    if (leader && this.route.isHeld) this.hold.resume(leader, isSameTree, wasWrong);
  }

  /** All that the tree holds is committed, and it may have other grants than at the last call. */
  reviewUsers(): void {
    const { grants } = this.state.tree;
    if (!grants || grants === this.reviewedGrants) return;
    this.reviewedGrants = grants;
    for (const { gate } of this.admission.attached.values()) gate.review(grants);
  }

  /** The role has ended. Clients that had a leader are held for the next, and any others are sent away. */
  standDown(): void {
    const { route, config } = this;
    const { leader } = route;
    route.close();
    if (leader && config.holdMs > 0) this.hold.begin(leader);
    else if (!route.isHeld) this.dismiss();
  }

  /** Ends any hold, and every session's connection. */
  dismiss(): void {
    this.hold.end();
    this.localSessions.sessions.clear();
  }

  close(): void {
    this.dismiss();
    this.localSessions.stop();
    this.connections.close();
  }
}
