/** What clients may make a server hold. Any values are safe; the simulator picks small ones so that it reaches them. */
export interface ClientLimits {
  /** With this much unsent, a connection's requests wait until the client reads. */
  readonly congestedBytes: number;
  /** The budget for all connections' unsent output and waiting requests. Past it, the largest are dropped. */
  readonly budgetBytes: number;
  /** How much one connection may have waiting behind its own writes. */
  readonly maxWaitingReads: number;
  readonly maxWaitingReadBytes: number;
  /** Once a write is committed, the reads before it must be answered at once, whether or not the client is reading. */
  readonly maxReadsBeforeWrite: number;
  /** A longer list of children is gathered over several turns. */
  readonly namesPerTurn: number;
}

export function defaultClientLimits(maxPacketBytes: number): ClientLimits {
  return {
    congestedBytes: 512 * 1024,
    budgetBytes: Math.max(256 * 1024 ** 2, 4 * maxPacketBytes),
    maxWaitingReads: 4096,
    maxWaitingReadBytes: 1024 ** 2,
    maxReadsBeforeWrite: 128,
    namesPerTurn: 50_000,
  };
}
