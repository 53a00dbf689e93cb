/** The watchers of a path that has several. They all refer to this one copy of its name. */
class Crowd<Watcher> extends Set<Watcher> {
  constructor(readonly path: string) {
    super();
  }
}

/** Watches of one kind, found by path and by watcher. A path with one watcher, the usual case, needs no set. */
export class WatchTable<Watcher extends object> {
  count = 0;
  /** The summed length of every watch's path. */
  characters = 0;
  private readonly byPath = new Map<string, Watcher | Crowd<Watcher>>();
  private readonly byWatcher = new Map<Watcher, Set<string>>();

  has(path: string, watcher: Watcher): boolean {
    return this.byWatcher.get(watcher)?.has(path) ?? false;
  }

  isWatched(path: string): boolean {
    return this.byPath.has(path);
  }

  paths(): Iterable<string> {
    return this.byPath.keys();
  }

  watchers(): Iterable<Watcher> {
    return this.byWatcher.keys();
  }

  pathsOf(watcher: Watcher): Iterable<string> {
    return this.byWatcher.get(watcher) ?? [];
  }

  countOf(watcher: Watcher): number {
    return this.byWatcher.get(watcher)?.size ?? 0;
  }

  countAt(path: string): number {
    const found = this.byPath.get(path);
    return found instanceof Crowd ? found.size : Number(found !== undefined);
  }

  watchersOf(path: string): Iterable<Watcher> | undefined {
    if (this.count === 0) return undefined;
    const found = this.byPath.get(path);
    return found === undefined || found instanceof Crowd ? found : [found];
  }

  /** The watch must be new. */
  add(path: string, watcher: Watcher): void {
    let found = this.byPath.get(path);
    if (found === undefined) {
      this.byPath.set(path, watcher);
    } else {
      if (!(found instanceof Crowd)) {
        found = new Crowd<Watcher>(path).add(found);
        this.byPath.set(path, found);
      }
      found.add(watcher);
    }
    const name = found?.path ?? path;
    const paths = this.byWatcher.get(watcher);
    if (paths) paths.add(name);
    else this.byWatcher.set(watcher, new Set([name]));
    this.tally(path, 1);
  }

  remove(path: string, watcher: Watcher): boolean {
    if (!this.byWatcher.get(watcher)?.delete(path)) return false;
    this.leave(path, watcher);
    return true;
  }

  removeWatcher(watcher: Watcher): void {
    for (const path of this.pathsOf(watcher)) this.leave(path, watcher);
    this.byWatcher.delete(watcher);
  }

  /** Removes every watch on the path, and returns who had one. */
  take(path: string): Iterable<Watcher> | undefined {
    const watchers = this.watchersOf(path);
    if (watchers === undefined) return undefined;
    this.byPath.delete(path);
    for (const watcher of watchers) {
      this.byWatcher.get(watcher)?.delete(path);
      this.tally(path, -1);
    }
    return watchers;
  }

  private leave(path: string, watcher: Watcher): void {
    const found = this.byPath.get(path);
    if (found instanceof Crowd && found.size > 1) found.delete(watcher);
    else this.byPath.delete(path);
    this.tally(path, -1);
  }

  private tally(path: string, change: 1 | -1): void {
    this.count += change;
    this.characters += change * path.length;
  }
}
