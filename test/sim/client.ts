import type { Timer } from "../../src/base/ports.ts";
import { hex, type SessionId } from "../../src/base/zxid.ts";
import { Code, Op, opName, Xid } from "../../src/protocol/codes.ts";
import { readConnectResponse, writeConnectRequest } from "../../src/protocol/handshake.ts";
import { Inbox } from "../../src/protocol/inbox.ts";
import { type Reader, Writer } from "../../src/protocol/jute.ts";
import { type Request, writeRequest } from "../../src/protocol/requests.ts";
import { addressOfClient, type Caller, credentialOf, withUser } from "./checks/access.ts";
import type { Entry, SessionRecord } from "./checks/proposals.ts";
import { type Call, checkRead, checkReply, type Reply } from "./checks/replies.ts";
import { type SentWrite, writeTag } from "./checks/sent-writes.ts";
import { WatchChecks } from "./checks/watches.ts";
import { SimClock } from "./clock.ts";
import type { Machine } from "./machine.ts";
import type { SimHost } from "./network.ts";
import { CLIENT_PORT } from "./setup.ts";
import type { SimStream } from "./stream.ts";
import { check } from "./timeline.ts";
import type { World } from "./world.ts";

const DIAL_TIMEOUT_MS = 300;
/** A multiRead of the largest nodes is less. */
const MAX_REPLY_BYTES = 32_768;
const FIXED_XIDS: Readonly<Record<number, number>> = {
  [Op.ping]: Xid.ping,
  [Op.auth]: Xid.auth,
  [Op.setWatches]: Xid.setWatches,
  [Op.setWatches2]: Xid.setWatches,
};

function isWrite(request: Request): boolean {
  const isOfOneNode = "flags" in request || "version" in request;
  return isOfOneNode || request.op === Op.multi || request.op === Op.reconfig || request.op === Op.closeSession;
}

interface OwnSession extends SessionRecord {
  readonly id: SessionId;
  readonly password: Buffer;
  readonly watches: WatchChecks;
}

/** A client on the wire, with one connection at a time. It retries nothing, and has every answer checked. */
export class SimClient {
  readonly name: string;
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
  /** It asks for Zabra's extension, and must be granted it. */
  wantsGrant: true | undefined;
  /** Whom it proves to be on each connection. */
  user: string | undefined;
  /** The server that it dialled last. */
  server: string | undefined;
  /** Hears that a server has let it in. */
  onOpen: () => void = () => undefined;
  private dial: Timer | undefined;
  private stream: SimStream | undefined;
  private machine: Machine | undefined;
  /** Who it is to the server, once that has read all that was sent. */
  private caller: Caller;
  private lastWrite: SentWrite | undefined;
  private nextXid = 1;

  constructor(
    private readonly world: World,
    number: number,
    /** What it asks for at its next handshake. */
    public timeoutMs: number,
  ) {
    this.name = `c${number}`;
    this.host = world.network.addHost(addressOfClient(number), new SimClock(world.scheduler));
    this.caller = this.stranger();
    this.seen = world.proposals.committed[0] as Entry;
  }

