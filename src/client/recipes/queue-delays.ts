/** A job that has failed waits in a node of its own, so that it holds up no worker and outlasts them all. */

import { childOf, nameOf } from "../../protocol/paths.ts";
import { sleep } from "../abort.ts";
import { Client } from "../client.ts";
import { ignoring } from "../errors.ts";
import { retrying } from "../retrying.ts";
import { pipelined } from "../subtree.ts";
import { Batcher } from "./batcher.ts";
import type { QueueNodes } from "./queue-nodes.ts";
import type { Tasks } from "./tasks.ts";

/** Puts each delayed job at the end of the queue when it is due. Two workers may do this at once: one move fails. */
export async function releaseDelayed(nodes: QueueNodes, tasks: Tasks): Promise<void> {
  const { zk, delayed } = nodes;
  const { signal } = tasks;
  const { clock } = Client.portsOf(zk);
  const move = async (path: string): Promise<void> => {
    const { data } = await zk.get(path, { signal });
    await zk.multi([{ op: "delete", path }, nodes.append(nodes.jobs, data)], { signal });
  };
  const moves = new Batcher<string, void>(clock, (paths) =>
    pipelined(paths, (path) => retrying(() => move(path), signal).catch(ignoring("NoNode"))),
  );
  const planned = new Set<string>();
  const plan = (path: string, waitedMs: number): void => {
    if (planned.has(path)) return;
    planned.add(path);
    tasks.start(async () => {
      await sleep(clock, (Number.parseInt(nameOf(path), 10) || 0) - Math.max(0, waitedMs), signal);
      await moves.add(path, signal);
      planned.delete(path);
    });
  };
  const planAll = async (): Promise<void> => {
    const names = await zk.children(delayed, { signal });
    if (names.length === 0) return;
    // The leader's clock says how long they have waited, so the workers' clocks need not agree.
    const { mtime: nowMs } = await zk.set(delayed, "", { signal });
    await pipelined(names, async (name) => {
      const stat = await zk.exists(childOf(delayed, name), { signal });
      if (stat) plan(childOf(delayed, name), nowMs - stat.ctime);
    });
  };
  const events = await retrying(() => zk.watch(delayed, { recursive: true, signal }), signal);
  await retrying(planAll, signal);
  for await (const { type, path } of events) {
    if (type === "resync") await retrying(planAll, signal);
    else if (type === "created" && path !== delayed) plan(path, 0);
  }
}
