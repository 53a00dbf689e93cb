/** A Storage on a simulated disk, and histories to feed it. */

import { expect } from "vitest";
import { counterOf, epochOf, makeZxid } from "../../src/base/zxid.ts";
import { type Config, defaultConfig } from "../../src/core/config/config.ts";
import { Membership } from "../../src/core/config/membership.ts";
import { Tree } from "../../src/core/state/tree/tree.ts";
import { DataDirectory } from "../../src/core/storage/directory.ts";
import { Storage } from "../../src/core/storage/storage.ts";
import { Op } from "../../src/protocol/codes.ts";
import { Reader, Writer } from "../../src/protocol/jute.ts";
import { txnZxid } from "../../src/protocol/txn-header.ts";
import { SimClock } from "../sim/clock.ts";
import { SimDisk } from "../sim/disk.ts";
import { SimRandom } from "../sim/random.ts";

export const THREE_VOTERS = Membership.parse("server.1=a:1:2\nserver.2=b:1:2\nserver.3=c:1:2");
export const SILENT = { debug() {}, info() {}, warn() {}, error() {} };

export function zxidOf(txn: Buffer) {
  return txnZxid(new Reader(txn));
}

/** One line of history, as a leader makes it. Each txn creates a node, so each changes the digest. */
export class Line {
  readonly txns: Buffer[] = [];
  readonly tree = new Tree(defaultConfig(), SILENT);
  /** By zxid, shared with every fork. */
  readonly digests: Map<bigint, bigint>;
  withDigests = true;
  private lastZxid = 0n;

  constructor(digests = new Map<bigint, bigint>()) {
    this.digests = digests.set(0n, this.tree.digest);
  }

  beginEpoch(epoch: number) {
    this.lastZxid = this.tree.lastZxid = makeZxid(epoch, 0);
    this.digests.set(this.lastZxid, this.tree.digest);
    return this;
  }

  next(data: Buffer | string = "value", ephemeralOwner = 0n) {
    const path = `/n${epochOf(this.lastZxid)}-${counterOf(this.lastZxid) + 1}`;
    const body = new Writer().string(path).buffer(Buffer.from(data)).int(1).int(31).string("world").string("anyone");
    return this.nextOf(Op.create, body.boolean(ephemeralOwner !== 0n).int(this.txns.length + 1), ephemeralOwner);
  }

  nextOf(op: number, body: Writer, session = 0n) {
    const out = new Writer()
      .long(session)
      .int(0)
      .long(++this.lastZxid)
      .long(1_700_000_000_000n)
      .int(op);
    this.tree.apply(new Reader(out.raw(body.written()).written()));
    if (this.withDigests) out.int(2).long(this.tree.digest);
    this.digests.set(this.lastZxid, this.tree.digest);
    this.txns.push(out.written());
    return out.written();
  }

  take(count: number) {
    return Array.from({ length: count }, () => this.next());
  }

  /** A line that shares this one up to `zxid`. */
  forkAt(zxid: bigint) {
    const fork = new Line(this.digests);
    fork.withDigests = this.withDigests;
    fork.txns.push(...this.txns.filter((txn) => zxidOf(txn) <= zxid));
    for (const txn of fork.txns) fork.tree.apply(new Reader(txn));
    fork.lastZxid = fork.tree.lastZxid;
    return fork;
  }
}

export class Rig {
  readonly clock = new SimClock();
  readonly random: SimRandom;
  readonly disk: SimDisk;
  readonly directory: DataDirectory;
  /** Warnings and errors. */
  readonly lines: string[] = [];
  config: Config;
  storage!: Storage;
  tree!: Tree;
  replayed: bigint[] = [];

  constructor(overrides: Partial<Config> = {}, seed = 1) {
    this.random = new SimRandom(seed);
    this.disk = new SimDisk(this.clock, this.random.fork());
    this.config = defaultConfig({ preallocateBytes: 4096, ...overrides });
    this.directory = new DataDirectory(this.config, this.disk);
  }

  /** Starts a new process, as if the last had been killed. */
  boot(changes: Partial<Config> = {}) {
    this.clock.kill();
    this.disk.restart();
    return this.open(changes);
  }

  open(changes: Partial<Config> = {}) {
    const note = (message: string) => void this.lines.push(message);
    const { clock, random, disk } = this;
    this.config = { ...this.config, ...changes };
    this.storage = new Storage(this.config, { clock, random, disk, log: { ...SILENT, warn: note, error: note } });
    this.replayed = [];
    this.tree = this.storage.recover((txn) => this.replayed.push(txnZxid(txn)));
    return this;
  }

  /** Logs and applies. */
  append(txns: Buffer[]) {
    for (const txn of txns) {
      this.storage.append(new Reader(txn));
      this.tree.apply(new Reader(txn));
    }
    return this;
  }

  settle(ms = 1000) {
    this.clock.scheduler.runFor(ms);
    return this;
  }

  /** Appends, and has a snapshot taken if `snapCount` calls for one. */
  commit(txns: Buffer[]) {
    this.append(txns).settle().storage.snapshotIfDue(this.tree);
    return this.settle();
  }

  /** The snapshot is fuzzy if `zxid` is below the end of the line. */
  install(line: Line, zxid = line.tree.lastZxid) {
    let isDone = false;
    const { tree } = line.forkAt(line.tree.lastZxid);
    tree.lastZxid = zxid;
    tree.fuzzy = zxid < line.tree.lastZxid;
    this.storage.install(tree, () => {
      isDone = true;
    });
    expect(this.clock.scheduler.runUntil(() => isDone)).toBe(true);
    this.tree = tree;
    return this;
  }

  names(directory = this.directory.snapshotDir) {
    return this.disk.list(directory);
  }

  path(name: string) {
    return `${name.startsWith("log.") ? this.directory.logDir : this.directory.snapshotDir}/${name}`;
  }

  read(name: string) {
    return this.disk.readFile(this.path(name));
  }

  /** `change` edits the bytes in place, or returns others. */
  edit(name: string, change: (bytes: Buffer) => unknown) {
    const bytes = this.read(name);
    const result = change(bytes);
    this.disk.writeFile(this.path(name), Buffer.isBuffer(result) ? result : bytes);
    return this;
  }

  flip(name: string, position: number) {
    return this.edit(name, (bytes) => bytes.writeUint8(bytes.readUint8(position) ^ 0x10, position));
  }
}
