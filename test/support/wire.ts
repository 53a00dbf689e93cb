/** A bare client on one connection. It never retries or reconnects, so a test sees just what the server did. */

import { connect, type Socket } from "node:net";
import { Code, codeName, Op, Permission, Xid } from "../../src/protocol/codes.ts";
import { type ConnectRequest, readConnectResponse, writeConnectRequest } from "../../src/protocol/handshake.ts";
import { Inbox } from "../../src/protocol/inbox.ts";
import { Reader, Writer } from "../../src/protocol/jute.ts";
import { type Acl, readStat, readString } from "../../src/protocol/records.ts";
import { type Request, writeRequest } from "../../src/protocol/requests.ts";

export const OPEN_ACL: Acl[] = [{ perms: Permission.all, scheme: "world", id: "anyone" }];

const MAX_REPLY_BYTES = 256 << 20;

export interface WireOptions extends Partial<ConnectRequest> {
  /** False sends no pings, so the session expires. */
  pings?: boolean;
  /** A socket of the test's own, such as a TLS one. */
  socket?: Socket;
}

export interface Reply {
  xid: number;
  zxid: bigint;
  code: number;
  body: Reader;
}

/** `code` is a name such as "NoNode", and "ConnectionLoss" if the connection closed first. */
export class WireError extends Error {
  readonly code: string;

  constructor(code: number) {
    super(codeName(code));
    this.code = codeName(code);
  }
}

export class WireClient {
  sessionId = 0n;
  password: Buffer = Buffer.alloc(16);
  /** As negotiated. Zero means that the server called the session expired. */
  timeoutMs = 0;
  readOnly: boolean | undefined;
  lastZxid = 0n;
  /** Watch notifications, in order of arrival. */
  readonly events: { type: number; path: string; zxid: bigint }[] = [];
  readonly socket: Socket;
  readonly closed: Promise<void>;
  private readonly waiting: { resolve(frame: Reader): void; reject(error: Error): void }[] = [];
  private wake = () => {};
  private greeted = false;
  private nextXid = 1;
  private pinger: NodeJS.Timeout | undefined;

  /** Rejects with ConnectionLoss if the server closes without an answer. */
  static async connect(port: number, options: WireOptions = {}) {
    const client = new WireClient(options.socket ?? connect({ host: "127.0.0.1", port, noDelay: true }));
    const defaults = { timeoutMs: 30_000, sessionId: 0n, password: client.password, lastZxidSeen: 0n, readOnly: false };
    const frame = await client.exchange((out) => writeConnectRequest(out, { ...defaults, ...options }));
    Object.assign(client, readConnectResponse(frame));
    if (options.pings !== false && client.timeoutMs > 0 && !client.socket.destroyed) {
      const ping = new Writer().int(8).int(Xid.ping).int(Op.ping).written();
      client.pinger = setInterval(() => client.socket.write(ping), client.timeoutMs / 4).unref();
    }
    return client;
  }

  private constructor(socket: Socket) {
    this.socket = socket;
    const inbox = new Inbox();
    socket.on("data", (chunk) => {
      inbox.lend(chunk);
      for (let frame = inbox.nextFrame(MAX_REPLY_BYTES); frame; frame = inbox.nextFrame(MAX_REPLY_BYTES)) {
        this.receive(new Reader(frame.copyOfRest()));
      }
      inbox.keep();
    });
    socket.on("error", () => socket.destroy());
    this.closed = new Promise((resolve) => {
      socket.on("close", () => {
        clearInterval(this.pinger);
        for (const call of this.waiting.splice(0)) call.reject(new WireError(Code.ConnectionLoss));
        this.wake();
        resolve();
      });
    });
  }

  /** Sends any opcode with any body, and resolves with the reply whatever its code. Calls may be pipelined. */
  async send(op: number, body: Uint8Array = Buffer.alloc(0), xid = this.nextXid++): Promise<Reply> {
    const frame = await this.exchange((out) => out.int(xid).int(op).raw(body));
    const reply = { xid: frame.int(), zxid: frame.long(), code: frame.int(), body: frame };
    if (reply.zxid > this.lastZxid) this.lastZxid = reply.zxid;
    return reply;
  }

  /** Resolves with the reply whatever its code. */
  call(request: Request) {
    const body = writeRequest(new Writer(), request).written();
    return this.send(request.op, body, request.op === Op.auth ? Xid.auth : undefined);
  }

  /** Resolves with the reply's body, or rejects with a WireError. So do the methods below. */
  async ok(request: Request) {
    const reply = await this.call(request);
    if (reply.code !== Code.Ok) throw new WireError(reply.code);
    return reply.body;
  }

  async create(path: string, data: string | Buffer = "", flags = 0, acl = OPEN_ACL) {
    return (await this.ok({ op: Op.create, path, data: Buffer.from(data), acl, flags })).string();
  }

  async get(path: string, watch = false) {
    const body = await this.ok({ op: Op.getData, path, watch });
    return { data: body.buffer(), stat: readStat(body) };
  }

  async set(path: string, data: string | Buffer, version = -1) {
    return readStat(await this.ok({ op: Op.setData, path, data: Buffer.from(data), version }));
  }

  async delete(path: string, version = -1) {
    await this.ok({ op: Op.delete, path, version });
  }

  async exists(path: string, watch = false) {
    const reply = await this.call({ op: Op.exists, path, watch });
    if (reply.code === Code.NoNode) return undefined;
    if (reply.code !== Code.Ok) throw new WireError(reply.code);
    return readStat(reply.body);
  }

  /** Sorted. */
  async children(path: string, watch = false) {
    return (await this.ok({ op: Op.getChildren, path, watch })).vector(readString).sort();
  }

  async sync(path = "/") {
    await this.ok({ op: Op.sync, path });
  }

  async auth(scheme: string, credential: string) {
    await this.ok({ op: Op.auth, scheme, credential: Buffer.from(credential) });
  }

  /** Takes the oldest of `events`, as soon as there is one. */
  async nextEvent() {
    while (this.events.length === 0) {
      if (this.socket.destroyed) throw new WireError(Code.ConnectionLoss);
      await new Promise<void>((resolve) => (this.wake = resolve));
    }
    return this.events.shift();
  }

  /** Ends the session, if the connection still stands. */
  async close() {
    await this.call({ op: Op.closeSession }).catch(() => undefined);
    this.destroy();
  }

  /** Drops the connection and leaves the session. */
  destroy() {
    this.socket.destroy();
  }

  private exchange(writeBody: (out: Writer) => unknown): Promise<Reader> {
    if (this.socket.destroyed) return Promise.reject(new WireError(Code.ConnectionLoss));
    const out = new Writer();
    const start = out.beginSized();
    writeBody(out);
    this.socket.write(out.endSized(start).written());
    return new Promise((resolve, reject) => this.waiting.push({ resolve, reject }));
  }

  private receive(frame: Reader) {
    const xid = this.greeted ? frame.view.getInt32(0) : 0;
    this.greeted = true;
    if (xid === Xid.notification) {
      const [, zxid, , type] = [frame.int(), frame.long(), frame.int(), frame.int(), frame.int()];
      this.events.push({ type, path: frame.string(), zxid });
      this.wake();
    } else if (xid !== Xid.ping) {
      this.waiting.shift()?.resolve(frame);
    }
  }
}
