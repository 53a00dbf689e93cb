import type { Ports } from "../../base/ports.ts";
import { Summary } from "../../base/summary.ts";
import { hex, type SessionId } from "../../base/zxid.ts";
import { Code, Op } from "../../protocol/codes.ts";
import { Reader, Writer } from "../../protocol/jute.ts";
import { resumeRecord } from "../../protocol/resumption.ts";
import type { Write } from "../../protocol/write.ts";
import type { Config } from "../config/config.ts";
import type { Membership } from "../config/membership.ts";
import { SessionTracker } from "../sessions/tracker.ts";
import { Preparer } from "../state/prepare/preparer.ts";
import { Reaper } from "../state/prepare/reaper.ts";
import type { Tree } from "../state/tree/tree.ts";
import type { LeaderRoute, Proposer, RequestProcessor } from "../zab/context.ts";
import type { Events } from "../zab/events.ts";

const NO_BODY = new Reader();

/** What only the leader does: it turns every server's writes into txns, and decides when sessions and nodes expire. */
export class WriteProcessor implements RequestProcessor, LeaderRoute {
  readonly tracker: SessionTracker;
  proposalBytes = new Summary();
  private readonly preparer: Preparer;
  private readonly reaper: Reaper;
  private readonly out = new Writer();
  private readonly txn = new Reader();

  constructor(
    private readonly config: Config,
    private readonly ports: Ports,
    tree: Tree,
    private readonly proposer: Proposer,
    private readonly events: Events,
  ) {
    this.preparer = new Preparer(tree, config, ports.log, {
      acceptsLocalSessions: config.localSessionsEnabled,
      reconfigure: (request, zxid) => proposer.planReconfig(request, zxid),
    });
    this.reaper = new Reaper(tree, config, ports.clock, (write) => this.submit(write));
    this.tracker = new SessionTracker(ports.clock, config.tickMs, (sessionId) => this.expire(sessionId));
    // A new leader cannot know who has been heard from, so every session gets its whole timeout again.
    for (const [sessionId, timeoutMs] of tree.sessions) this.tracker.add(sessionId, timeoutMs);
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
    const zxid = this.proposer.nextZxid();
    if (zxid === undefined) return;
    this.events.preparing?.(write, origin);
    const { out } = this;
    out.length = 0;
    const failure = this.track(origin, write) ?? this.refuseIfTooLarge(write);
    this.preparer.prepare(write, zxid, this.ports.clock.wallMs(), out, failure);
    this.proposalBytes.record(out.length);
    this.proposer.propose(this.txn.point(out, 0, out.length));
  }

  changeMembers(membership: Membership): void {
    const text = membership.withVersion(this.proposer.nextZxid() ?? 0n).toString();
    const body = new Reader(new Writer().string(text).written());
    this.submit({ sessionId: 0n, cxid: 0, op: Op.reconfig, body, identities: [] });
  }

  sync(_sessionId: SessionId, done: () => void): void {
    this.proposer.sync(done);
  }

  revalidate(sessionId: SessionId, timeoutMs: number, done: (isLive: boolean) => void): void {
    // A leader that is stepping down could not log the resume. The client waits for the next.
    if (this.proposer.nextZxid() !== undefined) done(this.revalidateFor(this.config.serverId, sessionId, timeoutMs));
  }

  revalidateFor(origin: number, sessionId: SessionId, timeoutMs: number): boolean {
    const session = this.tracker.touch(sessionId, timeoutMs);
    if (session) session.owner = origin;
    // Ownership dies with this leader, so the server that the client has left learns of the move from the log.
    // An unknown session may be that server's local one, even if this server allows none.
    if (this.config.membership) this.request(origin, resumeRecord(sessionId, origin));
    return session !== undefined;
  }

  touch(sessionId: SessionId, timeoutMs?: number): void {
    this.tracker.touch(sessionId, timeoutMs);
  }

  remainingTimes(): Map<SessionId, number> {
    const nowMs = this.ports.clock.monotonicMs();
    return new Map([...this.tracker.sessions].map(([id, { deadlineMs }]) => [id, Math.ceil(deadlineMs - nowMs)]));
  }

  inheritDeadlines(remainingMs: ReadonlyMap<SessionId, number>): void {
    const nowMs = this.ports.clock.monotonicMs();
    for (const [sessionId, ms] of remainingMs) {
      const session = this.tracker.sessions.get(sessionId);
      if (session && !session.wasHeard) session.deadlineMs = nowMs + ms;
    }
  }

  applied(): void {
    this.preparer.forgetApplied();
  }

  stop(): void {
    this.tracker.stop();
    this.reaper.stop();
  }

  /** Keeps the sessions in step with the write. Returns an error code if the write must fail. */
  private track(origin: number, { sessionId, op, body }: Write): number | undefined {
    const { tracker } = this;
    if (op === Op.createSession) {
      if (body.remaining >= 4) tracker.add(sessionId, body.view.getInt32(body.offset), origin);
    } else if (op === Op.closeSession) {
      tracker.sessions.delete(sessionId);
    } else {
      const session = tracker.sessions.get(sessionId);
      if (!session) return undefined;
      session.owner ??= origin;
      if (session.owner !== origin) return Code.SessionMoved;
    }
    return undefined;
  }

  private refuseIfTooLarge({ sessionId, body }: Write): number | undefined {
    const limit = this.proposer.maxRequestBytes ?? this.config.maxPacketBytes;
    this.preparer.limitTo(limit);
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

  private expire(sessionId: SessionId): void {
    this.ports.log.info("A session expired", { session: hex(sessionId) });
    this.submit({ sessionId, cxid: 0, op: Op.closeSession, body: NO_BODY, identities: [] });
  }
}
