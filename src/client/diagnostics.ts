/** What clients publish through `node:diagnostics_channel`. No message holds a node's data or a credential. */

import { type Channel, channel } from "node:diagnostics_channel";
import type { Clock } from "../base/ports.ts";
import type { SessionState, StateChange } from "./types.ts";

interface Timed {
  readonly sessionId: bigint;
  readonly path: string | undefined;
  readonly durationMs: number;
  /** Undefined if it succeeded. */
  readonly error: unknown;
}

/** The message of each channel, by the channel's name. */
export interface Diagnostics {
  "zabra:call": Timed & { readonly op: string; readonly server: string | undefined };
  "zabra:lock": Timed;
  "zabra:state": StateChange & { readonly sessionId: bigint; readonly state: SessionState };
  "zabra:connect-failed": { readonly sessionId: bigint; readonly server: string; readonly cause: string };
}

type Topic<Message> = Pick<Channel, "hasSubscribers"> & { publish(message: Message): void };

export const calls: Topic<Diagnostics["zabra:call"]> = channel("zabra:call");
export const lockWaits: Topic<Diagnostics["zabra:lock"]> = channel("zabra:lock");
export const states: Topic<Diagnostics["zabra:state"]> = channel("zabra:state");
export const failedConnects: Topic<Diagnostics["zabra:connect-failed"]> = channel("zabra:connect-failed");

/** `report` runs in the caller's async context, so that a tracer finds the span that made the call. */
export async function timed<T>(
  clock: Clock,
  action: () => Promise<T>,
  report: (outcome: Pick<Timed, "durationMs" | "error">) => void,
): Promise<T> {
  const startMs = clock.monotonicMs();
  let error: unknown;
  try {
    return await action();
  } catch (thrown) {
    error = thrown;
    throw thrown;
  } finally {
    report({ durationMs: clock.monotonicMs() - startMs, error });
  }
}
