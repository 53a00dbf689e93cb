/**
 * The members are the group at `members`, and a shard's owner holds the lock at `locks/<index>`. There is no leader:
 * each member gives up what it has above its share, and takes free shards up to it. The locks alone make that safe.
 */

import { childOf } from "../../protocol/paths.ts";
import { aborted, onAbort } from "../abort.ts";
import { Client } from "../client.ts";
import { errorOf, isInterruption } from "../errors.ts";
import type { Abortable, NodeData } from "../types.ts";
import { Cache } from "./cache.ts";
import { joinGroup } from "./group.ts";
import { lineOf, newUuid } from "./line.ts";
import { checkCount, checkPath, type Lock, tryLock } from "./lock.ts";
import { keepHoldingUntil, Tasks } from "./tasks.ts";
import { viewsOf } from "./views.ts";

const MAX_SHARDS = 10_000;

export interface Shard extends Pick<Lock, "token" | "fence"> {
  /** From 0. */
  readonly index: number;
  /** Aborts when the shard is to move or may be lost. It moves once the work has ended. */
  readonly signal: AbortSignal;
}

/**
 * Joins those who share `count` shards, and runs `work` for each that this member gets. It resolves once the signal has
 * aborted or the client is closed, and all work has ended. It rejects if some work fails or the session is lost.
 */
export async function ownShards(
  zk: Client,
  path: string,
  count: number,
  work: (shard: Shard) => unknown,
  { signal }: Abortable = {},
): Promise<void> {
  checkPath(path);
  checkCount(path, "the count", count, MAX_SHARDS);
  const id = newUuid(Client.portsOf(zk).random);
  const join = () => joinGroup(zk, childOf(path, "members"), id, { data: `${count}`, signal });
  await keepHoldingUntil(zk, signal, join, (membership) =>
    Tasks.run([membership.signal, signal], (tasks) => new Member(zk, path, count, id, work, tasks).follow()),
  );
}

class Member {
  /** The shards that this member has or is taking, each with what makes it let go. */
  private readonly own = new Map<number, AbortController>();
  private rebalance = (): void => {};

  constructor(
    private readonly zk: Client,
    private readonly path: string,
    private readonly count: number,
    private readonly id: string,
    private readonly work: (shard: Shard) => unknown,
    private readonly tasks: Tasks,
  ) {}

  async follow(): Promise<void> {
    const cache = await Cache.open(this.zk, this.path, this.tasks.signal);
    this.rebalance = () => this.tasks.signal.aborted || this.takeShare(cache);
    for await (const _revision of viewsOf(cache, () => cache.revision)) this.rebalance();
  }

  private lockOf(index: number): string {
    return childOf(this.path, `locks/${index}`);
  }

  /** Oldest first, so that a newcomer raises nobody's share. */
  private members(cache: Cache): string[] {
    const group = childOf(this.path, "members");
    const members = cache
      .children(group)
      .map((id) => ({ id, ...(cache.get(childOf(group, id)) as NodeData) }))
      .sort((a, b) => Number(a.stat.czxid - b.stat.czxid));
    const agreed = `${members[0]?.data ?? this.count}`;
    if (agreed !== `${this.count}`) {
      throw errorOf("BadArguments", { path: this.path, reason: `the others have ${agreed} shards, not ${this.count}` });
    }
    return members.filter(({ data }) => `${data}` === agreed).map(({ id }) => id);
  }

  private takeShare(cache: Cache): void {
    const members = this.members(cache);
    const room = new Map(members.map((id, rank) => [id, Math.ceil((this.count - rank) / members.length)]));
    const share = room.get(this.id) ?? 0;
    const kept = [...this.own.values()].filter(({ signal }) => !signal.aborted);
    for (const shard of kept.slice(share)) shard.abort();

    const free: number[] = [];
    for (let index = 0; index < this.count && this.own.size < share; index++) {
      const [first] = lineOf(cache.children(this.lockOf(index)));
      const owner = this.own.has(index) ? this.id : first && `${cache.get(childOf(this.lockOf(index), first))?.data}`;
      if (owner === undefined) free.push(index);
      else room.set(owner, (room.get(owner) ?? 0) - 1);
    }
    // All deal the free shards out alike, so two seldom try for the same one.
    for (const id of members) {
      const dealt = free.splice(0, Math.max(0, room.get(id) ?? 0));
      if (id === this.id) for (const index of dealt) this.tasks.start(() => this.serve(index));
    }
  }

  private async serve(index: number): Promise<void> {
    const letGo = new AbortController();
    const { signal } = letGo;
    this.own.set(index, letGo);
    const stopListening = onAbort(this.tasks.signal, () => letGo.abort(this.tasks.signal.reason));
    let lock: Lock | undefined;
    try {
      lock = await tryLock(this.zk, this.lockOf(index), { data: this.id, signal });
      if (lock && !signal.aborted && !lock.signal.aborted) {
        onAbort(lock.signal, () => letGo.abort(lock?.signal.reason));
        await this.work({ index, token: lock.token, fence: lock.fence, signal });
        await aborted(signal);
      }
    } catch (error) {
      if (!isInterruption(error, signal)) throw error;
    } finally {
      stopListening();
      await lock?.release();
      this.own.delete(index);
    }
    this.rebalance();
  }
}
