import { format } from "node:util";
import { childOf, nameOf } from "../../protocol/paths.ts";
import { abortable } from "../abort.ts";
import { Client } from "../client.ts";
import { errorOf, hasCode, ignoring, isInterruption, ZooKeeperError } from "../errors.ts";
import { retrying } from "../retrying.ts";
import type { Abortable, NodeData, WriteOperation } from "../types.ts";
import { Batcher } from "./batcher.ts";
import { confirmed } from "./holding.ts";
import { warn } from "./live.ts";
import { checkCount, enterLine, type Fence, holdLock, type Lock } from "./lock.ts";
import { deleteOwned } from "./owned-node.ts";
import { decodeJob, type JobRecord, nextNumberIn, numberOf, type QueueNodes } from "./queue-nodes.ts";
import { requeue, returnClaims, watchOverWorkers } from "./queue-returns.ts";
import { keepHoldingUntil, Tasks } from "./tasks.ts";
import { changeAfter } from "./views.ts";

const MAX_CONCURRENCY = 1000;
const MAX_RETRY_DELAY_MS = 3_600_000;

export interface Job {
  /** The same in each attempt, and no other job of the queue has it. */
  readonly id: string;
  readonly data: Buffer;
  /** From 1. */
  readonly attempt: number;
  /** Aborts when the worker is to stop, and before another can get the job. */
  readonly signal: AbortSignal;
  /** Removes the job and applies the writes, in one `multi`. If that fails the job stays, and it may be called again. */
  finish(writes?: readonly WriteOperation[]): Promise<void>;
}

export interface WorkOptions extends Abortable {
  /** How many jobs this worker runs at once. Default 1. */
  readonly concurrency?: number;
  /** After this many failures a job is set aside. Default 5. */
  readonly maxAttempts?: number;
  /** How long a job waits after its first failure. Each further one doubles that, up to an hour. Default 1000. */
  readonly retryDelayMs?: number;
  /** Hears what the handler throws. Default: a process warning. */
  readonly onError?: (error: unknown, job: Job) => void;
}

interface Worker extends Required<Omit<WorkOptions, "concurrency">> {
  readonly nodes: QueueNodes;
  /** Its node in `workers`. */
  readonly path: string;
  readonly fence: Fence;
  readonly handler: (job: Job) => unknown;
  /** Gives claims back, without counting an attempt. */
  readonly returns: Batcher<string, void>;
}

export async function work(nodes: QueueNodes, handler: Worker["handler"], options: WorkOptions = {}): Promise<void> {
  const { zk } = nodes;
  const { concurrency = 1, maxAttempts = 5, retryDelayMs = 1000, onError = warn, signal } = options;
  checkCount(nodes.jobs, "concurrency", concurrency, MAX_CONCURRENCY);
  checkCount(nodes.jobs, "maxAttempts", maxAttempts, Number.MAX_SAFE_INTEGER);
  checkCount(nodes.jobs, "retryDelayMs", retryDelayMs, MAX_RETRY_DELAY_MS, 0);
  const returns = new Batcher<string, void>(Client.portsOf(zk).clock, (claims) =>
    returnClaims(nodes, claims, maxAttempts).then(() => []),
  );
  const serve = ({ path, fence, signal: lost }: Lock) =>
    Tasks.run([lost, signal], async (tasks) => {
      const worker = { nodes, path, fence, handler, returns, maxAttempts, retryDelayMs, onError, signal: tasks.signal };
      const slots = Array.from({ length: concurrency }, (_, index) => tasks.start(() => new Slot(worker, index).run()));
      // While this worker is the oldest no other returns jobs, so it does that until its last handler has ended.
      const ended = new AbortController();
      void Promise.all(slots).then(() => ended.abort(tasks.signal.reason));
      await watchOverWorkers(nodes, path, maxAttempts, ended.signal);
    });
  await keepHoldingUntil(zk, signal, () => join(nodes, signal), serve);
}

async function join(nodes: QueueNodes, signal: AbortSignal | undefined): Promise<Lock> {
  const { zk } = nodes;
  await nodes.create(signal);
  const entering = enterLine(zk, nodes.workers, "exclusive", undefined);
  try {
    const { value: node, atMs } = await confirmed(zk, () => abortable(entering, signal), signal);
    return holdLock(zk, node, atMs);
  } catch (error) {
    entering.then((node) => deleteOwned(zk, node)).catch(() => {});
    throw error;
  }
}

/** Runs one job at a time. The write that ends a job also takes the next claim. */
class Slot {
  private readonly zk: Client;
  private readonly prefix: string;
  private claim: string | undefined;
  /** The claim is later than this txn. */
  private claimedAfterZxid = 0n;

  constructor(
    private readonly worker: Worker,
    index: number,
  ) {
    this.zk = worker.nodes.zk;
    this.prefix = `${nameOf(worker.path)}_${index}_`;
  }

  async run(): Promise<void> {
    const { nodes, returns, signal } = this.worker;
    try {
      await this.advance([]);
      while (this.claim && !signal.aborted) {
        const path = nodes.jobOf(this.claim);
        const node = await this.waitFor(path);
        if (node?.data.length) await this.attempt(this.claim, path, node);
        else await this.advance(node ? [{ op: "delete", path }] : []);
      }
    } finally {
      // If this fails, the oldest worker returns the claim once this one has gone.
      if (this.claim) await returns.add(nameOf(this.claim), undefined).catch(() => {});
    }
  }

