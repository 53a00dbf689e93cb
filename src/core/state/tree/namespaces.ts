/** The bytes read or written under each first name of a path, which ZooKeeper's metrics call a namespace. */

import { Summary } from "../../../base/summary.ts";
import { SLASH, type Span } from "../../../protocol/span.ts";

export const MAX_COUNTED_NAMESPACES = 1000;
const MAX_NAME_BYTES = 255;
/** What ZooKeeper adds to each read, whether or not the reply has a Stat. */
const STAT_BYTES = 68;

interface Namespace {
  readonly name: Buffer;
  readonly reads: Summary;
  readonly writes: Summary;
}

const CACHE_SLOTS = 1024;

/** Every read and write passes through here, so a cache by hash spares making a string of the name. */
export class Namespaces {
  private readonly byName = new Map<string, Namespace>();
  private readonly cache = new Array<Namespace | undefined>(CACHE_SLOTS).fill(undefined);

  read(path: Span, bytes: number): void {
    this.of(path)?.reads.record(path.length + bytes + STAT_BYTES);
  }

  written(path: Span, bytes: number): void {
    this.of(path)?.writes.record(path.length + bytes);
  }

  /** The figures go with the namespace's own node, which makes room for others. */
  deleted(path: Span): void {
    const namespace = this.of(path);
    namespace?.writes.record(path.length);
    if (namespace?.name.length !== path.length - 1) return;
    this.byName.delete(namespace.name.toString());
    this.cache[this.cache.indexOf(namespace)] = undefined;
  }

  summaries(kind: "reads" | "writes"): Map<string, Summary> {
    const used = [...this.byName].filter(([, namespace]) => namespace[kind].count > 0);
    return new Map(used.map(([name, namespace]) => [name, namespace[kind]]));
  }

  private of({ bytes, start, end }: Span): Namespace | undefined {
    const first = start + 1;
    let length = 0;
    let slot = 0;
    for (; first + length < end && bytes[first + length] !== SLASH; length++) {
      slot = (slot * 31 + (bytes[first + length] as number)) & (CACHE_SLOTS - 1);
    }
    if (length === 0 || length > MAX_NAME_BYTES) return undefined;
    const cached = this.cache[slot];
    let same = 0;
    if (cached?.name.length === length) while (same < length && cached.name[same] === bytes[first + same]) same++;
    if (same < length) this.cache[slot] = this.named(bytes.toString("utf8", first, first + length));
    return this.cache[slot];
  }

  private named(name: string): Namespace | undefined {
    if (!this.byName.has(name) && this.byName.size < MAX_COUNTED_NAMESPACES) {
      // A small copy from Buffer's pool would keep the whole pool alive.
      const bytes = Buffer.alloc(Buffer.byteLength(name), name);
      this.byName.set(name, { name: bytes, reads: new Summary(), writes: new Summary() });
    }
    return this.byName.get(name);
  }
}
