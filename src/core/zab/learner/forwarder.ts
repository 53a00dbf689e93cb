import type { Clock } from "../../../base/ports.ts";
import { Queue } from "../../../base/queue.ts";
import { oncePerTurn } from "../../../base/turn.ts";
import type { SessionId, Zxid } from "../../../base/zxid.ts";
import { Op } from "../../../protocol/codes.ts";
import { DecodeError, Reader, Writer } from "../../../protocol/jute.ts";
import { writeIdentity } from "../../../protocol/records.ts";
import type { Write } from "../../../protocol/write.ts";
import { type Channel, NO_ZXID, Packet } from "../channel.ts";
import type { LeaderRoute } from "../context.ts";

const SYNC_BODY = new Reader(new Writer().string("/").written());
/** Goes in place of a write that the leader could not read. Its empty path earns it BadArguments, in its turn. */
const DOOMED_WRITE = { op: Op.setData, body: new Reader(new Writer().string("").int(-1).int(-1).written()) };

/** Carries a learner's clients' requests to the leader. Answers have no id, and come in the order asked. */
export class Forwarder implements LeaderRoute {
  private readonly syncs = new Queue<() => void>();
  private readonly revalidations = new Queue<{ readonly sessionId: SessionId; done(isLive: boolean): void }>();
  private confirmed: (() => void) | undefined;
  private readonly touched = new Map<SessionId, number>();
  private transferRefused: ((cause: string) => void) | undefined;

  readonly flushSoon: () => void;
  pingedMs: number | undefined;

  constructor(
    private readonly channel: Channel,
    readonly resumesLoggedAfter: number | undefined,
    private readonly maxRequestBytes: number,
    private readonly clock: Clock,
  ) {
    if (resumesLoggedAfter === undefined) this.pingedMs = clock.monotonicMs();
    this.flushSoon = oncePerTurn(clock, () => channel.flush());
  }

  submit(write: Write): void {
    const { sessionId, cxid, identities } = write;
    const { op, body } = write.body.remaining > this.maxRequestBytes ? DOOMED_WRITE : write;
    const { out } = this.channel;
    out.int(Packet.request).int(-1).int(-1);
    const start = out.beginSized();
    out.long(sessionId).int(cxid).int(op).rest(body).endSized(start).vector(identities, writeIdentity);
    this.flushSoon();
  }

  sync(sessionId: SessionId, done: () => void): void {
    this.syncs.push(done);
    this.submit({ sessionId, cxid: 0, op: Op.sync, body: SYNC_BODY, identities: [] });
  }

  revalidate(sessionId: SessionId, timeoutMs: number, done: (isLive: boolean) => void): void {
    this.revalidations.push({ sessionId, done });
    this.channel.send(Packet.revalidate, NO_ZXID, new Writer().long(sessionId).int(timeoutMs).written());
    this.flushSoon();
  }

  /** One at a time. */
  confirm(done: () => void): void {
    this.confirmed = done;
    if (this.pingedMs !== undefined) return;
    this.channel.send(Packet.confirm, NO_ZXID);
    this.flushSoon();
  }

  touch(sessionId: SessionId, timeoutMs: number): void {
    this.touched.set(sessionId, Math.max(timeoutMs, this.touched.get(sessionId) ?? 0));
  }

  /** Only under a Zabra leader. If it agrees, no answer comes but the handover itself. */
  requestTransfer(target: number | undefined, refused: (cause: string) => void): void {
    this.transferRefused = refused;
    const data = target === undefined ? null : new Writer().longNumber(target).written();
    this.channel.send(Packet.transfer, NO_ZXID, data);
    this.flushSoon();
  }

  /** Takes the packet at which the channel stands. */
  receive(): void {
    const { channel } = this;
    if (channel.type === Packet.ping) this.answerPing(channel.zxid);
    else if (channel.type === Packet.sync) this.syncAnswered();
    else if (channel.type === Packet.revalidate) this.revalidationAnswered(channel.data);
    else if (channel.type === Packet.confirm) this.confirmationAnswered();
    else if (channel.type === Packet.transfer) this.transferRefused?.(channel.data.copyOfRest().toString());
    else channel.unexpected("in the phase upToDate");
  }

  /** The list of sessions heard from is never null, even when it is empty. */
  private answerPing(zxid: Zxid): void {
    const sessions = new Writer();
    for (const [sessionId, timeoutMs] of this.touched) sessions.long(sessionId).int(timeoutMs);
    this.touched.clear();
    this.channel.send(Packet.ping, zxid, sessions.written());
    this.flushSoon();
    if (this.pingedMs === undefined) return;
    this.pingedMs = this.clock.monotonicMs();
    this.confirmationAnswered();
  }

  private confirmationAnswered(): void {
    const done = this.confirmed;
    this.confirmed = undefined;
    done?.();
  }

  private syncAnswered(): void {
    const done = this.syncs.shift();
    if (!done) throw new DecodeError("it answered a sync that was not sent");
    done();
  }

  private revalidationAnswered(data: Reader): void {
    const asked = this.revalidations.shift();
    if (asked?.sessionId !== data.long()) throw new DecodeError("it answered about another session");
    asked.done(data.boolean());
  }
}
