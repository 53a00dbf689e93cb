import { connect } from "node:net";
import { setTimeout as sleep } from "node:timers/promises";
import { WireClient, WireError, type WireOptions } from "../test/support/wire.ts";
import type { Server } from "./servers.ts";

const ATTEMPT_TIMEOUT_MS = 1000;
const RETRY_PAUSE_MS = 5;
const PATIENCE_MS = 600_000;

/** One session, for timing when writes work again. The first write opens it, and each later one resumes it. */
export class Probe {
  #session: WireOptions = {};

  /** Sets the root's data, trying the servers in turn until one answers. */
  async write(servers: readonly Server[]): Promise<void> {
    const deadline = performance.now() + PATIENCE_MS;
    while (performance.now() < deadline) {
      for (const server of servers) {
        server.checkAlive();
        if (await this.#attempt(server.ports.client)) return;
      }
      await sleep(RETRY_PAUSE_MS);
    }
    throw new Error(`no write succeeded within ${PATIENCE_MS / 1000} s`);
  }

  async #attempt(port: number): Promise<boolean> {
    const socket = connect({ host: "127.0.0.1", port, noDelay: true });
    socket.setTimeout(ATTEMPT_TIMEOUT_MS, () => socket.destroy());
    try {
      const client = await WireClient.connect(port, { ...this.#session, socket, pings: false, timeoutMs: 40_000 });
      if (client.timeoutMs <= 0) throw new Error("the session expired");
      this.#session = { ...this.#session, sessionId: client.sessionId, password: client.password };
      await client.set("/", "probe");
      this.#session = { ...this.#session, lastZxidSeen: client.lastZxid };
      return true;
    } catch (error) {
      if (error instanceof WireError && error.code === "ConnectionLoss") return false;
      throw error;
    } finally {
      socket.destroy();
    }
  }
}