  /** Resumes its session there, or starts one. */
  connect(server: string, acceptsReadOnly = false): void {
    this.disconnect();
    this.state = "opening";
    this.server = server;
    this.machine = this.world.machines.find(({ name }) => name === server);
    this.caller = this.stranger();
    if (this.restartsXids) this.nextXid = 1;
    this.dialledMs = this.waitingSinceMs = this.world.scheduler.nowMs;
    this.dial = this.host.dial({ host: server, port: CLIENT_PORT }, DIAL_TIMEOUT_MS, (stream) => {
      this.dial = undefined;
      if (stream instanceof Error) this.state = "closed";
      else this.greet(stream as SimStream, acceptsReadOnly);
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

  /** For this connection only. */
  authenticate(user: string): void {
    this.caller = { ...this.caller, identities: withUser(this.caller.identities, user) };
    this.send({ op: Op.auth, scheme: "digest", credential: credentialOf(user) });
  }

  /** It goes on sending meanwhile. */
  stopReading(durationMs: number): void {
    const { stream, world } = this;
    if (!stream) return;
    stream.pause();
    this.host.clock.after(durationMs, () => {
      const { congestedBytes = Infinity, budgetBytes = Infinity } = world.setup.tuning;
      const { unsentBytes } = stream.peer;
      if (unsentBytes > congestedBytes) world.timeline.count("paths", "congested client");
      check(unsentBytes <= budgetBytes + MAX_REPLY_BYTES, "bounded memory", () => {
        return `${stream.remote.host} holds ${unsentBytes} bytes for ${this.name}, with a budget of ${budgetBytes}`;
      });
      stream.resume();
    });
  }

  send(request: Request): Call {
    const { world, session, caller, machine } = this;
    const xid = FIXED_XIDS[request.op] ?? this.nextXid++;
    const sentBeforeTag = world.proposals.sent.nextTag;
    const write = isWrite(request)
      ? world.proposals.sent.add({ request, caller, previous: this.lastWrite })
      : undefined;
    this.lastWrite = write ?? this.lastWrite;
    if (session && request.op === Op.closeSession) session.hasSentClose = true;
    if (request.op !== Op.auth && session?.callers.has(caller) === false) session.callers.set(caller, this.seen.index);
    const noteAnswer = session && machine && this.awaitSignOfLife(session, machine);
    const sessionId = session?.id ?? 0n;
    const call: Call = {
      xid,
      request,
      caller,
      sessionId,
      write,
      sentAfter: world.proposals.last,
      grantsInForce: world.proposals.grantsInForce,
      sentBeforeTag,
      noteAnswer,
    };
    if (this.pending.push(call) === 1) this.waitingSinceMs = world.scheduler.nowMs;
    this.writeFrame((out) => {
      writeRequest(out.int(xid).int(request.op), request);
      if (write) writeTag(out, write);
    });
    return call;
  }

  private awaitSignOfLife(session: OwnSession, machine: Machine): () => void {
    const { sessions, confirmations } = this.world;
    const record = sessions.sent(session, machine);
    const judge = this.pending.length === 0 ? confirmations.sent(this.name, machine, session.timeoutMs) : undefined;
    return () => {
      judge?.();
      record();
    };
  }

  private stranger(): Caller {
    return { identities: [{ scheme: "ip", id: this.host.name }], skipsAcls: this.world.setup.skipAcl };
  }

  private writeFrame(writeBody: (out: Writer) => void): void {
    const out = new Writer();
    const start = out.beginSized();
    writeBody(out);
    this.stream?.write(out.endSized(start).written());
  }

  private greet(stream: SimStream, readOnly: boolean): void {
    const { session, timeoutMs, wantsGrant } = this;
    const inbox = new Inbox();
    const onData = (bytes: Buffer): void => {
      this.world.timeline.absorb(bytes);
      this.waitingSinceMs = this.world.scheduler.nowMs;
      inbox.lend(bytes);
      while (this.stream === stream) {
        const frame = inbox.nextFrame(MAX_REPLY_BYTES);
        if (!frame) break;
        if (this.state === "opening") this.opened(frame, stream);
        else this.receive(frame);
      }
      inbox.keep();
    };
    this.stream = stream;
    stream.attach({ onData, onDrain: () => undefined, onClose: () => this.disconnect() });
    if (session) {
      session.handshakes++;
      session.longestTimeoutMs = Math.max(session.longestTimeoutMs, timeoutMs);
      this.world.sessions.connected(session, stream.peer);
    }
    const identity = { sessionId: session?.id ?? 0n, password: session?.password ?? Buffer.alloc(16) };
    this.writeFrame((out) =>
      writeConnectRequest(out, { ...identity, timeoutMs, readOnly, wantsGrant, lastZxidSeen: this.seen.zxid }),
    );
  }

  private opened(frame: Reader, stream: SimStream): void {
    const { proposals, sessions, timeline, setup } = this.world;
    const server = stream.remote.host;
    const { sessionId: id, password, timeoutMs, readOnly, grant } = readConnectResponse(frame);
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
      check(grant || !this.wantsGrant, "no maybe", () => `${server} lets ${this.name} in, and will tell no outcomes`);
      if (this.session) timeline.count("work", "sessions resumed");
      else check(!proposals.sessions.has(id), "sessions", () => `${server} gives out ${hex(id)} a second time`);
      const watches = this.session?.watches ?? new WatchChecks(this.name, proposals, timeline);
      this.session ??= {
        id,
        password,
        watches,
        timeoutMs,
        longestTimeoutMs: timeoutMs,
        handshakes: 1,
        callers: new Map(),
        safeUntilMs: 0,
        lastCommittedTag: -1,
        answeredBelowTag: 0,
      };
      if (timeoutMs !== this.session.timeoutMs) timeline.count("paths", "session resumed with another timeout");
      this.session.timeoutMs = timeoutMs;
      this.session.safeUntilMs = Math.max(this.session.safeUntilMs, this.dialledMs + timeoutMs);
      sessions.connected(this.session, stream.peer);
      proposals.sessions.set(id, this.session);
      this.state = "open";
      if (this.user) this.authenticate(this.user);
      if (watches.hasAny) this.send(watches.restoreRequest(this.seen.zxid));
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
      session?.watches.notified(zxid, { type, path });
      return;
    }
    const call = this.pending.shift();
    check(call?.xid === xid, "FIFO order", () => `${name} gets the answer to ${xid} in place of ${call?.xid}`);
    if (xid === Xid.auth) {
      check(code === Code.Ok, "ACLs", () => `${name} is refused as a user`);
      return;
    }
    if (code === Code.SessionClosedRequireAuth) {
      const isStranger = proposals.wasStranger(call.caller, this.seen.index);
      check(isStranger, "grants", () => `${name} is sent away, though it is a user`);
      timeline.count("paths", "stranger sent away");
      this.disconnect();
      return;
    }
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
  private receiveReadOnly(call: Call, reply: Reply): void {
    const { request, write } = call;
    if (!write && request.op !== Op.sync) checkRead(this.name, call, reply);
    else check(reply.code === Code.NotReadOnly, "read-only mode", () => `${this.name} got to ${opName(request.op)}`);
  }

  private receiveFromQuorum(call: Call, reply: Reply): void {
    const { proposals, timeline } = this.world;
    checkReply(this.name, proposals, this.seen, call, reply);
    this.session?.watches.answered(call, reply);
    call.noteAnswer?.();
    if (!call.write && reply.code === Code.NoAuth) timeline.count("paths", "read refused with NoAuth");
    this.seen = reply.entry;
    if (call.write) this.acknowledgedWrites++;
    timeline.count("work", call.write ? "writes acknowledged" : call.request.op === Op.sync ? "syncs" : "reads");
    if (call.request.op === Op.closeSession) this.abandon();
  }
}
