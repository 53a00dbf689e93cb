/// <reference types="node" preserve="true" />

export { type CacheEvent, openCache, type SubtreeCache } from "./cache.ts";
export { campaign, type Leader, type Leadership, watchLeader } from "./election.ts";
export { joinGroup, type Membership, watchGroup } from "./group.ts";
export { acquireLock, type Lock, type LockOptions, tryLock, withLock } from "./lock.ts";
