/// <reference types="node" preserve="true" />

export { removeBarrier, setBarrier, waitOnBarrier } from "./barrier.ts";
export { type CacheEvent, openCache, type SubtreeCache } from "./cache.ts";
export { type Counter, type Ids, openCounter, openIds } from "./counter.ts";
export { type Registration, registerService, type ServiceInstance, watchService } from "./discovery.ts";
export { campaign, type Leader, type Leadership, watchLeader } from "./election.ts";
export { joinGroup, type Membership, watchGroup } from "./group.ts";
export { keepHolding } from "./holding.ts";
export type { Live } from "./live.ts";
export { acquireLock, type Fence, type Lock, type LockOptions, tryLock, withLock } from "./lock.ts";
export { type FailedJob, openQueue, type WorkQueue } from "./queue.ts";
export type { Job, WorkOptions } from "./queue-worker.ts";
export { openRateLimit, type RateLimit } from "./rate-limit.ts";
export { acquirePermit } from "./semaphore.ts";
export { ownShards, type Shard } from "./shards.ts";
export { type Schema, watchValue } from "./value.ts";
