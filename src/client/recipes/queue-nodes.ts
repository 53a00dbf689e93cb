/**
 * A work queue is like a shop with numbered tickets. Jobs and claims are both sequential nodes, and the claim with a
 * number is for the job with that number. So a worker knows its job's path without a list, a race or another's event.
 *
 *     jobs/<n>                     a line of JSON, and the job's data. An empty node is a blank, which is no job
 *     claims/<worker>_<slot>_<n>   persistent, so that a dead worker's claims show which jobs to return
 *     workers/<worker>             ephemeral
 *     delayed/<ms>_<n>             the jobs that have failed, and wait this long for their next attempt
 *     failed/<n>                   the jobs that were set aside
 *     receipts/<id>                ephemeral, one for each handle that pushes
 */

import { childOf } from "../../protocol/paths.ts";
import type { Stat } from "../../protocol/records.ts";
import type { Client } from "../client.ts";
import { errorOf, ignoring } from "../errors.ts";
import { retrying } from "../retrying.ts";
import type { WriteOperation } from "../types.ts";

const DIGITS = 10;
const NEWLINE = 10;

export interface JobRecord {
  /** The number that it had at first. */
  readonly id: string;
  /** How many attempts have failed. */
  readonly attempts: number;
  /** Why the last one did. */
  readonly error?: string;
  readonly data: Buffer;
}

export class QueueNodes {
  readonly jobs: string;
  readonly claims: string;
  readonly workers: string;
  readonly delayed: string;
  readonly failed: string;
  readonly receipts: string;

  constructor(
    readonly zk: Client,
    path: string,
  ) {
    this.jobs = childOf(path, "jobs");
    this.claims = childOf(path, "claims");
    this.workers = childOf(path, "workers");
    this.delayed = childOf(path, "delayed");
    this.failed = childOf(path, "failed");
    this.receipts = childOf(path, "receipts");
  }

  /** None is a container, since a node that is made anew would count from 0 again. */
  async create(signal?: AbortSignal): Promise<void> {
    const { zk } = this;
    const look = () => Promise.all([zk.exists(this.claims, { signal }), zk.exists(this.jobs, { signal })]);
    const [claims, jobs] = await retrying(look, signal);
    if (!jobs && claims?.cversion) {
      const reason = "it was deleted alone, so no worker would get the next jobs: delete the whole queue";
      throw errorOf("DataInconsistency", { path: this.jobs, reason });
    }
    for (const path of [this.jobs, this.claims, this.workers, this.delayed, this.failed]) {
      const create = async () =>
        (await zk.exists(path, { signal })) ?? zk.create(path, "", { recursive: true, signal });
      await retrying(create, signal).catch(ignoring("NodeExists"));
    }
  }

  jobOf(claim: string): string {
    return `${this.jobs}/${claim.slice(-DIGITS)}`;
  }

  append(parent: string, data: Buffer | "", prefix = ""): WriteOperation & { op: "create" } {
    return { op: "create", path: `${parent}/${prefix}`, data, sequential: true };
  }

  async statOfJobs(signal?: AbortSignal): Promise<Stat> {
    return (await retrying(() => this.zk.get(this.jobs, { signal }), signal)).stat;
  }
}

export function numberOf(path: string): number {
  return Number(path.slice(-DIGITS));
}

/** The number of the next child. It counts creations, while `cversion` counts deletions too. */
export function nextNumberIn({ cversion, numChildren }: Stat): number {
  return ((cversion + numChildren) >>> 0) / 2;
}

export function encodeJob({ data, ...header }: Partial<JobRecord> & { data: Buffer }): Buffer {
  return Buffer.concat([Buffer.from(`${JSON.stringify(header)}\n`), data]);
}

/** A node that another program made without the first line is all data. */
export function decodeJob(path: string, bytes: Buffer): JobRecord {
  const fresh = { id: path.slice(-DIGITS), attempts: 0 };
  const end = bytes.indexOf(NEWLINE);
  try {
    return { ...fresh, ...JSON.parse(bytes.toString("utf8", 0, end)), data: bytes.subarray(end + 1) };
  } catch {
    return { ...fresh, data: bytes };
  }
}
