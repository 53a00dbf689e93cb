/** A tree with a preparer and reads around it, and no server: requests in, replies out. */

import type { Log } from "../../src/base/ports.ts";
import { type Config, defaultConfig } from "../../src/core/config/config.ts";
import { Reads } from "../../src/core/frontend/reads.ts";
import type { PrepareHooks } from "../../src/core/state/prepare/node-writes.ts";
import { Preparer } from "../../src/core/state/prepare/preparer.ts";
import { TreeLoader } from "../../src/core/state/tree/loader.ts";
import { type FrozenTree, Tree } from "../../src/core/state/tree/tree.ts";
import { type Watcher, Watches } from "../../src/core/state/watches/watches.ts";
import { codeName, Op } from "../../src/protocol/codes.ts";
import { Reader, Writer } from "../../src/protocol/jute.ts";
import type { Identity } from "../../src/protocol/records.ts";
import { type CreateRequest, type Request, writeRequest } from "../../src/protocol/requests.ts";
import { OPEN_ACL } from "./wire.ts";

export const SESSION = 0x0100_0000_0000_0001n;

export class RecordingLog implements Log {
  readonly lines: string[] = [];
  debug() {}
  info() {}
  warn(message: string) {
    this.lines.push(message);
  }
  error(message: string) {
    this.lines.push(message);
  }
}

export class Caller implements Watcher {
  readonly events: [type: number, path: string][] = [];

  constructor(
    readonly sessionId = SESSION,
    readonly identities: Identity[] = [],
  ) {}

  notify(frame: Reader) {
    const event = new Reader().point(frame, frame.offset + 20, frame.end);
    const type = event.int();
    event.int();
    this.events.push([type, event.string()]);
  }
}

export class Rig {
  readonly log = new RecordingLog();
  readonly config: Config;
  readonly tree: Tree;
  readonly preparer: Preparer;
  readonly watches: Watches;
  reads: Reads;
  readonly caller = new Caller();
  /** Every txn so far. */
  readonly txns: Buffer[] = [];
  applied = 0;
  timeMs = 1_700_000_000_000;

  constructor(overrides: Partial<Config> = {}, hooks: Partial<PrepareHooks> = {}) {
    this.config = defaultConfig({ extendedTypesEnabled: true, ...overrides });
    this.tree = new Tree(this.config, this.log);
    this.watches = new Watches(this.config, { defer: (action) => action() });
    this.tree.listener = this.watches;
    this.reads = new Reads(this.config, this.watches);
    this.preparer = new Preparer(this.tree, this.config, this.log, {
      acceptsLocalSessions: false,
      reconfigure: () => "",
      ...hooks,
    });
    this.open(this.caller);
    this.commit();
  }

  open(caller: Caller) {
    return this.prepareBytes(Op.createSession, new Writer().int(30_000).written(), caller);
  }

  prepareBytes(op: number, body: Buffer, { sessionId, identities } = this.caller, failWith?: number) {
    const out = new Writer();
    const zxid = 0x1_0000_0001n + BigInt(this.txns.length);
    this.preparer.prepare(
      { sessionId, identities, op, cxid: 1, body: new Reader(body) },
      zxid,
      ++this.timeMs,
      out,
      failWith,
    );
    this.txns.push(out.written());
    return out.written();
  }

  /** Leaves the txn in flight. */
  prepare(request: Request, caller = this.caller) {
    return this.prepareBytes(request.op, writeRequest(new Writer(), request).written(), caller);
  }

  /** Applies txns in flight, and returns their replies. */
  commit(count = Number.POSITIVE_INFINITY) {
    const replies = this.txns.slice(this.applied, this.applied + count).map((txn) => {
      const out = new Writer();
      const code = codeName(this.tree.apply(new Reader(txn), out));
      if (this.tree.lastDigestAgreed === false) throw new Error("the preparer's digest is not the tree's");
      return { code, body: new Reader(out.written()) };
    });
    this.applied += replies.length;
    this.preparer.forgetApplied();
    return replies;
  }

  write(request: Request, caller = this.caller) {
    this.prepare(request, caller);
    return this.commit().at(-1) as { code: string; body: Reader };
  }

  /** Writes that must succeed. */
  must(...requests: Request[]) {
    for (const request of requests) {
      const { code } = this.write(request);
      if (code !== "Ok") throw new Error(`a write failed with ${code}`);
    }
    return this;
  }

  read(request: Request, caller = this.caller) {
    const out = new Writer();
    const body = new Reader(writeRequest(new Writer(), request).written());
    const missed = (type: number, path: string) => this.watches.notifyOne(caller, type, path);
    const code = this.reads.answer(this.tree, request.op, body, caller, out, missed);
    return { code: code === undefined ? undefined : codeName(code), body: new Reader(out.written()) };
  }
}

export function create(path: string, data: string | Buffer = "", more: Partial<CreateRequest> = {}): CreateRequest {
  return { op: Op.create, path, data: Buffer.from(data), acl: OPEN_ACL, flags: 0, ...more };
}

export function set(path: string, data: string | Buffer, version = -1) {
  return { op: Op.setData, path, data: Buffer.from(data), version };
}

export function remove(path: string, version = -1) {
  return { op: Op.delete, path, version };
}

export function bodyOf(frozen: FrozenTree) {
  const out = new Writer();
  while (!frozen.write(out, 1 << 20));
  return out.written();
}

export function load(body: Buffer, config = defaultConfig({ extendedTypesEnabled: true }), log = new RecordingLog()) {
  const tree = new TreeLoader(config, log).feed(new Reader(body));
  if (tree === undefined) throw new Error("the snapshot is incomplete");
  return tree;
}

/** All that can be seen of a tree, as one string per node, in a form that does not depend on the order of children. */
export function contentsOf(tree: Tree) {
  const describe = (path: string) =>
    [path, tree.data(path)?.toString("hex"), Object.values(tree.stat(path) ?? {}), JSON.stringify(tree.acl(path))].join(
      " ",
    );
  return {
    nodes: [...tree.paths()].sort().map(describe),
    sessions: [...tree.sessions].map(String).sort(),
    ephemerals: [...tree.ephemeralOwners()].map((owner) => `${owner} ${tree.ephemeralsOf(owner).sort()}`).sort(),
    counts: [
      tree.nodeCount,
      tree.ephemeralCount,
      tree.approximateDataBytes,
      tree.store.acls.size,
      tree.store.reapableCount,
    ],
    digest: tree.digest,
    aclDigest: tree.store.aclDigest,
  };
}
