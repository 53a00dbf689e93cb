import { connect, type Socket } from "node:net";
import { createInterface } from "node:readline";
import { connect as connectTls } from "node:tls";
import { messageOf } from "../../base/assert.ts";
import type { Address } from "../../base/ports.ts";
import type { Client } from "../../client/client.ts";
import type { ConnectOptions } from "../../client/connect.ts";
import { addressText } from "../../client/connect-string.ts";
import type { TraceLine } from "../../core/admin/trace.ts";
import type { Mode } from "../../core/server/replica.ts";
import type { TraceEvent } from "../../core/server/tracer.ts";

const ANSWER_TIMEOUT_MS = 2000;
const CLOCK_READINGS = 12;

/** Listens to what one member sees of the write. Times are on this process's clock. */
export class Witness {
  readonly address: string;
  readonly events: TraceEvent[] = [];
  /** Why there is nothing else. */
  silence: string | undefined;
  server: number | undefined;
  mode: Mode | undefined;
  clockErrorMs = Infinity;
  private readonly socket: Socket;
  private readonly lines: AsyncIterator<string>;
  private clockOffsetMs = 0;

  constructor(address: Address, tls: ConnectOptions["tls"]) {
    this.address = addressText(address);
    this.socket = tls ? connectTls({ ...(tls === true ? {} : tls), ...address }) : connect(address);
    this.socket.setNoDelay(true).on("error", () => undefined);
    this.lines = createInterface({ input: this.socket })[Symbol.asyncIterator]();
  }

  /** Never rejects: a member that cannot take part gets a `silence`. */
  async arm(zk: Client): Promise<void> {
    const timeout = setTimeout(() => this.socket.destroy(new Error("no answer")), ANSWER_TIMEOUT_MS);
    try {
      const id = Buffer.alloc(8);
      id.writeBigInt64BE(zk.sessionId);
      await this.readClock(Buffer.concat([Buffer.from("trac"), id, zk.sessionPassword]));
      for (let reading = 0; reading < CLOCK_READINGS; reading++) await this.readClock(Buffer.from("?"));
    } catch (error) {
      this.silence = (error as NodeJS.ErrnoException).code ?? messageOf(error);
      this.close();
    } finally {
      clearTimeout(timeout);
    }
  }

  /** Resolves when `isComplete` says so, or the member has gone or been closed. */
  async listen(isComplete: (witness: Witness) => boolean): Promise<void> {
    while (this.silence === undefined && !isComplete(this)) {
      const line = await this.nextLine().catch(() => undefined);
      if (!line || line.step === "clock" || line.step === "refused") return;
      this.events.push({ ...line, atMs: line.atMs - this.clockOffsetMs });
    }
  }

  close(): void {
    this.socket.destroy(new Error("closed"));
  }

  /** The reading with the shortest round trip is the best, and is off by at most half of that. */
  private async readClock(request: Buffer): Promise<void> {
    const sentMs = performance.now();
    this.socket.write(request);
    const line = await this.nextLine();
    const halfTripMs = (performance.now() - sentMs) / 2;
    if (line.step !== "clock") throw new Error(line.step === "refused" ? line.cause : "it answered out of turn");
    this.server = line.server;
    this.mode = line.mode;
    if (halfTripMs >= this.clockErrorMs) return;
    this.clockErrorMs = halfTripMs;
    this.clockOffsetMs = line.atMs - (sentMs + halfTripMs);
  }

  private async nextLine(): Promise<TraceLine> {
    const { done, value } = await this.lines.next();
    if (done) throw new Error("it does not know the word trac");
    if (!value.startsWith("{")) throw new Error(value);
    return JSON.parse(value);
  }
}
