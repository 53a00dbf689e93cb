import type { Ports, Stream } from "../../base/ports.ts";
import type { Zxid } from "../../base/zxid.ts";
import type { Credentials } from "../auth/credentials.ts";
import type { Config } from "../config/config.ts";
import { SessionTracker } from "../sessions/tracker.ts";
import type { Tree } from "../state/tree/tree.ts";
import { Watches } from "../state/watches/watches.ts";
import type { LeaderRoute } from "../zab/context.ts";
import type { Events } from "../zab/events.ts";
import { Admission } from "./admission.ts";
import type { Audit } from "./audit.ts";
import type { Greeter, WordHandler } from "./connection.ts";
import { Connections } from "./connections.ts";
import { Reads } from "./reads.ts";
import { Route } from "./route.ts";
import { ClientStats } from "./stats.ts";
import { Throttle } from "./throttle.ts";

/** The frontend as a replica sees it. It puts the parts together, and starts and stops their service. */
export class Clients {
  readonly stats = new ClientStats();
  readonly route = new Route();
  readonly watches: Watches;
  readonly throttle: Throttle;
  readonly localSessions: SessionTracker;
  readonly admission: Admission;
  readonly connections: Connections;
  onWord: WordHandler = (call) => void call.end();
  private readonly greeter: Greeter = {
    admit: (connection, request) => this.admission.admit(connection, request),
    answerWord: (call) => this.onWord(call),
  };

  constructor(
    config: Config,
    ports: Ports,
    credentials: Credentials,
    private readonly state: { readonly tree: Tree },
    events: Events,
    readonly audit: Audit | undefined,
  ) {
    const { clock } = ports;
    this.watches = new Watches(config);
    this.throttle = new Throttle(config.maxOutstandingRequests);
    this.localSessions = new SessionTracker(clock, config.tickMs, (id) =>
      this.admission.attached.get(id)?.connection.close(),
    );
    const { stats, route, watches, throttle, localSessions } = this;
    const reads = new Reads(config, watches);
    const parts = { config, clock, state, stats, route, watches, reads, throttle, localSessions, audit, events };
    this.admission = new Admission(parts, ports, credentials);
    this.connections = new Connections(config, ports, stats, throttle);
  }

  accept(stream: Stream, isSecure: boolean): void {
    this.connections.accept(stream, isSecure, this.greeter);
  }

  /** With no leader it serves read-only clients. */
  serve(leader: LeaderRoute | undefined, epochZxid: Zxid): void {
    this.state.tree.listener = this.watches;
    Object.assign(this.route, { isServing: true, leader, epochZxid });
  }

  /** Replies that are ready still leave. */
  standDown(): void {
    Object.assign(this.route, { isServing: false, leader: undefined });
    for (const session of [...this.admission.attached.values()]) session.connection.close();
    this.localSessions.sessions.clear();
  }

  close(): void {
    this.localSessions.stop();
    this.connections.close();
  }
}
