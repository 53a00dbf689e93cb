import { childOf } from "../../protocol/paths.ts";
import { Client } from "../client.ts";
import { errorOf, ignoring } from "../errors.ts";
import { bytesOf } from "../operations.ts";
import { retrying } from "../retrying.ts";
import type { Abortable, Data, WriteOperation } from "../types.ts";
import { Batcher } from "./batcher.ts";
import { confirmed } from "./holding.ts";
import { checkPath, type Fence } from "./lock.ts";
import { decodeJob, encodeJob, type JobRecord, nextNumberIn, QueueNodes } from "./queue-nodes.ts";
import { type Job, type WorkOptions, work } from "./queue-worker.ts";
import { Receipt } from "./receipt.ts";

/** Half of the usual `jute.maxbuffer`, for a job and for a batch of them. */
const MAX_JOB_BYTES = 512 * 1024;
/** About what a `create` takes beside its path and data, with room for an ACL. It makes a batch at most 1,000 jobs. */
const CREATE_BYTES = 512;
/** Sequential numbers end at 2^31. The rest is left for the jobs that return. */
const MAX_JOBS = 2_000_000_000;

type Create = WriteOperation & { op: "create" };

interface Push {
  readonly create: Create;
  readonly fence: Fence | undefined;
}

export interface FailedJob extends JobRecord {
  /** Its node, which stays until you delete it. */
  readonly path: string;
}

export interface WorkQueue extends AsyncDisposable {
  /** Adds a job at the end, exactly once. With a `fence`, only if that lock is still held. */
  push(data: Data, options?: Abortable & { readonly fence?: Fence }): Promise<void>;
  /** The same as an operation, for a `multi` or another job's `finish`. */
  pushing(data: Data): Create;
  /**
   * Runs the handler for one job after another. A job is finished when it returns, and is tried again later if it throws.
   * This resolves once the signal has aborted or the client is closed, and the handlers have ended.
   */
  work(handler: (job: Job) => unknown, options?: WorkOptions): Promise<void>;
  /** About how many jobs wait or run. */
  size(options?: Abortable): Promise<number>;
  /** The jobs that were set aside, oldest first. */
  failed(options?: Abortable): AsyncGenerator<FailedJob, void>;
  close(): Promise<void>;
}

export async function openQueue(zk: Client, path: string, { signal }: Abortable = {}): Promise<WorkQueue> {
  checkPath(path);
  const nodes = new QueueNodes(zk, path);
  const receipt = new Receipt(zk, nodes.receipts);
  await nodes.create(signal);
  let used = nextNumberIn(await nodes.statOfJobs(signal));

  // A worker puts a job back in a request that also names five nodes of the queue.
  const roomBytes = Client.maxRequestBytesOf(zk) - 1024 - 5 * Buffer.byteLength(path);
  const maxJobBytes = Math.min(MAX_JOB_BYTES, roomBytes);

  const pushing = (data: Data) => {
    const bytes = bytesOf(data) ?? Buffer.alloc(0);
    if (bytes.length > maxJobBytes)
      throw errorOf("TooLarge", { path, reason: `a job has at most ${maxJobBytes} bytes` });
    if (used > MAX_JOBS)
      throw errorOf("QuotaExceeded", { path, reason: "the queue has used up its numbers: move to a new path" });
    return nodes.append(nodes.jobs, encodeJob({ data: bytes }));
  };
  const write = async (pushes: Push[]): Promise<undefined[]> => {
    const operations = pushes.flatMap(({ create, fence }) => (fence ? [fence, create] : create));
    do if (!receipt.isOpen) await nodes.create().then(() => receipt.open());
    while (!(await receipt.write(operations)));
    nodes.statOfJobs().then(
      (stat) => (used = nextNumberIn(stat)),
      () => {},
    );
    return [];
  };
  const pushes = new Batcher(Client.portsOf(zk).clock, write, shareOfBatch);
  const close = () => pushes.drain().then(() => receipt.close());
  return {
    pushing,
    push: async (data, { fence, signal } = {}) => await pushes.add({ create: pushing(data), fence }, signal),
    work: (handler, options) => work(nodes, handler, options),
    async size({ signal } = {}) {
      // One request, since jobs move between the two.
      const reads = [nodes.jobs, nodes.delayed].map((path) => ({ op: "get", path }) as const);
      let size = 0;
      for (const node of (await confirmed(zk, () => zk.multiRead(reads, { signal }), signal)).value) {
        if (node instanceof Error) throw node;
        size += node.stat.numChildren;
      }
      return size;
    },
    async *failed({ signal } = {}) {
      for (const name of (await confirmed(zk, () => zk.children(nodes.failed, { signal }), signal)).value) {
        const path = childOf(nodes.failed, name);
        const node = await retrying(() => zk.get(path, { signal }), signal).catch(ignoring("NoNode"));
        if (node) yield { ...decodeJob(path, node.data), path };
      }
    },
    close,
    [Symbol.asyncDispose]: close,
  };
}

/** A fenced push goes alone, so that its failure fails no other. */
function shareOfBatch({ create, fence }: Push): number {
  return fence ? 1 : (Buffer.byteLength(create.path) + (create.data?.length ?? 0) + CREATE_BYTES) / MAX_JOB_BYTES;
}
