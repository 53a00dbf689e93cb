/** Holds the shipped client to its two promises: each write once with its true result, and each event once. */

import { isDeepStrictEqual } from "node:util";
import { hex, type Zxid } from "../../../src/base/zxid.ts";
import type { WatchEvent } from "../../../src/client/types.ts";
import { EventType, Op, Permission } from "../../../src/protocol/codes.ts";
import { Reader, Writer } from "../../../src/protocol/jute.ts";
import { readStat, type Stat } from "../../../src/protocol/records.ts";
import type { TxnBody } from "../../../src/protocol/txns.ts";
import { check } from "../timeline.ts";
import type { World } from "../world.ts";
import { allows } from "./access.ts";
import { writeStat } from "./model.ts";
import type { Entry } from "./proposals.ts";

/** A write's data: who made it, and its place among that client's writes. */
const LABEL = /(resumer[\d.]+)#(\d+)$/;

const EVENT_NAMES: Readonly<Record<number, string>> = {
  [EventType.created]: "created",
  [EventType.deleted]: "deleted",
  [EventType.dataChanged]: "changed",
  [EventType.childrenChanged]: "children",
};

/** Finds labelled writes in the committed history. */
export class LabelledWrites {
  private readonly entries = new Map<string, Entry>();
  private readonly lastNumbers = new Map<string, number>();
  private readonly refused = new Set<string>();
  private scanned = 0;

  constructor(private readonly world: World) {}

  scan(): void {
    const { committed } = this.world.proposals;
    for (const entry of committed.slice(this.scanned)) {
      const [label, client = "", number] = (entry.txn && labelOf(entry.txn)) ?? [];
      if (label === undefined) continue;
      check(!this.entries.has(label), "no maybe", () => `${hex(entry.zxid)} repeats ${label}`);
      check(
        !this.refused.has(label),
        "no maybe",
        () => `${hex(entry.zxid)} is ${label}, which was said to have failed`,
      );
      const isInTurn = Number(number) > (this.lastNumbers.get(client) ?? 0);
      check(isInTurn, "no maybe", () => `${hex(entry.zxid)} takes ${label} out of turn`);
      this.entries.set(label, entry);
      this.lastNumbers.set(client, Number(number));
    }
    this.scanned = committed.length;
  }

  /** Returns the zxid of its txn. */
  succeeded(label: string, result: { path: string; stat: Stat } | undefined): Zxid {
    this.scan();
    const entry = this.entries.get(label);
    check(entry, "no maybe", () => `${label} succeeded, and is not committed`);
    if (!result) return entry.zxid;
    const node = entry.step.nodes.get(result.path);
    const stat = node && readStat(new Reader(writeStat(new Writer(), node).written()));
    const isTrue = node?.data.toString() === label && isDeepStrictEqual(stat, result.stat);
    check(isTrue, "no maybe", () => `${label} has a result that ${hex(entry.zxid)} did not give`);
    return entry.zxid;
  }

  /** The zxid of the client's first committed write with a number above this. */
  firstAfter(client: string, number: number): Zxid | undefined {
    this.scan();
    for (let next = number + 1; next <= (this.lastNumbers.get(client) ?? 0); next++) {
      const entry = this.entries.get(`${client}#${next}`);
      if (entry) return entry.zxid;
    }
    return undefined;
  }

  failed(label: string, code: string): void {
    this.scan();
    check(!this.entries.has(label), "no maybe", () => `${label} is committed, and failed with ${code}`);
    this.refused.add(label);
  }
}

export function numberOf(label: string): number {
  return Number(LABEL.exec(label)?.[2] ?? 0);
}

function labelOf(txn: TxnBody): RegExpExecArray | null {
  if (txn.op === Op.multi) return txn.parts[0] ? labelOf(txn.parts[0]) : null;
  return LABEL.exec("data" in txn ? String(txn.data) : "");
}

interface Watch {
  readonly name: string;
  readonly path: string;
  readonly recursive: boolean;
  /** For a watch that has had all up to this zxid now: whether a resync would later be in order. */
  excuseFrom(zxid: Zxid): () => boolean;
}

/** Compares a lasting watch's events with those that the model gives for the committed history. */
export class FollowedWatch {
  /** Of the last txn that it has heard of. */
  private zxid: Zxid;
  private index = 0;
  /** What is left of that txn's events. */
  private due: string[] = [];
  private mayHaveGap: () => boolean;

  /** It is owed no event up to `freeThrough`, and none up to `afterZxid` may come. */
  constructor(
    private readonly world: World,
    private readonly watch: Watch,
    afterZxid: Zxid,
    private freeThrough: Zxid | undefined,
    mayHaveGap: () => boolean,
  ) {
    this.zxid = afterZxid;
    this.mayHaveGap = mayHaveGap;
  }

  heard(event: WatchEvent): void {
    const { world } = this;
    const who = `${this.watch.name}, watching ${this.watch.path},`;
    if (event.type === "resync") {
      check(this.mayHaveGap(), "no missed event", () => `${who} is told to resync, and its servers have the history`);
      world.timeline.count("paths", "watch told to resync");
      this.freeThrough = undefined;
      this.due = [];
      return;
    }
    const { zxid = 0n } = event;
    const text = `${event.type} ${event.path} at ${hex(zxid)}`;
    while (this.due.length === 0) {
      const entry = world.proposals.committed[this.index++];
      check(entry && entry.zxid <= zxid, "no missed event", () => `${who} hears ${text}, which is not due`);
      const isFree = entry.zxid < zxid && (this.freeThrough === undefined || entry.zxid <= this.freeThrough);
      if (entry.zxid > this.zxid && !isFree) this.due = this.eventsOf(entry);
    }
    const due = this.due.shift();
    check(text === due, "no missed event", () => `${who} hears ${text} in place of ${due}`);
    world.timeline.count("work", "events of lasting watches checked");
    this.zxid = this.freeThrough = zxid;
    this.mayHaveGap = this.watch.excuseFrom(zxid - 1n);
  }

  private eventsOf({ zxid, step }: Entry): string[] {
    const { path, recursive } = this.watch;
    const caller = { identities: [], skipsAcls: this.world.setup.skipAcl };
    return step.events
      .filter((event) => !recursive || event.type !== EventType.childrenChanged)
      .filter((event) => event.path === path || (recursive && event.path.startsWith(`${path}/`)))
      .filter((event) => allows(event.acl, Permission.read, caller))
      .map((event) => `${EVENT_NAMES[event.type]} ${event.path} at ${hex(zxid)}`);
  }
}
