import type { Ports } from "../../base/ports.ts";
import { Summary } from "../../base/summary.ts";
import { hex, type SessionId, type Zxid } from "../../base/zxid.ts";
import { Code, Op } from "../../protocol/codes.ts";
import { Reader, Writer } from "../../protocol/jute.ts";
import { resumeRecord } from "../../protocol/resumption.ts";
import { ENDING_TIMEOUT_MS } from "../../protocol/txn-header.ts";
import { ownWrite, type Write } from "../../protocol/write.ts";
import type { Config } from "../config/config.ts";
import type { Membership } from "../config/membership.ts";
import { LeaderDeadlines } from "../sessions/leader-deadlines.ts";
import type { MemberDeadlines } from "../sessions/member-deadlines.ts";
import { SessionTracker, type TrackedSession } from "../sessions/tracker.ts";
import { CHANGE_MEMBERS, DELETE_EPHEMERALS, Preparer } from "../state/prepare/preparer.ts";
import { Reaper } from "../state/prepare/reaper.ts";
import type { Tree } from "../state/tree/tree.ts";
import type { LeaderRoute, Proposer, RequestProcessor } from "../zab/context.ts";
import type { Events } from "../zab/events.ts";
import { SessionCloser } from "./session-closer.ts";

/** What only the leader does: it turns every server's writes into txns, and decides when sessions and nodes expire. */
export class WriteProcessor implements RequestProcessor, LeaderRoute {
  readonly tracker: SessionTracker;
  proposalBytes = new Summary();
  private readonly preparer: Preparer;
  private readonly reaper: Reaper;
  private readonly closer: SessionCloser;
  private readonly out = new Writer();
  private readonly txn = new Reader();

  constructor(
    private readonly config: Config,
    private readonly ports: Ports,
    private readonly tree: Tree,
    private readonly proposer: Proposer,
    private readonly events: Events,
    private readonly deadlines: MemberDeadlines,
    maxClosedNodes: number,
  ) {
    this.preparer = new Preparer(tree, config, ports.log, {
      acceptsLocalSessions: config.localSessionsEnabled,
      reconfigure: (request, zxid) => proposer.planReconfig(request, zxid),
      mayGrant: () => proposer.allEnforceGrants?.() ?? true,
    });
    this.reaper = new Reaper(tree, config, ports.clock, (write) => this.submit(write));
    this.tracker = new SessionTracker(ports.clock, config.tickMs, (id, session) => this.expire(id, session));
    const proposeOwn = (write: Write): Zxid | undefined => this.propose(config.serverId, write);
    this.closer = new SessionCloser(tree, ports.clock, maxClosedNodes, {
      markEnding: (sessionId) => proposeOwn(ownWrite(sessionId, Op.createSession, new Writer().int(ENDING_TIMEOUT_MS))),
      deleteEphemerals: (sessionId, count) =>
        proposeOwn(ownWrite(sessionId, DELETE_EPHEMERALS, new Writer().int(count))),
      close: (sessionId, request) =>
        request ? this.propose(request.origin, request.write) : proposeOwn(ownWrite(sessionId, Op.closeSession)),
    });
    // Each session has its whole timeout, until `LeaderDeadlines` knows better.
    for (const [sessionId, timeoutMs] of tree.sessions) {
      if (timeoutMs === ENDING_TIMEOUT_MS) this.closer.resume(sessionId);
      else this.tracker.add(sessionId, timeoutMs);
    }
  }

  get quotaRefusals(): ReadonlyMap<string, number> {
    return this.preparer.quotaRefusals;
  }

  get resumesLoggedAfter(): number | undefined {
    return this.proposer.resumesLoggedAfter;
  }

  confirm(done: () => void): void {
    this.proposer.confirm(done);
  }

  submit(write: Write): void {
    this.request(this.config.serverId, write);
  }

  request(origin: number, write: Write): void {
    if (write.op === Op.closeSession) this.close(origin, write);
    else this.propose(origin, write, this.track(origin, write) ?? this.refuseIfTooLarge(write));
  }

  changeMembers(membership: Membership): void {
    const text = membership.withVersion(this.proposer.nextZxid() ?? 0n).toString();
    this.submit(ownWrite(0n, CHANGE_MEMBERS, new Writer().string(text)));
  }

  sync(_sessionId: SessionId, done: () => void): void {
    this.proposer.sync(done);
  }

  revalidate(sessionId: SessionId, timeoutMs: number, done: (isLive: boolean) => void): void {
    // A leader that is stepping down could not log the resume. The client waits for the next.
    if (this.proposer.nextZxid() !== undefined) done(this.revalidateFor(this.config.serverId, sessionId, timeoutMs));
  }

