/** Returning the jobs of workers that have failed, stopped or died. */

import { childOf, nameOf } from "../../protocol/paths.ts";
import { ignoring } from "../errors.ts";
import { retrying } from "../retrying.ts";
import { pipelined } from "../subtree.ts";
import type { ReadOptions, WriteOperation } from "../types.ts";
import { blockerOf, lineOf } from "./line.ts";
import { releaseDelayed } from "./queue-delays.ts";
import { decodeJob, encodeJob, type JobRecord, nextNumberIn, numberOf, type QueueNodes } from "./queue-nodes.ts";
import { Tasks } from "./tasks.ts";
import { changeAfter } from "./views.ts";

const MAX_ERROR_CHARACTERS = 500;
/** A few kilobytes, which fit under a lowered `jute.maxbuffer` too. */
const MAX_BLANKS_AT_ONCE = 50;

/** Puts the job at the end of the queue, now or later, or sets it aside. Without an error the attempt does not count. */
export function requeue(
  nodes: QueueNodes,
  job: JobRecord,
  maxAttempts: number,
  error?: string,
  delayMs = 0,
): WriteOperation {
  if (error === undefined) return nodes.append(nodes.jobs, encodeJob(job));
  const data = encodeJob({ ...job, attempts: job.attempts + 1, error: error.slice(0, MAX_ERROR_CHARACTERS) });
  if (job.attempts + 1 >= maxAttempts) return nodes.append(nodes.failed, data);
  return delayMs > 0 ? nodes.append(nodes.delayed, data, `${delayMs}_`) : nodes.append(nodes.jobs, data);
}

/**
 * The oldest worker returns the claims of those that go, and the delayed jobs. Each of the others watches only the one
 * before it.
 */
export async function watchOverWorkers(
  nodes: QueueNodes,
  self: string,
  maxAttempts: number,
  signal: AbortSignal,
): Promise<void> {
  const { zk, workers } = nodes;
  for (;;) {
    const ahead = blockerOf(lineOf(await retrying(() => zk.children(workers, { signal }), signal)), nameOf(self));
    if (!ahead) break;
    await changeAfter((options) => zk.get(childOf(workers, ahead), options).catch(ignoring("NoNode")), signal);
  }
  const returnOrphans = async (options: ReadOptions): Promise<boolean> => {
    await zk.children(workers, options);
    // A worker is older than its claims, so one that is missing from the later list has gone.
    const claims = await zk.children(nodes.claims);
    const alive = new Set(await zk.children(workers));
    const orphans = claims.filter((claim) => !alive.has(workerOf(claim)));
    await returnClaims(nodes, orphans, maxAttempts, "its worker died, or lost its session");
    return true;
  };
  await Tasks.run([signal], async (tasks) => {
    tasks.start(() => releaseDelayed(nodes, tasks));
    for (;;) await changeAfter(returnOrphans, tasks.signal);
  });
}

function workerOf(claim: string): string {
  return claim.replace(/_\d+_\d+$/, "");
}

/** Any number of workers may do this at once, since each step deletes its claim. */
export async function returnClaims(
  nodes: QueueNodes,
  names: readonly string[],
  maxAttempts: number,
  error?: string,
): Promise<void> {
  const { zk } = nodes;
  if (names.length === 0) return;
  await fillUpTo(
    nodes,
    names.map(numberOf).reduce((a, b) => Math.max(a, b)),
  );
  const returnClaim = async (name: string): Promise<void> => {
    const path = childOf(nodes.claims, name);
    const jobPath = nodes.jobOf(name);
    const [claim, job] = await Promise.all([zk.exists(path), zk.get(jobPath).catch(ignoring("NoNode"))]);
    if (!claim) return;
    const writes: WriteOperation[] = [{ op: "delete", path, version: claim.version }];
    if (job) writes.push({ op: "delete", path: jobPath });
    if (job?.data.length) {
      // A job that came after its claim may have come after the worker's death. The worker marks those that it starts.
      const wasStarted = job.stat.czxid <= claim.czxid || claim.version > 0;
      writes.push(requeue(nodes, decodeJob(jobPath, job.data), maxAttempts, wasStarted ? error : undefined));
    }
    if (!(await zk.multi(writes).catch(ignoring("NoNode", "BadVersion"))))
      await nodes.create().then(() => returnClaim(name));
  };
  await pipelined(
    names.toSorted((a, b) => numberOf(a) - numberOf(b)),
    (name) => retrying(() => returnClaim(name)),
  );
}

/** Uses up the numbers of claims whose jobs have yet to come, or those jobs would come to nobody. */
async function fillUpTo(nodes: QueueNodes, last: number): Promise<void> {
  for (;;) {
    const stat = await nodes.statOfJobs();
    const missing = Math.min(last + 1 - nextNumberIn(stat), MAX_BLANKS_AT_ONCE);
    if (missing <= 0) return;
    // The version keeps workers that stop together from each filling the same numbers.
    const guard = { op: "set", path: nodes.jobs, data: "", version: stat.version } as const;
    const blanks = Array.from({ length: missing }, () => nodes.append(nodes.jobs, ""));
    await nodes.zk.multi([guard, ...blanks]).catch(ignoring("BadVersion", "ConnectionLoss"));
  }
}
