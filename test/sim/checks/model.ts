/** ZooKeeper's data model, written plainly and sharing nothing with the tree or the preparer. States never change. */

import type { SessionId, Zxid } from "../../../src/base/zxid.ts";
import { Code, CreateMode, EventType, Op } from "../../../src/protocol/codes.ts";
import { Writer } from "../../../src/protocol/jute.ts";
import type { Acl, Stat } from "../../../src/protocol/records.ts";
import type { CreateRequest, Request } from "../../../src/protocol/requests.ts";

export interface Node extends Omit<Stat, "dataLength" | "numChildren"> {
  readonly data: Buffer;
  readonly acl: readonly Acl[];
  /** Sorted. */
  readonly children: readonly string[];
  readonly childrenEver: number;
  readonly isContainer: boolean;
  readonly ttlMs: number;
}

export interface State {
  readonly nodes: ReadonlyMap<string, Node>;
  readonly sessions: ReadonlySet<SessionId>;
}

export type WatchEvent = readonly [type: number, path: string];

export interface Stamp {
  readonly sessionId: SessionId;
  readonly zxid: Zxid;
  readonly timeMs: number;
}

const NO_BYTES = Buffer.alloc(0);

const BLANK: Node = {
  ...{ czxid: 0n, mzxid: 0n, pzxid: 0n, ctime: 0, mtime: 0, version: 0, cversion: 0, aversion: 0, ephemeralOwner: 0n },
  ...{ data: NO_BYTES, acl: [], children: [], childrenEver: 0, isContainer: false, ttlMs: 0 },
};

/** What lies under /zookeeper is each server's own, and is left out. */
export const EMPTY_STATE: State = {
  nodes: new Map([["/", { ...BLANK, cversion: -1, children: ["zookeeper"] }]]),
  sessions: new Set(),
};

export function writeStat(out: Writer, node: Node): Writer {
  out.long(node.czxid).long(node.mzxid).longNumber(node.ctime).longNumber(node.mtime);
  out.int(node.version).int(node.cversion).int(node.aversion).long(node.ephemeralOwner);
  return out.int(node.data.length).int(node.children.length).long(node.pzxid);
}

export function parentOf(path: string): string {
  return path.slice(0, path.lastIndexOf("/")) || "/";
}

function nameOf(path: string): string {
  return path.slice(path.lastIndexOf("/") + 1);
}

/** One step from a state to the next. */
export class Step implements State {
  nodes: ReadonlyMap<string, Node>;
  sessions: ReadonlySet<SessionId>;
  /** Of the write, or of the part of a multi that failed. */
  failure: number = Code.Ok;
  /** A multi answers Ok even when it fails. */
  replyCode: number = Code.Ok;
  readonly reply = new Writer();
  readonly events: WatchEvent[] = [];

  constructor(
    private readonly before: State,
    private readonly stamp: Stamp,
  ) {
    this.nodes = before.nodes;
    this.sessions = before.sessions;
  }

  /** `mayWrite` is false once the session has ended. */
  write(request: Request, mayWrite: boolean): void {
    if (request.op !== Op.multi) {
      this.refuse(mayWrite ? this.change(request) : Code.SessionExpired);
      return;
    }
    for (const [index, part] of request.parts.entries()) {
      const hasStat = part.op === Op.createContainer || part.op === Op.createTTL;
      this.writePartHeader(hasStat ? Op.create2 : part.op, Code.Ok);
      this.failure = mayWrite ? this.change(part) : Code.SessionExpired;
      if (this.failure === Code.Ok) continue;
      this.undoMulti(index, request.parts.length);
      break;
    }
    this.reply.int(-1).boolean(true).int(-1);
  }

  refuse(code: number): void {
    this.failure = code;
    this.replyCode = code;
  }

  openSession(): void {
    this.sessions = new Set(this.sessions).add(this.stamp.sessionId);
  }

  closeSession(): void {
    const { sessionId } = this.stamp;
    this.sessions = new Set([...this.sessions].filter((id) => id !== sessionId));
    for (const [path, node] of this.before.nodes) if (node.ephemeralOwner === sessionId) this.remove(path);
  }

