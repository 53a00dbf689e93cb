import { once } from "node:events";
import { type AddressInfo, connect, createServer, type Server, type Socket } from "node:net";
import { Inbox } from "../protocol/inbox.ts";
import type { Reader } from "../protocol/jute.ts";
import { operationOf } from "../protocol/operations.ts";
import { LOOPBACK } from "./free-ports.ts";

const MAX_FRAME_BYTES = 2 ** 31 - 1;

/** Stands between its clients and every server of an ensemble, to break their network and nobody else's. */
export class ClientProxy {
  readonly #listeners: Server[] = [];
  readonly #sockets = new Set<Socket>();
  readonly #drops: (() => void)[] = [];
  #isCutOff = false;

  static async to(ports: readonly number[]): Promise<ClientProxy> {
    const proxy = new ClientProxy();
    for (const port of ports) {
      const listener = createServer((near) => proxy.#join(near, port)).unref();
      proxy.#listeners.push(listener);
      await once(listener.listen(0, LOOPBACK), "listening");
    }
    return proxy;
  }

  /** In the order of the servers' ids. */
  get connectString(): string {
    return this.#listeners.map((listener) => `${LOOPBACK}:${(listener.address() as AddressInfo).port}`).join();
  }

  /** As a pulled cable: nothing passes, and neither side is told. */
  cutOff(): void {
    this.#isCutOff = true;
  }

  /** Lets new connections through. The old ones are closed, since they may have lost bytes. */
  restore(): void {
    this.#isCutOff = false;
    for (const socket of this.#sockets) socket.destroy();
  }

  /** Closes a connection in place of the next reply to a write, which the servers have carried out. Resolves then. */
  dropReply(): Promise<void> {
    return new Promise((resolve) => this.#drops.push(resolve));
  }

  close(): void {
    for (const listener of this.#listeners) listener.close();
    for (const socket of this.#sockets) socket.destroy();
  }

  #join(near: Socket, port: number): void {
    const far = connect(port, LOOPBACK);
    const writeXids = new Set<number>();
    this.#forward(near, far, (request) => {
      const xid = request.int();
      if (operationOf(request.int())?.kind === "write") writeXids.add(xid);
      return true;
    });
    this.#forward(far, near, (reply) => {
      const dropped = writeXids.delete(reply.int()) && this.#drops.shift();
      if (dropped) dropped();
      return !dropped;
    });
  }

  /** `passes` sees each frame after the handshake. The first that it refuses ends the connection. */
  #forward(from: Socket, to: Socket, passes: (frame: Reader) => boolean): void {
    const inbox = new Inbox();
    let isGreeted = false;
    this.#sockets.add(from.setNoDelay());
    from.on("error", () => {});
    from.on("close", () => {
      this.#sockets.delete(from);
      if (!this.#isCutOff) to.end();
    });
    from.on("data", (bytes) => {
      if (this.#isCutOff) return;
      inbox.lend(bytes);
      try {
        for (let frame = inbox.nextFrame(MAX_FRAME_BYTES); frame; frame = inbox.nextFrame(MAX_FRAME_BYTES)) {
          if (isGreeted && !passes(frame)) return void from.destroy();
          isGreeted = true;
        }
      } catch {
        // These bytes are not the client protocol, and the server would close the connection too.
        return void from.destroy();
      }
      inbox.keep();
      to.write(bytes);
    });
  }
}
