import type { Server } from "node:net";
import { setTimeout as sleep } from "node:timers/promises";
import { messageOf } from "../base/assert.ts";
import type { Address, Log, Stream } from "../base/ports.ts";
import { createStreamServer, formatAddress, ListenError, listen, type Upgrade } from "./ports/network.ts";

const RETRY_MS = 1000;
const FIRST_TRY_MS = 250;

/** One of a server's ports. It can be bound before there is anyone to take its connections, and can move. */
export class Listener {
  private server: Server | undefined;
  private address: Address | undefined;
  private isClosed = false;

  constructor(
    private readonly setting: string,
    private readonly upgrade: Upgrade,
    private readonly accept: (stream: Stream) => void,
    private readonly log: Log,
    private readonly backlog?: number,
  ) {}

  get isBound(): boolean {
    return this.server !== undefined;
  }

  /**
   * A member's own name may not resolve until its probes pass, as in a StatefulSet. So this waits for one short try
   * and then goes on in the background, where a failure that is not the name's stops the process.
   */
  async bindOwnName(address: Address): Promise<void> {
    const binding = this.bind(address, true);
    await Promise.race([binding, sleep(FIRST_TRY_MS, undefined, { ref: false })]);
    // A rejection that nobody handles is an uncaught exception.
    void binding.then();
  }

  async bind(address: Address, waitsForName = false): Promise<void> {
    const server = createStreamServer(this.upgrade, this.accept);
    for (let attempt = 0; !server.listening && !this.isClosed; attempt++) {
      try {
        await listen(server, address, this.setting, this.log, this.backlog);
      } catch (error) {
        if (!(waitsForName && error instanceof ListenError && error.unresolved)) throw error;
        if (attempt === 0) this.log.warn("Waiting for this server's own name to resolve", { host: address.host });
        await sleep(RETRY_MS);
      }
    }
    this.server = server;
    this.address = address;
    if (this.isClosed) server.close();
  }

  /** For a reconfig. Connections that are open stay so. */
  move(address: Address): void {
    if (this.address && formatAddress(this.address) === formatAddress(address)) return;
    this.server?.close();
    this.address = address;
    this.bind(address, true).catch((error) => this.log.error(messageOf(error)));
  }

  close(): void {
    this.isClosed = true;
    this.server?.close();
  }
}