  revalidateFor(origin: number, sessionId: SessionId, timeoutMs: number): boolean {
    this.touchFor(origin, sessionId, timeoutMs);
    const session = this.tracker.sessions.get(sessionId);
    if (session) session.owner = origin;
    // Only this leader knows who owns the session. So the move is logged, and the server that the client has left
    // learns of it there.
    // An unknown session may be that server's local one, even if this server allows none.
    if (this.config.membership) this.propose(origin, resumeRecord(sessionId, origin));
    return session !== undefined;
  }

  touch(sessionId: SessionId, timeoutMs: number): void {
    this.touchFor(this.config.serverId, sessionId, timeoutMs);
  }

  touchFor(origin: number, sessionId: SessionId, timeoutMs?: number): void {
    const session = this.tracker.touch(sessionId, timeoutMs);
    if (!session) return;
    if (!session.servers.includes(origin)) session.servers = [...session.servers, origin];
    if (timeoutMs === undefined || timeoutMs <= session.timeoutMs) return;
    // Later leaders must know of a longer timeout. To ZooKeeper too, a second createSession only sets the timeout.
    session.timeoutMs = timeoutMs;
    this.propose(origin, ownWrite(sessionId, Op.createSession, new Writer().int(timeoutMs)));
  }

  shareDeadlines(members: readonly number[], previousEpoch: number): LeaderDeadlines {
    return new LeaderDeadlines(this.config, this.ports.clock, this.tracker, this.deadlines, members, previousEpoch);
  }

  applied(): void {
    this.preparer.forgetApplied();
    this.closer.applied();
    const { expired } = this.tracker;
    // Sessions end nearly in the order in which they expire.
    for (const sessionId of expired.keys()) {
      if (this.tree.sessions.has(sessionId)) break;
      expired.delete(sessionId);
    }
  }

  stop(): void {
    this.tracker.stop();
    this.reaper.stop();
    this.closer.stop();
  }

  /** Makes one txn. Undefined if the leader is stepping down, and drops the write. */
  private propose(origin: number, write: Write, failure?: number): Zxid | undefined {
    const zxid = this.proposer.nextZxid();
    if (zxid === undefined) return undefined;
    this.events.preparing?.(write, origin);
    const { out } = this;
    out.length = 0;
    this.preparer.limitTo(this.maxRequestBytes);
    this.preparer.prepare(write, zxid, this.ports.clock.wallMs(), out, failure);
    this.proposalBytes.record(out.length);
    this.proposer.propose(this.txn.point(out, 0, out.length));
    return zxid;
  }

  private get maxRequestBytes(): number {
    return this.proposer.maxRequestBytes ?? this.config.maxPacketBytes;
  }

  /**
   * A ZooKeeper member forgets a session at whatever txn answers its closeSession, and its other clients wait for that
   * txn. So its request is never refused or put off.
   */
  private close(origin: number, write: Write): void {
    const { sessionId, cxid } = write;
    const isFromZooKeeper = this.proposer.runsZooKeeper?.(origin) === true;
    if (cxid !== 0 && !isFromZooKeeper && this.hasMoved(origin, sessionId)) {
      this.propose(origin, write, Code.SessionMoved);
      return;
    }
    const isOpen = this.tracker.sessions.delete(sessionId) || this.closer.has(sessionId);
    if (!isOpen || isFromZooKeeper) {
      this.closer.forget(sessionId);
      this.propose(origin, write);
    } else {
      // The body's bytes are valid only during this call, so they are copied.
      const kept = { ...write, body: new Reader(write.body.copyOfRest()) };
      this.closer.end(sessionId, cxid === 0 ? undefined : { origin, write: kept });
    }
  }

  /** Keeps the sessions in step with the write. Returns an error code if the write must fail. */
  private track(origin: number, { sessionId, op, body }: Write): number | undefined {
    if (this.closer.has(sessionId)) return Code.SessionExpired;
    if (op !== Op.createSession) return this.hasMoved(origin, sessionId) ? Code.SessionMoved : undefined;
    if (body.remaining >= 4) this.tracker.add(sessionId, body.view.getInt32(body.offset), origin);
    return undefined;
  }

  private hasMoved(origin: number, sessionId: SessionId): boolean {
    const session = this.tracker.sessions.get(sessionId);
    if (!session) return false;
    session.owner ??= origin;
    return session.owner !== origin;
  }

  private refuseIfTooLarge({ sessionId, body }: Write): number | undefined {
    const limit = this.maxRequestBytes;
    if (body.remaining <= limit) return undefined;
    this.ports.log.warn(
      "Refused a write that is over the jute.maxbuffer of a member. ZooKeeper takes it only as a -D flag",
      {
        session: hex(sessionId),
        bytes: body.remaining,
        limit,
      },
    );
    return Code.BadArguments;
  }

  private expire(sessionId: SessionId, session: TrackedSession): void {
    this.tracker.expired.set(sessionId, session);
    this.ports.log.info("A session expired", { session: hex(sessionId) });
    this.closer.end(sessionId, undefined);
  }
}
