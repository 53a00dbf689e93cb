import { Queue } from "../../../base/queue.ts";
import { Shards } from "./shards.ts";

const newSet = () => new Set<string>();

/** What a watch counts for against its user's limit. Long paths would otherwise use up the server's room for all. */
export function weightOf(path: string): number {
  return 1 + (path.length >> 10);
}

/** One watcher's watches in one table. */
class Holding<Watcher> {
  readonly paths = new Shards(newSet);
  count = 0;
  weight = 0;
  /** Its watches count for nothing, and wait to be swept up. */
  hasLeft = false;

  constructor(readonly watcher: Watcher) {}
}

/** Those who watch a path that has several. They all refer to this one copy of its name. */
class Crowd<Watcher> extends Set<Holding<Watcher>> {
  constructor(readonly path: string) {
    super();
  }
}

/** Watches of one kind, found by path and by watcher. A path with one watcher, the usual case, needs no set. */
export class WatchTable<Watcher extends object> {
  count = 0;
  /** What takes memory, so with the watches that are yet to be swept up: their number, and their paths' length. */
  storedCount = 0;
  storedCharacters = 0;
  private readonly byPath = new Shards(() => new Map<string, Holding<Watcher> | Crowd<Watcher>>());
  private readonly byWatcher = new Map<Watcher, Holding<Watcher>>();
  private readonly unswept = new Queue<{ readonly holding: Holding<Watcher>; readonly paths: Iterator<string> }>();

  has(path: string, watcher: Watcher): boolean {
    return this.byWatcher.get(watcher)?.paths.of(path).has(path) ?? false;
  }

  /** With those whose watchers have all left, until they are swept up. */
  storedPaths(): Iterable<string> {
    return this.byPath.paths();
  }

  get storedPathCount(): number {
    return this.byPath.size;
  }

  watchers(): Iterable<Watcher> {
    return this.byWatcher.keys();
  }

  pathsOf(watcher: Watcher): Iterable<string> {
    return this.byWatcher.get(watcher)?.paths.paths() ?? [];
  }

  countOf(watcher: Watcher): number {
    return this.byWatcher.get(watcher)?.count ?? 0;
  }

  weightHeldBy(watcher: Watcher): number {
    return this.byWatcher.get(watcher)?.weight ?? 0;
  }

  countAt(path: string): number {
    return this.watchersOf(path)?.length ?? 0;
  }

  /** Undefined in place of none. */
  watchersOf(path: string): Watcher[] | undefined {
    if (this.count === 0) return undefined;
    const found = this.byPath.of(path).get(path);
    return found && watchersIn(found);
  }

  /** The watch must be new. */
  add(path: string, watcher: Watcher): void {
    let holding = this.byWatcher.get(watcher);
    if (holding === undefined) {
      holding = new Holding(watcher);
      this.byWatcher.set(watcher, holding);
    }
    const shard = this.byPath.of(path);
    let found = shard.get(path);
    if (found === undefined) {
      shard.set(path, holding);
    } else {
      if (!(found instanceof Crowd)) {
        found = new Crowd<Watcher>(path).add(found);
        shard.set(path, found);
      }
      found.add(holding);
    }
    holding.paths.of(path).add(found?.path ?? path);
    this.tally(holding, path, 1);
  }

  remove(path: string, watcher: Watcher): boolean {
    const holding = this.byWatcher.get(watcher);
    if (!holding?.paths.of(path).delete(path)) return false;
    this.leave(path, holding);
    return true;
  }

  /** Its watches end at once, however many they are. `sweepOne` then frees their memory. */
  removeWatcher(watcher: Watcher): void {
    const holding = this.byWatcher.get(watcher);
    if (holding === undefined) return;
    this.byWatcher.delete(watcher);
    holding.hasLeft = true;
    this.count -= holding.count;
    if (holding.count > 0) this.unswept.push({ holding, paths: holding.paths.paths() });
  }

  /** One short step. False if there is nothing to sweep up. */
  sweepOne(): boolean {
    const oldest = this.unswept.peek();
    if (oldest === undefined) return false;
    const next = oldest.paths.next();
    if (next.done) this.unswept.shift();
    else this.leave(next.value, oldest.holding);
    return true;
  }

  /** Removes every watch on the path, and returns who had one. */
  take(path: string): Watcher[] | undefined {
    if (this.count === 0) return undefined;
    const shard = this.byPath.of(path);
    const found = shard.get(path);
    if (found === undefined) return undefined;
    shard.delete(path);
    if (found instanceof Crowd) for (const holding of found) this.spend(path, holding);
    else this.spend(path, found);
    return watchersIn(found);
  }

  private spend(path: string, holding: Holding<Watcher>): void {
    holding.paths.of(path).delete(path);
    this.tally(holding, path, -1);
  }

  private leave(path: string, holding: Holding<Watcher>): void {
    const shard = this.byPath.of(path);
    const found = shard.get(path);
    if (found instanceof Crowd && found.size > 1) found.delete(holding);
    else shard.delete(path);
    this.tally(holding, path, -1);
  }

  private tally(holding: Holding<Watcher>, path: string, change: 1 | -1): void {
    holding.count += change;
    holding.weight += change * weightOf(path);
    if (!holding.hasLeft) this.count += change;
    this.storedCount += change;
    this.storedCharacters += change * path.length;
  }
}

function watchersIn<Watcher>(found: Holding<Watcher> | Crowd<Watcher>): Watcher[] | undefined {
  if (!(found instanceof Crowd)) return found.hasLeft ? undefined : [found.watcher];
  const watchers: Watcher[] = [];
  for (const holding of found) if (!holding.hasLeft) watchers.push(holding.watcher);
  return watchers.length > 0 ? watchers : undefined;
}
