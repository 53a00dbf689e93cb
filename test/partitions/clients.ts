import { setTimeout as sleep } from "node:timers/promises";
import { hasCode } from "../../src/client/errors.ts";
import { type Client, connect } from "../../src/client/index.ts";
import type { Workload } from "./workloads.ts";

const SESSION_TIMEOUT_MS = 4000;

/** Between one client's operations. It bounds the traffic, and the length of the list. */
const PAUSE_MS = 40;

/** One client that works until it is stopped, and starts a new session whenever it loses one. */
export class BusyClient {
  /** The operations that were answered, and those that a lost connection or session left in doubt. */
  answered = 0;
  inDoubt = 0;
  /** A broken promise, or an error that no fault of the network explains. It ends the client. */
  failure: unknown;
  private readonly stopped = new AbortController();
  private readonly ended: Promise<unknown>;

  constructor(
    readonly name: string,
    readonly workload: Workload,
    private readonly connectString: string,
  ) {
    this.ended = this.work().catch((error) => (this.failure = error));
  }

  async stop(): Promise<void> {
    this.stopped.abort();
    await this.ended;
  }

  private async work(): Promise<void> {
    const { signal } = this.stopped;
    let zk: Client | undefined;
    try {
      while (!signal.aborted) {
        try {
          if (!zk || zk.signal.aborted)
            zk = await connect(this.connectString, { sessionTimeoutMs: SESSION_TIMEOUT_MS });
          await this.workload.step(zk, this.name, signal);
          this.answered++;
        } catch (error) {
          if (hasCode(error, "ConnectionLoss", "SessionExpired")) this.inDoubt++;
          else if (error !== signal.reason) throw error;
        }
        await sleep(PAUSE_MS);
      }
    } finally {
      await zk?.close();
    }
  }
}
