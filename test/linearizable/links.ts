import { once } from "node:events";
import { type AddressInfo, connect, createServer, type Server, type Socket } from "node:net";
import { LOOPBACK } from "../../src/testing/free-ports.ts";

/** Loopback relays between members. As with TCP, what is sent over a cut link arrives once it has healed. */
export class Links {
  private readonly listeners: Server[] = [];
  /** What waits on each direction that is cut. */
  private readonly stalled = new Map<string, (() => void)[]>();

  /** Returns the port at which member `from` reaches this port of member `to`. */
  async relay(from: number, to: number, port: number) {
    const listener = createServer({ noDelay: true }, (near) => {
      const far = connect({ port, host: LOOPBACK, noDelay: true });
      this.carry(near, far, `${from}>${to}`);
      this.carry(far, near, `${to}>${from}`);
    });
    this.listeners.push(listener);
    await once(listener.listen(0, LOOPBACK), "listening");
    return (listener.address() as AddressInfo).port;
  }

  /** In one direction. */
  cut(from: number, to: number) {
    if (!this.stalled.has(`${from}>${to}`)) this.stalled.set(`${from}>${to}`, []);
  }

  heal() {
    const waiting = [...this.stalled.values()].flat();
    this.stalled.clear();
    for (const deliver of waiting) deliver();
  }

  /** The connections end with the members. */
  close() {
    this.heal();
    for (const listener of this.listeners) listener.close();
  }

  private carry(source: Socket, target: Socket, direction: string) {
    const send = (deliver: () => void) => this.stalled.get(direction)?.push(deliver) ?? deliver();
    source.on("error", () => {});
    source.on("data", (bytes) => send(() => target.write(bytes)));
    source.on("close", () => send(() => target.end()));
  }
}
