import type { Timer } from "../../base/ports.ts";
import { Code, Op } from "../../protocol/codes.ts";
import { operationOf } from "../../protocol/operations.ts";
import type { Identity } from "../../protocol/records.ts";
import { ownWrite } from "../../protocol/write.ts";
import { isSuper } from "../auth/acl.ts";
import type { ClientAuth } from "../auth/client-auth.ts";
import type { Grants } from "../auth/grants.ts";
import { ANYONE, type User } from "../auth/users.ts";
import type { Config } from "../config/config.ts";
import type { Connection } from "./connection.ts";
import type { Replies, ReplyParts } from "./replies.ts";
import type { Route } from "./route.ts";

/** A user that has been quiet may send this long's worth of requests at once. */
const BURST_MS = 1000;
/** Clients ping about three times in a timeout. So many more pass without counting against the rate. */
const FREE_PINGS_PER_TIMEOUT = 10;
/** The clients of members that fail bring their watches along, and may take a user this many times past its limit. */
const RESTORED_WATCHES_FACTOR = 10;

export interface GateParts extends ReplyParts {
  readonly config: Config;
  readonly route: Route;
  /** By the user's name. */
  readonly userLoads: Map<string, UserLoad>;
}

interface GatedSession {
  readonly auth: ClientAuth;
  readonly connection: Connection;
  readonly replies: Replies;
  readonly timeoutMs: number;
  readonly outstanding: number;
  readonly isOpen: boolean;
  readonly isLocal: boolean;
}

/** What one user takes of this server. */
export class UserLoad {
  readonly sessions = new Set<GatedSession>();
  /** At least the weight of its watches. They are counted again only when this reaches the limit. */
  watchesAtMost = 0;
  /** When its latest request is due, at its rate. */
  dueMs = -Infinity;
}

/**
 * Stands before one connection's requests while there are grants. It sends strangers away, holds a user to its limits,
 * and lets no read be judged by grants that may be out of date. The grants themselves are checked where ACLs are.
 */
export class UserGate {
  /** Under these grants, the rest of this run of requests need not ask. The session clears it, also at a login. */
  openFor: Grants | undefined;
  /** The next three fields follow from these two. */
  private grants: Grants | undefined;
  private identities: readonly Identity[] | undefined;
  private isOperator = false;
  private user: User | undefined;
  private load: UserLoad | undefined;
  private wasNamedUser = false;
  /** When the request at the head was first offered, and when the user's rate lets it pass. */
  private offeredMs: number | undefined;
  private dueMs: number | undefined;
  private timer: Timer | undefined;
  private freePingMs = -Infinity;

  constructor(
    private readonly session: GatedSession,
    private readonly parts: GateParts,
  ) {}

  /** A certificate tells the user at the handshake, so one with too many connections gets no further session. */
  admits(grants: Grants): boolean {
    const name = grants.userOf(this.session.auth.identities)?.name ?? ANYONE;
    return name === ANYONE || this.recognize(grants);
  }

  /** The grants have changed. A removed user's session ends now, and not at its next request. */
  review(grants: Grants): void {
    const { isOpen, auth } = this.session;
    if (grants.nameOf(auth.identities) !== undefined) this.wasNamedUser = true;
    else if (isOpen && this.isRemoved(grants)) this.endSession();
  }

  /** False if the request must wait, or the connection has been closed. */
  passes(grants: Grants, xid: number, op: number, nowMs: number): boolean {
    if (op === Op.closeSession) return true;
    if (op === Op.auth) return this.isDue(nowMs);
    this.offeredMs ??= nowMs;
    if (op === Op.sasl) return this.isCurrent(this.offeredMs);
    if (!this.recognize(grants)) return false;
    if (this.isOperator) return true;
    const { user } = this;
    if (!user) return this.isCurrent(this.offeredMs) && this.dismiss(grants, xid);
    if (op === Op.ping) return this.isFreePing(nowMs) || this.isDue(nowMs);
    // The leader judges a write.
    const isWrite = operationOf(op)?.kind === "write";
    if (!isWrite && !this.isCurrent(this.offeredMs)) return false;
    if (user.limits.rate !== undefined) return this.isDue(nowMs);
    if (!isWrite && this.offeredMs === nowMs) this.openFor = grants;
    return true;
  }

