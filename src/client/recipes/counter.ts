/** A counter is eight bytes, big-endian, as Curator's DistributedAtomicLong is. An empty or missing node is 0. */

import { abortable } from "../abort.ts";
import { Client } from "../client.ts";
import { errorOf, ignoring } from "../errors.ts";
import { retrying } from "../retrying.ts";
import type { Abortable, NodeData } from "../types.ts";
import { Batcher } from "./batcher.ts";
import { confirmed } from "./holding.ts";
import { checkCount, checkPath } from "./lock.ts";
import { Receipt } from "./receipt.ts";

const LEAST_BLOCK = 1000;
const MOST_BLOCK = 1_000_000;
/** A block that is used up sooner than this is followed by a larger one, and any other by a smaller. */
const BLOCK_LIFE_MS = 1000;

export interface Counter extends AsyncDisposable {
  /** Returns the value just after this addition. The amount is 1 by default, and may be negative. */
  add(amount?: number | bigint, options?: Abortable): Promise<bigint>;
  /** Includes every addition that had finished before the call. */
  get(options?: Abortable): Promise<bigint>;
  close(): Promise<void>;
}

export interface Ids extends AsyncDisposable {
  /** An id from 1 up that no other call gets. Those of one handle rise. */
  next(options?: Abortable): Promise<bigint>;
  close(): Promise<void>;
}

/** Rejects if the node holds something else than a counter. */
export async function openCounter(zk: Client, path: string, options: Abortable = {}): Promise<Counter> {
  checkPath(path);
  // Curator reads an empty node as 0 too, but its `compareAndSet` compares the bytes.
  const receipt = new Receipt(zk, path, encode(path, 0n));
  const read = (signal?: AbortSignal) => retrying(() => zk.get(path, { signal }), signal).catch(ignoring("NoNode"));
  let known: NodeData | undefined;

  const additions = new Batcher(Client.portsOf(zk).clock, async (amounts: bigint[]) => {
    for (;;) {
      if (!receipt.isOpen || !known) {
        // What is read after the receipt is made is of the very node that holds the receipt.
        await receipt.close().then(() => receipt.open());
        known = await read();
        continue;
      }
      const old = known;
      known = undefined;
      let value = decode(path, old);
      const values = amounts.map((amount) => (value += amount));
      const write = { op: "set", path, data: encode(path, value), version: old.stat.version } as const;
      // The read goes right behind the write, so that a lost race costs one round trip.
      const [isWritten, now] = await Promise.all([
        receipt.write([write]).catch(ignoring("BadVersion")),
        read().catch(() => undefined),
      ]);
      known = now;
      if (isWritten) return values;
    }
  });

  const get = async ({ signal }: Abortable = {}) =>
    decode(path, (await confirmed(zk, () => read(signal), signal)).value);
  const close = () => additions.drain().then(() => receipt.close());
  decode(path, await read(options.signal));
  return {
    async add(amount = 1, { signal } = {}) {
      if (typeof amount !== "bigint" && !Number.isSafeInteger(amount)) {
        throw errorOf("BadArguments", { path, reason: "the amount must be a whole number" });
      }
      return await additions.add(BigInt(amount), signal);
    },
    get,
    close,
    [Symbol.asyncDispose]: close,
  };
}

/** Takes ids from a counter, a block with each write. What is left of a block when the process ends is never used. */
export async function openIds(
  zk: Client,
  path: string,
  { blockSize, signal }: Abortable & { readonly blockSize?: number } = {},
): Promise<Ids> {
  if (blockSize !== undefined) checkCount(path, "blockSize", blockSize, 2 ** 32);
  const counter = await openCounter(zk, path, { signal });
  let given = 0n;
  let last = 0n;
  let refill: Promise<void> | undefined;
  let waiting = 0;
  const { clock } = Client.portsOf(zk);
  let usualSize = LEAST_BLOCK;
  let takenAtMs = -Infinity;
  const takeBlocks = async (): Promise<void> => {
    // The other calls of this turn are counted first.
    await Promise.resolve();
    const growth = clock.monotonicMs() - takenAtMs < BLOCK_LIFE_MS ? 4 : 1 / 4;
    usualSize = Math.min(MOST_BLOCK, Math.max(LEAST_BLOCK, Math.ceil(usualSize * growth)));
    const block = blockSize ?? usualSize;
    const size = BigInt(Math.ceil(waiting / block) * block);
    last = await counter.add(size);
    takenAtMs = clock.monotonicMs();
    given = last - size;
  };
  return {
    async next({ signal } = {}) {
      signal?.throwIfAborted();
      while (given === last) {
        waiting++;
        refill ??= takeBlocks().finally(() => (refill = undefined));
        await abortable(refill, signal).finally(() => waiting--);
      }
      return ++given;
    },
    close: counter.close,
    [Symbol.asyncDispose]: counter.close,
  };
}

function decode(path: string, node: NodeData | undefined): bigint {
  if (!node?.data.length) return 0n;
  if (node.data.length === 8) return node.data.readBigInt64BE();
  throw errorOf("BadArguments", { path, reason: `a counter has 8 bytes, and this node has ${node.data.length}` });
}

function encode(path: string, value: bigint): Buffer {
  if (value !== BigInt.asIntN(64, value)) throw errorOf("BadArguments", { path, reason: "the sum is over 64 bits" });
  const bytes = Buffer.alloc(8);
  bytes.writeBigInt64BE(value);
  return bytes;
}
