/** A Map or Set of this many grows in about a millisecond. */
export const FIRST_SHARD_PATHS = 8192;
const LATER_SHARDS = 256;
const HASHED_CHARACTERS = 256;

/** One request or event looks its path up in several tables, and hashes it once. */
let lastPath = "";
let lastShard = shardOf(lastPath);

interface Shard {
  readonly size: number;
  has(path: string): boolean;
  keys(): Iterable<string>;
}

/**
 * A large Map or Set of paths as many small ones, because V8 rehashes a whole table at once: a million paths take it
 * over 100 ms. Most tables never outgrow the first shard, and pay for no hash. A path stays in the shard that it got.
 */
export class Shards<Each extends Shard> {
  private readonly first: Each;
  private later: Each[] | undefined;

  constructor(private readonly make: () => Each) {
    this.first = make();
  }

  get size(): number {
    return (this.later ?? []).reduce((sum, shard) => sum + shard.size, this.first.size);
  }

  /** The shard that has the path, or else the one to add it to. */
  of(path: string): Each {
    const { first } = this;
    if ((this.later === undefined && first.size < FIRST_SHARD_PATHS) || first.has(path)) return first;
    this.later ??= Array.from({ length: LATER_SHARDS }, this.make);
    if (path !== lastPath) {
      lastPath = path;
      lastShard = shardOf(path);
    }
    return this.later[lastShard] as Each;
  }

  /** Lazy. It gives every path that stays meanwhile, and it ends however many others are added. */
  *paths(): Generator<string> {
    for (const shard of [this.first, ...(this.later ?? [])]) {
      let left = shard.size;
      for (const path of shard.keys()) {
        if (left-- === 0) break;
        yield path;
      }
    }
  }
}

/** The hash is no secret, so that runs repeat. Paths that are chosen to collide only bring back the one large table. */
function shardOf(path: string): number {
  let hash = 0;
  for (let at = Math.max(0, path.length - HASHED_CHARACTERS); at < path.length; at++) {
    hash = Math.imul(hash ^ (hash >>> 15) ^ path.charCodeAt(at), 0x9e3779b1);
  }
  const fraction = (hash >>> 0) / 2 ** 32;
  // The first shards get twice the share of the last. Equal ones would all grow at the same moment.
  return Math.floor((LATER_SHARDS * fraction * (2 + fraction)) / 3);
}
