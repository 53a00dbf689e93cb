import type { Config } from "../config/config.ts";
import { MAX_SERVERS } from "../config/membership.ts";

/** Bytes by server id, as members pass it on. */
export type KnownLimits = Readonly<Record<number, number>>;

/**
 * The largest request that each member can take. A Zabra member states its own. ZooKeeper states none and ignores
 * `jute.maxbuffer` in zoo.cfg, and a txn that it cannot read stops it for good. So a member counts as a ZooKeeper with
 * our -D flags until it has said otherwise. What it said holds while it is down, so that losing a member changes nothing.
 */
export class RequestLimits {
  /** The largest request that every member can take. */
  least = 0;
  private members: readonly number[] = [];
  private readonly stated = new Map<number, number>();

  constructor(private readonly config: Config) {
    this.stated.set(config.serverId, config.maxPacketBytes);
  }

  of(id: number): number {
    return this.stated.get(id) ?? this.config.javaMaxPacketBytes;
  }

  get known(): KnownLimits {
    return Object.fromEntries([...this.stated].filter(([id]) => this.members.includes(id)));
  }

  setMembers(ids: readonly number[]): void {
    this.members = ids;
    this.least = Math.min(this.config.maxPacketBytes, ...ids.map((id) => this.of(id)));
  }

  /** Anything but a number of bytes means that the server has stated none. */
  learn(id: number, bytes: unknown): void {
    if (id === this.config.serverId) return;
    const hasRoom = this.members.includes(id) || this.stated.size < MAX_SERVERS;
    if (typeof bytes === "number" && bytes > 0 && hasRoom) this.stated.set(id, bytes);
    else this.stated.delete(id);
    this.setMembers(this.members);
  }
}