  /** False unless the node is an emptied container or an expired TTL node. */
  reap(path: string): boolean {
    const node = this.nodes.get(path);
    if (!node || node.children.length > 0) return false;
    const hasExpired = node.ttlMs > 0 && this.stamp.timeMs - node.mtime > node.ttlMs;
    if (!hasExpired && !(node.isContainer && node.childrenEver > 0)) return false;
    this.remove(path);
    return true;
  }

  private change(request: Request): number {
    if ("flags" in request) return this.create(request);
    if (!("version" in request)) throw new Error(`the model has no write with the opcode ${request.op}`);
    const { path, version } = request;
    const node = this.nodes.get(path);
    if (!node) return Code.NoNode;
    if (version !== -1 && version !== (request.op === Op.setACL ? node.aversion : node.version)) return Code.BadVersion;
    if (request.op === Op.setData) {
      const { zxid: mzxid, timeMs: mtime } = this.stamp;
      const data = request.data ?? NO_BYTES;
      writeStat(this.reply, this.put(path, { ...node, data, version: node.version + 1, mzxid, mtime }));
      this.events.push([EventType.dataChanged, path]);
    } else if (request.op === Op.setACL) {
      writeStat(this.reply, this.put(path, { ...node, acl: request.acl, aversion: node.aversion + 1 }));
    } else if (request.op === Op.delete) {
      if (node.children.length > 0) return Code.NotEmpty;
      this.remove(path);
    }
    return Code.Ok;
  }

  private create({ op, path: stem, data, acl, flags, ttlMs }: CreateRequest): number {
    const { sessionId, zxid, timeMs } = this.stamp;
    const isEphemeral = flags === CreateMode.ephemeral || flags === CreateMode.ephemeralSequential;
    if (isEphemeral && !this.sessions.has(sessionId)) return Code.SessionExpired;
    const parent = this.nodes.get(parentOf(stem));
    if (!parent) return Code.NoNode;
    const isSequential = flags === CreateMode.persistentSequential || flags === CreateMode.ephemeralSequential;
    const path = isSequential ? stem + String(parent.childrenEver).padStart(10, "0") : stem;
    if (this.nodes.has(path)) return Code.NodeExists;
    if (parent.ephemeralOwner !== 0n) return Code.NoChildrenForEphemerals;
    const node = this.put(path, {
      ...BLANK,
      ...{ czxid: zxid, mzxid: zxid, pzxid: zxid, ctime: timeMs, mtime: timeMs, data: data ?? NO_BYTES, acl },
      ephemeralOwner: isEphemeral ? sessionId : 0n,
      isContainer: op === Op.createContainer,
      ttlMs: Number(ttlMs ?? 0),
    });
    this.events.push([EventType.created, path]);
    const children = [...parent.children, nameOf(path)].sort();
    this.changeChildren(parentOf(path), { ...parent, children, childrenEver: parent.childrenEver + 1 });
    this.reply.string(path);
    if (op !== Op.create) writeStat(this.reply, node);
    return Code.Ok;
  }

  private remove(path: string): void {
    const parent = this.nodes.get(parentOf(path)) as Node;
    this.ownNodes().delete(path);
    this.events.push([EventType.deleted, path]);
    this.changeChildren(parentOf(path), {
      ...parent,
      children: parent.children.filter((name) => name !== nameOf(path)),
    });
  }

  private changeChildren(path: string, node: Node): void {
    this.put(path, { ...node, cversion: node.cversion + 1, pzxid: this.stamp.zxid });
    this.events.push([EventType.childrenChanged, path]);
  }

  private undoMulti(failedIndex: number, partCount: number): void {
    this.nodes = this.before.nodes;
    this.events.length = 0;
    this.reply.length = 0;
    for (let index = 0; index < partCount; index++) {
      const skipped = index < failedIndex ? Code.Ok : Code.RuntimeInconsistency;
      const code = index === failedIndex ? this.failure : skipped;
      this.writePartHeader(Op.error, code).int(code);
    }
  }

  private writePartHeader(op: number, code: number): Writer {
    return this.reply.int(op).boolean(false).int(code);
  }

  private put(path: string, node: Node): Node {
    this.ownNodes().set(path, node);
    return node;
  }

  private ownNodes(): Map<string, Node> {
    if (this.nodes === this.before.nodes) this.nodes = new Map(this.nodes);
    return this.nodes as Map<string, Node>;
  }
}