  /** Undefined if someone has deleted the job. */
  private async waitFor(path: string): Promise<NodeData | undefined> {
    const { zk } = this;
    const { nodes, signal } = this.worker;
    for (let hasCome = false; ; ) {
      const node = await retrying(() => zk.get(path, { signal }), signal).catch(ignoring("NoNode"));
      signal.throwIfAborted();
      if (node || hasCome) return node;
      await changeAfter(async (options) => {
        const [jobs, job] = await Promise.all([zk.get(nodes.jobs), zk.exists(path, options)]);
        hasCome = nextNumberIn(jobs.stat) > numberOf(path);
        return !job && !hasCome;
      }, signal);
    }
  }

  private async attempt(claim: string, path: string, node: NodeData): Promise<void> {
    const { fence, handler, onError, signal } = this.worker;
    // The mark lets another worker count this attempt, should the process die of it.
    const mark = () => this.zk.multi([fence, { op: "set", path: claim, data: "" }], { signal });
    if (node.stat.czxid > this.claimedAfterZxid) await retrying(mark, signal);
    signal.throwIfAborted();
    const record = decodeJob(path, node.data);
    let finishing: Promise<void> | undefined;
    let isOver = false;
    const finish = async (writes: readonly WriteOperation[] = []): Promise<void> => {
      if (finishing || isOver) throw errorOf("BadArguments", { path, reason: "this attempt at the job has ended" });
      finishing = this.advance([{ op: "delete", path }], writes);
      await finishing.catch((error) => {
        finishing = undefined;
        throw error;
      });
      isOver = true;
    };
    const job: Job = { id: record.id, data: record.data, attempt: record.attempts + 1, signal, finish };
    let failure: { error: unknown } | undefined;
    try {
      await handler(job);
      // A handler that returns when it is told to stop may have done only part of the job.
      if (!finishing && signal.aborted) return;
      await (finishing ?? finish());
    } catch (error) {
      failure = { error };
    } finally {
      await finishing?.catch(() => {});
      isOver = true;
    }
    if (!failure || isInterruption(failure.error, signal)) return;
    // A handler may throw anything, and `String` fails on some objects.
    const message = format("%s", Object(failure.error).message ?? failure.error);
    if (this.claim === claim) await this.fail(path, record, message);
    onError(failure.error, job);
  }

  private async fail(path: string, record: JobRecord, error: string): Promise<void> {
    const { nodes, maxAttempts, retryDelayMs } = this.worker;
    const delayMs = retryDelayMs && Math.min(retryDelayMs * 2 ** record.attempts, MAX_RETRY_DELAY_MS);
    try {
      await this.advance([{ op: "delete", path }, requeue(nodes, record, maxAttempts, error, delayMs)]);
    } catch (refusal) {
      // The servers may take the job, and not the job with its error.
      if (error && hasCode(refusal, "TooLarge")) return await this.fail(path, record, "");
      if (!hasCode(refusal, "NoNode") || refusal.path !== path) throw refusal;
      await this.advance([]);
    }
  }

  /** Applies the writes exactly once, in the `multi` that gives up the claim and takes the next. */
  private async advance(own: WriteOperation[], writes: readonly WriteOperation[] = []): Promise<void> {
    const { zk, claim } = this;
    const { nodes, fence, signal } = this.worker;
    const head: WriteOperation[] = [fence, ...own];
    if (claim) head.push({ op: "delete", path: claim });
    const next = { op: "create", path: childOf(nodes.claims, this.prefix), sequential: true } as const;
    const takesNext = !signal.aborted;
    const afterZxid = zk.lastZxid;
    for (;;) {
      try {
        const results = await zk.multi([...head, ...writes, ...(takesNext ? [next] : [])]);
        this.claim = takesNext ? (results.at(-1) as { path: string }).path : undefined;
        break;
      } catch (error) {
        if (!hasCode(error, "ConnectionLoss")) throw renumbered(error, head.length, writes.length);
        this.claim = await this.findClaim(error);
        if (this.claim !== claim) break;
      }
    }
    this.claimedAfterZxid = afterZxid;
  }

  /** While the worker's node exists, nobody else changes its claims. */
  private async findClaim(loss: unknown): Promise<string | undefined> {
    const { zk } = this;
    const { nodes, path } = this.worker;
    const look = () => Promise.all([zk.sync(), zk.children(nodes.claims), zk.exists(path)]);
    const [, claims, isAlive] = await retrying(look);
    if (!isAlive) throw loss;
    const name = claims.find((claim) => claim.startsWith(this.prefix));
    return name && childOf(nodes.claims, name);
  }
}

/** The `index` of a failed `finish` counts the caller's writes alone. */
function renumbered(error: unknown, first: number, count: number): unknown {
  if (!(error instanceof ZooKeeperError) || error.index === undefined) return error;
  const index = error.index - first;
  const { code, path, reason } = error;
  return errorOf(code, { path, reason, index: index >= 0 && index < count ? index : undefined });
}
