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
  /** Another with the same hash. */
  next: Namespace | undefined;
}

/** Every read and write passes through here, so it makes no string of a path. */
export class Namespaces {
  private readonly byHash = new Map<number, Namespace | undefined>();
  private readonly all = new Map<Namespace, number>();

  read(path: Span, bytes: number): void {
    this.of(path)?.reads.record(path.length + bytes + STAT_BYTES);
  }

  written(path: Span, bytes: number): void {
    this.of(path)?.writes.record(path.length + bytes);
  }

  /** The figures go with the namespace's own node, which makes room for others. */
  deleted(path: Span): void {
    const namespace = this.of(path);
    if (namespace?.name.length === path.length - 1) this.forget(namespace);
    else namespace?.writes.record(path.length);
  }

  summaries(kind: "reads" | "writes"): Map<string, Summary> {
    const used = [...this.all.keys()].filter((namespace) => namespace[kind].count > 0);
    return new Map(used.map((namespace) => [namespace.name.toString(), namespace[kind]]));
  }

  private of({ bytes, start, end }: Span): Namespace | undefined {
    const first = start + 1;
    let length = 0;
    let hash = 0;
    for (; first + length < end && bytes[first + length] !== SLASH; length++) {
      if (length === MAX_NAME_BYTES) return undefined;
      hash = (hash * 31 + (bytes[first + length] as number)) & 0xffffff;
    }
    const alike = this.byHash.get(hash);
    for (let known = alike; known; known = known.next) {
      const { name } = known;
      let same = 0;
      while (same < length && name[same] === bytes[first + same]) same++;
      if (same === length && name.length === length) return known;
    }
    if (length === 0 || this.all.size >= MAX_COUNTED_NAMESPACES) return undefined;
    // A small copy from Buffer's pool would keep the whole pool alive.
    const name = Buffer.alloc(length, bytes.subarray(first, first + length));
    const made = { name, reads: new Summary(), writes: new Summary(), next: alike };
    this.byHash.set(hash, made);
    this.all.set(made, hash);
    return made;
  }

  private forget(namespace: Namespace): void {
    const hash = this.all.get(namespace) as number;
    this.all.delete(namespace);
    let known = this.byHash.get(hash);
    if (known === namespace && namespace.next) this.byHash.set(hash, namespace.next);
    else if (known === namespace) this.byHash.delete(hash);
    for (; known; known = known.next) if (known.next === namespace) known.next = namespace.next;
  }
}
