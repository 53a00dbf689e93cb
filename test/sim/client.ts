import type { Stream, Timer } from "../../src/base/ports.ts";
import { hex, type SessionId } from "../../src/base/zxid.ts";
import { Code, Op, opName, Xid } from "../../src/protocol/codes.ts";
import { readConnectResponse, writeConnectRequest } from "../../src/protocol/handshake.ts";
import { Inbox } from "../../src/protocol/inbox.ts";
import { type Reader, Writer } from "../../src/protocol/jute.ts";
import { type Request, writeRequest } from "../../src/protocol/requests.ts";
import type { Entry, SessionRecord } from "./checks/proposals.ts";
import { type Call, checkRead, checkReply, type Reply } from "./checks/replies.ts";
import { type SentWrite, writeTag } from "./checks/sent-writes.ts";
import { WatchChecks } from "./checks/watches.ts";
import { SimClock } from "./clock.ts";
import type { SimHost } from "./network.ts";
import { CLIENT_PORT } from "./setup.ts";
import { check } from "./timeline.ts";
import type { World } from "./world.ts";

const DIAL_TIMEOUT_MS = 300;
const MAX_REPLY_BYTES = 1 << 24;
const NOT_WRITES: ReadonlySet<number> = new Set([Op.sync, Op.ping, Op.addWatch, Op.setWatches2]);

interface OwnSession extends SessionRecord {
  readonly id: SessionId;
  readonly password: Buffer;
  readonly watches: WatchChecks;
}

/** A client on the wire, with one connection at a time. It retries nothing, and has every answer checked. */
export class SimClient {
  readonly host: SimHost;
  readonly pending: Call[] = [];
  state: "closed" | "opening" | "open" | "read-only" = "closed";
  session: OwnSession | undefined;
  /** The latest txn that it has seen, in any session. */
  seen: Entry;
  /** When it began to connect, and when it last got an answer or began to wait for one. */
  dialledMs = 0;
  waitingSinceMs = 0;
  acknowledgedWrites = 0;
  /** It numbers its requests from 1 on each connection, as kazoo does. Java's client counts on. */
  restartsXids = false;
  /** The server that it dialled last. */
  server: string | undefined;
  /** Hears that a server has let it in. */
  onOpen: () => void = () => undefined;
  private dial: Timer | undefined;
  private stream: Stream | undefined;
  private lastWrite: SentWrite | undefined;
  private nextXid = 1;

  constructor(
    private readonly world: World,
    readonly name: string,
    readonly timeoutMs: number,
  ) {
    this.host = world.network.addHost(name, new SimClock(world.scheduler));
    this.seen = world.proposals.committed[0] as Entry;
  }

  /** Resumes its session there, or starts one. */
  connect(server: string, acceptsReadOnly = false): void {
    this.disconnect();
    this.state = "opening";
    this.server = server;
    if (this.restartsXids) this.nextXid = 1;
    this.dialledMs = this.waitingSinceMs = this.world.scheduler.nowMs;
    this.dial = this.host.dial({ host: server, port: CLIENT_PORT }, DIAL_TIMEOUT_MS, (stream) => {
      this.dial = undefined;
      if (stream instanceof Error) this.state = "closed";
      else this.greet(stream, acceptsReadOnly);
    });
  }

  /** What it has sent may still arrive. */
  disconnect(): void {
    this.dial?.cancel();
    this.stream?.close();
    this.dial = this.stream = this.lastWrite = undefined;
    this.state = "closed";
    this.pending.length = 0;
    this.session?.watches.disconnected();
  }

  /** Leaves the session to expire. */
  abandon(): void {
    this.disconnect();
    this.session = undefined;
  }

  send(request: Request): Call {
    const { world } = this;
    const xid = { [Op.ping]: Xid.ping, [Op.setWatches2]: Xid.setWatches }[request.op as number] ?? this.nextXid++;
    const isWrite = !NOT_WRITES.has(request.op) && !("watch" in request);
    const write = isWrite ? world.proposals.sent.add({ request, previous: this.lastWrite }) : undefined;
    this.lastWrite = write ?? this.lastWrite;
    const call: Call = { xid, request, write, sentAfter: world.proposals.last };
    if (this.pending.push(call) === 1) this.waitingSinceMs = world.scheduler.nowMs;
    this.writeFrame((out) => {
      writeRequest(out.int(xid).int(request.op), request);
      if (write) writeTag(out, write);
    });
    return call;
  }

