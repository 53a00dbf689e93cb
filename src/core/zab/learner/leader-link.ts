import type { Channel } from "../channel.ts";
import type { LeaderExtension } from "../extension.ts";
import type { Features } from "../features.ts";

/** What the phases after discovery share: the link to a leader whose epoch this server has accepted. */
export interface LeaderLink {
  readonly channel: Channel;
  readonly leaderId: number;
  readonly epoch: number;
  readonly isObserver: boolean;
  /** Set if the leader is a Zabra member that knows the extended protocol. */
  readonly extension: LeaderExtension | undefined;
  readonly features: Features;
  /** Ends the role. A reconfig or a handover may name the next leader. */
  end(cause: string, successor?: number): void;
}
