/**
 * How long a member waits for a peer or for its own disk. Silence is counted in beats of the member's own timer, not
 * by the clock: if this process stands still, its timer does too, and the pause is not held against the peer.
 */

import type { Config } from "../config/config.ts";
import type { History } from "./history.ts";

const BEATS_PER_SILENCE_LIMIT = 5;

export interface TimeLimit {
  readonly ms: number;
  /** The setting, for the log. */
  readonly name: string;
}

export function tickLimit(config: Config, name: "initLimit" | "syncLimit"): TimeLimit {
  return { ms: config.tickMs * config[name], name };
}

/** What this member asks for. `syncLimit` caps it, and stands in for 0. */
export function ownSilenceLimitMs(config: Config): number {
  return Math.min(config.silenceLimitMs || Infinity, tickLimit(config, "syncLimit").ms);
}

/** A peer beats only as often as its own limit needs, so the longer of the two holds. Java's states none. */
export function silenceLimit(config: Config, peerLimitMs = Infinity): TimeLimit {
  const ms = Math.max(ownSilenceLimitMs(config), peerLimitMs);
  const syncLimit = tickLimit(config, "syncLimit");
  return ms < syncLimit.ms ? { ms, name: "silenceLimitMs" } : syncLimit;
}

export function beatMs(config: Config): number {
  return Math.min(config.tickMs / 2, ownSilenceLimitMs(config) / BEATS_PER_SILENCE_LIMIT);
}

/** A disk that is slower than this could not keep a follower in the ensemble either. */
export function diskTrouble(config: Config, { diskStalledMs }: Pick<History, "diskStalledMs">): string | undefined {
  if (diskStalledMs <= tickLimit(config, "syncLimit").ms) return undefined;
  return `Its disk has not answered an fsync for ${Math.ceil(diskStalledMs / 1000)} s.`;
}

/** For how long something has not happened, in beats. */
export class Silence {
  ms = 0;

  constructor(private readonly config: Config) {}

  beat(): void {
    this.ms += beatMs(this.config);
  }

  reset(): void {
    this.ms = 0;
  }

  exceeds(limit: TimeLimit): boolean {
    return this.ms > limit.ms;
  }
}
