// One instance of a service with discovery, a scheduler that deals out shards, live config and a lock.
import { type Client, keepSession } from "zabra";
import { campaign, joinGroup, keepHolding, openCache, watchGroup, withLock } from "zabra/recipes";

const SHARDS = [0, 1, 2, 3, 4, 5];

export interface Duty {
  readonly shards: number[];
  readonly greeting: string;
}

/** Runs until the signal aborts. `onDuty` hears what this instance is to do, at the start and at each change. */
export function runService(servers: string, id: string, onDuty: (duty: Duty) => void, signal: AbortSignal) {
  const serve = async (zk: Client) => {
    await withLock(zk, "/service/setup", () => zk.update("/service/state/greeting", (text) => text ?? "Hello"));
    await Promise.all([
      keepHolding(zk, () => joinGroup(zk, "/service/members", id)),
      keepHolding(
        zk,
        () => campaign(zk, "/service/scheduler", id),
        (leadership) => schedule(zk, leadership.signal),
      ),
      followDuty(zk, id, onDuty).finally(() => onDuty({ shards: [], greeting: "" })),
    ]);
  };
  return keepSession(servers, serve, { signal });
}

async function schedule(zk: Client, signal: AbortSignal) {
  for await (const members of watchGroup(zk, "/service/members", { signal })) {
    const ids = [...members.keys()];
    await zk.put("/service/state/owners", JSON.stringify(SHARDS.map((shard) => ids[shard % ids.length])), { signal });
  }
}

async function followDuty(zk: Client, id: string, onDuty: (duty: Duty) => void) {
  const state = await openCache(zk, "/service/state");
  const read = (name: string) => state.get(`/service/state/${name}`)?.data.toString();
  const report = () => {
    const owners: string[] = JSON.parse(read("owners") ?? "[]");
    onDuty({ shards: SHARDS.filter((shard) => owners[shard] === id), greeting: read("greeting") ?? "" });
  };
  report();
  for await (const _change of state.changes()) report();
}
