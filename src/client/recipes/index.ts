/// <reference types="node" preserve="true" />

export { removeBarrier, setBarrier, waitOnBarrier } from "./barrier.ts";
export { type CacheEvent, openCache, type SubtreeCache } from "./cache.ts";
export { campaign, type Leader, type Leadership, watchLeader } from "./election.ts";
export { joinGroup, type Membership, watchGroup } from "./group.ts";
export { keepHolding } from "./holding.ts";
export { acquireLock, type Lock, type LockOptions, tryLock, withLock } from "./lock.ts";
export { acquirePermit } from "./semaphore.ts";