  /** The request that passed has been taken. */
  taken(): void {
    this.offeredMs = this.dueMs = undefined;
  }

  readonly mayAddWatch = (weight: number, isRestored: boolean): boolean => {
    const { load } = this;
    const limit = (this.user?.limits.watches ?? Infinity) * (isRestored ? RESTORED_WATCHES_FACTOR : 1);
    if (!load || limit === Infinity || !this.parts.state.tree.grants) return true;
    if (load.watchesAtMost + weight > limit) {
      load.watchesAtMost = 0;
      for (const { replies } of load.sessions) load.watchesAtMost += this.parts.watches.weightHeldBy(replies);
    }
    load.watchesAtMost += weight;
    return load.watchesAtMost <= limit;
  };

  leave(): void {
    this.timer?.cancel();
    this.load?.sessions.delete(this.session);
    this.load = this.timer = this.dueMs = undefined;
  }

  /** False if the user has too many connections, and this one has been closed. */
  private recognize(grants: Grants): boolean {
    const { session } = this;
    const { identities } = session.auth;
    if (grants === this.grants && identities === this.identities) return true;
    this.leave();
    this.grants = grants;
    this.identities = identities;
    this.isOperator = identities.some(isSuper);
    this.user = grants.userOf(identities);
    if (this.wasNamedUser && this.user?.name === ANYONE) this.user = undefined;
    if (!this.user) return true;
    const { name, limits } = this.user;
    const { userLoads, stats } = this.parts;
    const load = userLoads.get(name) ?? new UserLoad();
    userLoads.set(name, load);
    if (load.sessions.size >= (limits.connections ?? Infinity)) {
      stats.counters.rejected++;
      session.connection.warn("Refused a connection over its user's limit", { user: name });
      session.connection.close();
      return false;
    }
    this.wasNamedUser = name !== ANYONE;
    this.load = load;
    load.sessions.add(session);
    load.watchesAtMost = Infinity;
    return true;
  }

  /** A read-only server cannot know the grants. */
  private isCurrent(offeredMs: number): boolean {
    const { route, config } = this.parts;
    const { connection } = this.session;
    if (route.leader) return !config.membership || route.isCurrentFor(offeredMs) || route.wait(connection);
    connection.close();
    return false;
  }

  private isFreePing(nowMs: number): boolean {
    if (nowMs < this.freePingMs) return false;
    this.freePingMs = nowMs + this.session.timeoutMs / FREE_PINGS_PER_TIMEOUT;
    return true;
  }

  /** Each request reserves the user's next free moment, so its connections take turns. */
  private isDue(nowMs: number): boolean {
    const { load } = this;
    const rate = this.user?.limits.rate;
    if (!load || rate === undefined) return true;
    this.dueMs ??= load.dueMs = Math.max(load.dueMs, nowMs - BURST_MS) + 1000 / rate;
    if (this.dueMs <= nowMs) return true;
    this.timer ??= this.parts.clock.after(Math.ceil(this.dueMs - nowMs), () => {
      this.timer = undefined;
      this.session.connection.markDirty();
    });
    return false;
  }

  private isRemoved(grants: Grants): boolean {
    const { identities } = this.session.auth;
    if (grants.nameOf(identities) !== undefined || identities.some(isSuper)) return false;
    return this.wasNamedUser || grants.isRemoved(identities);
  }

  /** A session with ephemerals ends too. Its client would come back again and again, and so keep its locks. */
  private dismiss(grants: Grants, xid: number): false {
    const { replies, connection, outstanding } = this.session;
    if (outstanding > 0) return false;
    replies.dismiss(xid, Code.SessionClosedRequireAuth, 0n);
    const hasEphemerals = this.parts.state.tree.store.ephemerals.newestOf(replies.sessionId, 1).length > 0;
    if (hasEphemerals || this.isRemoved(grants)) this.endSession();
    else connection.warn("Refused a client that is no user", {});
    return false;
  }

  private endSession(): void {
    const { replies, connection, isLocal } = this.session;
    connection.warn("Ended the session of a client that is no longer a user", {});
    connection.close();
    if (!isLocal) this.parts.route.leader?.submit(ownWrite(replies.sessionId, Op.closeSession));
  }
}
