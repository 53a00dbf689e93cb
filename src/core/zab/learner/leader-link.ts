import type { Stream, Timer } from "../../../base/ports.ts";
import type { Context } from "../context.ts";
import type { Channel } from "../wire/channel.ts";
import type { LeaderExtension } from "../wire/extension.ts";
import type { Features } from "../wire/features.ts";

/** One spell as a follower or an observer, as its phases and its extras see it. */
export interface Role {
  readonly leaderId: number;
  readonly isObserver: boolean;
  /** Ends the role. A reconfig or a transfer may name the next leader, and who will follow it. */
  end(cause: string, successor?: number, supporters?: readonly number[]): void;
}

/** The link to a leader that has proposed its epoch. */
export interface LeaderLink extends Role {
  readonly channel: Channel;
  readonly epoch: number;
  readonly extension: LeaderExtension | undefined;
  readonly features: Features;
  /** Sends what has been gathered, at the end of this turn. */
  flushSoon(): void;
}

/** A Java leader opens its port only after its own wait for silence, and after it has written a snapshot. */
const RETRY_MS = 25;

/** Connects to the leader's quorum port, trying again for `syncLimit`, and authenticates. */
export function dialLeader(
  { config, ports, roster, auth }: Context,
  leaderId: number,
  connected: (stream: Stream, alreadyRead: Buffer) => void,
  failed: (cause: string) => void,
): Timer {
  const deadlineMs = ports.clock.monotonicMs() + config.tickMs * config.syncLimit;
  let step: Timer | undefined;
  const dial = (): void => {
    const leader = roster.member(leaderId);
    if (!leader) {
      failed("the leader is not in the membership");
      return;
    }
    step = ports.network.dial({ host: leader.host, port: leader.quorumPort }, config.connectTimeoutMs, (stream) => {
      if (stream instanceof Error) {
        if (ports.clock.monotonicMs() > deadlineMs) failed(`the leader cannot be reached: ${stream.message}`);
        else step = ports.clock.after(RETRY_MS, dial);
        return;
      }
      let exchange: Timer | undefined;
      step = {
        cancel() {
          exchange?.cancel();
          stream.destroy();
        },
      };
      exchange = auth.asDialler(stream, leader.host, (rest) => {
        step = undefined;
        if (rest instanceof Error) failed(rest.message);
        else connected(stream, rest);
      });
    });
  };
  dial();
  return { cancel: () => step?.cancel() };
}