  private writeFrame(writeBody: (out: Writer) => void): void {
    const out = new Writer();
    const start = out.beginSized();
    writeBody(out);
    this.stream?.write(out.endSized(start).written());
  }

  private greet(stream: Stream, readOnly: boolean): void {
    const { session, timeoutMs } = this;
    const inbox = new Inbox();
    const onData = (bytes: Buffer): void => {
      this.world.timeline.absorb(bytes);
      this.waitingSinceMs = this.world.scheduler.nowMs;
      inbox.lend(bytes);
      while (this.stream === stream) {
        const frame = inbox.nextFrame(MAX_REPLY_BYTES);
        if (!frame) break;
        if (this.state === "opening") this.opened(frame, stream.remote.host);
        else this.receive(frame);
      }
      inbox.keep();
    };
    this.stream = stream;
    stream.attach({ onData, onDrain: () => undefined, onClose: () => this.disconnect() });
    if (session) session.handshakes++;
    const identity = { sessionId: session?.id ?? 0n, password: session?.password ?? Buffer.alloc(16) };
    this.writeFrame((out) =>
      writeConnectRequest(out, { ...identity, timeoutMs, readOnly, lastZxidSeen: this.seen.zxid }),
    );
  }

  private opened(frame: Reader, server: string): void {
    const { proposals, timeline, setup } = this.world;
    const { sessionId: id, password, timeoutMs, readOnly } = readConnectResponse(frame);
    if (timeoutMs === 0) {
      const ownId = this.session?.id ?? 0n;
      // A local session is known to one server only, which may be making it global just now.
      const hasEnded = setup.localSessions || !proposals.last.step.sessions.has(ownId);
      check(hasEnded, "sessions", () => `${server} tells ${this.name} that ${hex(ownId)} has expired, and it has not`);
      timeline.note(this.name, `is told by ${server} that its session has expired`);
      this.abandon();
    } else if (readOnly) {
      timeline.count("paths", "read-only session");
      this.state = "read-only";
    } else {
      timeline.note(this.name, `has the session ${hex(id)} on ${server}`);
      if (this.session) timeline.count("work", "sessions resumed");
      else check(!proposals.sessions.has(id), "sessions", () => `${server} gives out ${hex(id)} a second time`);
      const watches = this.session?.watches ?? new WatchChecks(this.name, proposals);
      this.session ??= { id, password, watches, handshakes: 1, safeUntilMs: 0, lastCommittedTag: -1 };
      this.session.safeUntilMs = this.dialledMs + timeoutMs;
      proposals.sessions.set(id, this.session);
      this.state = "open";
      this.send(watches.restoreRequest(this.seen.zxid));
      this.onOpen();
    }
  }

  private receive(frame: Reader): void {
    const { name, session } = this;
    const { proposals, timeline } = this.world;
    const [xid, zxid, code] = [frame.int(), frame.long(), frame.int()];
    if (xid === Xid.notification) {
      const [type, , path] = [frame.int(), frame.int(), frame.string()];
      timeline.count("work", "watch events");
      session?.watches.notified(zxid, [type, path]);
      return;
    }
    const call = this.pending.shift();
    check(call?.xid === xid, "FIFO order", () => `${name} gets the answer to ${xid} in place of ${call?.xid}`);
    const reply = { entry: proposals.entryOf(zxid, name), code, body: frame };
    call.answer = { code, entry: reply.entry };
    if (this.state === "read-only") this.receiveReadOnly(call, reply);
    // A local session ends without a txn.
    else if (
      call.request.op === Op.closeSession &&
      reply.entry.write !== call.write &&
      this.world.setup.localSessions
    ) {
      this.abandon();
    } else this.receiveFromQuorum(call, reply);
  }

  /** Such a server may show txns that are not committed, so this client does not count them as seen. */
  private receiveReadOnly({ request, write }: Call, reply: Reply): void {
    if (!write && request.op !== Op.sync) checkRead(this.name, request, reply);
    else check(reply.code === Code.NotReadOnly, "read-only mode", () => `${this.name} got to ${opName(request.op)}`);
  }

  private receiveFromQuorum(call: Call, reply: Reply): void {
    const { proposals, timeline } = this.world;
    checkReply(this.name, proposals, this.seen, call, reply);
    this.session?.watches.answered(call.request, reply.entry);
    this.seen = reply.entry;
    if (call.write) this.acknowledgedWrites++;
    timeline.count("work", call.write ? "writes acknowledged" : call.request.op === Op.sync ? "syncs" : "reads");
    if (call.request.op === Op.closeSession) this.abandon();
  }
}
