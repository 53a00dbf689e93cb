/**
 * Whether one backup continues the history of another. Zxids alone cannot tell, since an emptied server counts up again,
 * and neither a standalone server nor ZooKeeper keeps an ensemble id. But each node says when it was made and when it
 * last changed, and whatever a later tree dates at or before the earlier one's zxid must be found in that one too.
 */

import { crc32 } from "node:zlib";
import { withFile } from "../../base/files.ts";
import type { Disk } from "../../base/ports.ts";
import { hex, type Zxid } from "../../base/zxid.ts";
import { Kind, STAT_BYTES, StoredStat } from "../../core/state/tree/stat.ts";
import { DamageError } from "../../core/storage/errors.ts";
import { type BodyParser, readSnapshot } from "../../core/storage/snapshot/reader.ts";
import { Reader, TruncatedError, Writer } from "../../protocol/jute.ts";
import { Span } from "../../protocol/span.ts";

/** A fact about a node, as a hash, and the txn that made it so. `isLasting` marks the making of a persistent node. */
type Visit = (zxid: Zxid, fact: number, isLasting: boolean) => void;

/** Undefined if `later` may take the place of `earlier`. It holds 12 bytes a node, where a tree would hold all data. */
export function whyNotLater(disk: Disk, earlier: string, later: string, laterZxid: Zxid): string | undefined {
  const hashes = new Writer();
  let hasLastingNodes = false;
  let earlierZxid: Zxid | undefined;
  try {
    earlierZxid = visitFacts(disk, earlier, (_, fact, isLasting) => {
      hashes.int(fact);
      hasLastingNodes ||= isLasting;
    });
  } catch (error) {
    if (!(error instanceof DamageError)) throw error;
    return `it cannot be compared with the new one (${error.message})`;
  }
  const bound = earlierZxid;
  if (bound === undefined) return "it is a snapshot that does not say its zxid";
  if (laterZxid < bound) return `it is of zxid ${hex(bound)}, and the new one of the earlier ${hex(laterZxid)}`;

  const known = new Int32Array(hashes.length / 4).map((_, index) => hashes.view.getInt32(4 * index)).sort();
  let contradicts = false;
  let sharesNodes = false;
  visitFacts(disk, later, (zxid, fact, isLasting) => {
    if (zxid > bound) return;
    contradicts ||= !includes(known, fact);
    sharesNodes ||= isLasting;
  });
  if (contradicts) return "it is of another history than this server's data";
  return hasLastingNodes && !sharesNodes ? "this server has none of its nodes" : undefined;
}

export function zxidOf(disk: Disk, path: string): Zxid | undefined {
  return visitFacts(disk, path, () => undefined);
}

/** Returns the zxid that the file ends with. */
function visitFacts(disk: Disk, path: string, visit: Visit): Zxid | undefined {
  return withFile(disk, path, "read", (file) => readSnapshot(file, path, new FactParser(visit))).endZxid;
}

/** Reads what TreeLoader does, and keeps nothing. */
class FactParser implements BodyParser<true> {
  /** Sessions and then ACLs come first, each list after its count. */
  private list: "none" | "sessions" | "acls" = "none";
  private left = 0;
  private readonly record = new Reader();
  private readonly field = new Span();
  private readonly stat = new StoredStat(true);

  constructor(private readonly visit: Visit) {}

  feed(input: Reader): true | undefined {
    const record = this.record.point(input, input.offset, input.end);
    try {
      for (let goesOn = true; goesOn; input.offset = record.offset) goesOn = this.readRecord(record);
      return true;
    } catch (error) {
      if (error instanceof TruncatedError) return undefined;
      throw error;
    }
  }

  private readRecord(record: Reader): boolean {
    if (this.left > 0) {
      record.long();
      if (this.list === "sessions") record.int();
      else this.field.readAcl(record);
      this.left--;
    } else if (this.list === "none" || this.list === "sessions") {
      this.left = record.int();
      this.list = this.list === "none" ? "sessions" : "acls";
    } else {
      return this.readNode(record);
    }
    return true;
  }

  private readNode(record: Reader): boolean {
    const path = this.field.read(record).toString();
    if (path === "/") return false;
    this.field.read(record);
    record.long();
    const start = record.skip(STAT_BYTES);
    // Each member keeps these in its own way.
    if (path === "/zookeeper" || path.startsWith("/zookeeper/")) return true;
    this.stat.load(record, start);
    const isLasting = path !== "" && this.stat.kind === Kind.persistent;
    const [czxid = 0n, mzxid = 0n, ctime, mtime, pzxid = 0n] = [0, 8, 16, 24, 52].map((at) =>
      record.view.getBigInt64(start + at),
    );
    this.visit(czxid, crc32(`${path} made ${czxid} ${ctime}`) | 0, isLasting);
    this.visit(mzxid, crc32(`${path} set ${mzxid} ${mtime}`) | 0, false);
    this.visit(pzxid, crc32(`${path} children ${pzxid}`) | 0, false);
    return true;
  }
}

function includes(sorted: Int32Array, value: number): boolean {
  let [low, high] = [0, sorted.length];
  while (low < high) {
    const middle = (low + high) >>> 1;
    if ((sorted[middle] as number) < value) low = middle + 1;
    else high = middle;
  }
  return sorted[low] === value;
}
