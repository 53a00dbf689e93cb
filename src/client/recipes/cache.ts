import { nameOf, parentOf } from "../../protocol/paths.ts";
import type { Client } from "../client.ts";
import { hasCode, ignoring } from "../errors.ts";
import { EventStream } from "../event-stream.ts";
import { retrying } from "../retrying.ts";
import { listSubtree, pipelined } from "../subtree.ts";
import type { Abortable, NodeData, Subscription, WatchEvent } from "../types.ts";

/** "deleted" has the node as it last was. "resync" stands for a backlog that was dropped: read the cache again. */
export type CacheEvent =
  | { readonly type: "created" | "changed" | "deleted"; readonly path: string; readonly node: NodeData }
  | { readonly type: "resync"; readonly path: string };

export interface SubtreeCache extends AsyncDisposable {
  readonly size: number;
  get(path: string): NodeData | undefined;
  /** Sorted names. */
  children(path: string): string[];
  entries(): IterableIterator<[path: string, node: NodeData]>;
  /** The changes from now on. It throws if the session is lost, and ends when the cache or the client is closed. */
  changes(): Subscription<CacheEvent>;
  close(): void;
}

/** Resolves once the subtree is loaded. The path need not exist. */
export function openCache(zk: Client, path: string, { signal }: Abortable = {}): Promise<SubtreeCache> {
  return Cache.open(zk, path, signal);
}

/** Events only say which nodes to read again, so the copy converges whatever is missed or merged. */
export class Cache implements SubtreeCache {
  /** Rises with each batch of changes. */
  revision = 0;
  private readonly nodes = new Map<string, NodeData>();
  private readonly byParent = new Map<string, Map<string, NodeData>>();
  private readonly readers = new Set<EventStream<CacheEvent>>();
  /** With the zxid of the deletion, if that was the path's last event. */
  private dirty = new Map<string, bigint | undefined>();
  private allDirty = true;
  private refreshing: Promise<void> | undefined;
  private ending: { failure?: { error: unknown } } | undefined;

  static async open(zk: Client, root: string, signal: AbortSignal | undefined): Promise<Cache> {
    const cache = new Cache(zk, root, await zk.watch(root, { recursive: true, signal }), signal);
    try {
      await cache.refresh();
    } catch (error) {
      cache.close();
      throw error;
    }
    cache.follow().then(
      () => cache.close(),
      (error) => cache.fail(error),
    );
    return cache;
  }

  private constructor(
    private readonly zk: Client,
    private readonly root: string,
    private readonly watch: Subscription<WatchEvent>,
    private readonly signal: AbortSignal | undefined,
  ) {}

  get size(): number {
    return this.nodes.size;
  }

  get(path: string): NodeData | undefined {
    return this.nodes.get(path);
  }

  children(path: string): string[] {
    return [...this.below(path).keys()].sort();
  }

  /** The node's children by name, in no order. */
  below(path: string): ReadonlyMap<string, NodeData> {
    return this.byParent.get(path) ?? new Map();
  }

  entries(): IterableIterator<[string, NodeData]> {
    return this.nodes.entries();
  }

  changes(): Subscription<CacheEvent> {
    const reader = new EventStream<CacheEvent>({ type: "resync", path: this.root }, () => this.readers.delete(reader));
    this.readers.add(reader);
    if (this.ending) reader.end(this.ending.failure);
    return reader;
  }

  close(): void {
    this.end();
  }

  async [Symbol.asyncDispose](): Promise<void> {
    this.close();
  }

  private fail(error: unknown): void {
    this.end(hasCode(error, "SessionClosed") ? undefined : { error });
  }

  private end(failure?: { error: unknown }): void {
    this.ending ??= { failure };
    this.watch.close();
    for (const reader of this.readers) reader.end(failure);
  }

  private async follow(): Promise<void> {
    for await (const event of this.watch) {
      if (event.type === "resync") this.allDirty = true;
      else this.dirty.set(event.path, event.type === "deleted" ? event.zxid : undefined);
      this.refreshing ??= this.refresh().catch((error) => this.fail(error));
    }
  }

  private async refresh(): Promise<void> {
    const { zk, signal } = this;
    const read = <T>(call: () => Promise<T>) => retrying(call, signal).catch(ignoring("NoNode", "NoAuth"));
    while (!this.ending && (this.allDirty || this.dirty.size > 0)) {
      const { dirty } = this;
      this.dirty = new Map();
      let paths = [...dirty.keys()];
      const walked = new Map<string, NodeData | undefined>();
      if (this.allDirty) {
        this.allDirty = false;
        dirty.clear();
        const present = await listSubtree(this.root, async (path) => {
          const node = await read(() => zk.get(path, { signal }));
          walked.set(path, node);
          // A node above the user's grants cannot be read, but lists the way to them.
          return node?.stat.numChildren === 0 ? undefined : await read(() => zk.children(path, { signal }));
        });
        paths = [...new Set([...this.nodes.keys(), ...present])];
      }
      const isGone = (path: string) => (dirty.get(path) ?? 0n) > (this.nodes.get(path)?.stat.mzxid ?? 0n);
      const fresh = await pipelined(paths.sort(), async (path) =>
        walked.has(path) || isGone(path) ? walked.get(path) : read(() => zk.get(path, { signal })),
      );
      // The signal's reason may be a NoNode, which must not be taken for a deletion.
      signal?.throwIfAborted();
      if (!this.ending) this.apply(paths, fresh);
    }
    this.refreshing = undefined;
  }

  /** The paths are sorted, so children go before their parents and come after them. */
  private apply(paths: readonly string[], fresh: readonly (NodeData | undefined)[]): void {
    this.revision++;
    for (const [index, path] of [...paths.entries()].reverse()) {
      const old = this.nodes.get(path);
      if (old && old.stat.czxid !== fresh[index]?.stat.czxid) this.remove(path, old);
    }
    for (const [index, path] of paths.entries()) {
      const node = fresh[index];
      if (node) this.store(path, node);
    }
  }

  private remove(path: string, node: NodeData): void {
    const siblings = this.byParent.get(parentOf(path));
    siblings?.delete(nameOf(path));
    if (siblings?.size === 0) this.byParent.delete(parentOf(path));
    this.nodes.delete(path);
    this.announce({ type: "deleted", path, node });
  }

  private store(path: string, node: NodeData): void {
    const old = this.nodes.get(path);
    this.nodes.set(path, node);
    if (path !== this.root) {
      const parent = parentOf(path);
      this.byParent.set(parent, (this.byParent.get(parent) ?? new Map()).set(nameOf(path), node));
    }
    if (old?.stat.mzxid !== node.stat.mzxid) this.announce({ type: old ? "changed" : "created", path, node });
  }

  private announce(event: CacheEvent): void {
    for (const reader of this.readers) reader.push(event);
  }
}
