import type { SentCall } from "./link.ts";

/** No server that is of any use refuses a request of this size. */
const HARMLESS_BYTES = 1024;
const MAX_LOSSES = 6;

/**
 * A server tells no client its `jute.maxbuffer`, and answers a request that is over it by hanging up. This notices
 * such a request, so that whoever repeats it after each loss gets an error in the end.
 */
export class Oversize {
  /** How many lost connections in a row had an unanswered request of at least `bytes`. */
  private losses = 0;
  private bytes = Infinity;

  noteLoss(unanswered: readonly SentCall[]): void {
    const largest = unanswered.reduce((most, { call }) => Math.max(most, call.bytes.length), 0);
    if (largest <= HARMLESS_BYTES) return;
    this.losses++;
    this.bytes = Math.min(this.bytes, largest);
  }

  noteAnswer(bytes: number): void {
    if (bytes < this.bytes) return;
    this.losses = 0;
    this.bytes = Infinity;
  }

  /** Why a request must not be sent, if so. The cause may have been the network, so the next one is tried again. */
  refusal(bytes: number): string | undefined {
    if (this.losses < MAX_LOSSES || bytes < this.bytes) return undefined;
    const reason = `${this.losses} connections in a row were lost with a request of ${this.bytes} bytes or more, so it seems to be over the servers' jute.maxbuffer`;
    this.noteAnswer(bytes);
    return reason;
  }
}
