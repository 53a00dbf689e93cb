import { once } from "node:events";
import { type AddressInfo, connect, createServer, type Socket } from "node:net";

/** Stands between a client and one server on loopback, to lose replies and cut the connection on demand. */
export class Relay {
  address = "";
  /** While true, new connections are closed at once. */
  refusing = false;
  /** While true, bytes are dropped both ways and connections stay open. */
  silent = false;
  /** While true, requests get through and the server's bytes are dropped. */
  losesReplies = false;
  /** The connection is cut in place of the next reply that has this text. */
  loseReplyWith: string | undefined;
  /** The connection is cut in place of the next request that has this text. */
  loseRequestWith: string | undefined;
  private readonly sockets = new Set<Socket>();
  private readonly server = createServer((near) => this.join(near));
  private port = 0;
  private delay: { text: string; meanwhile: () => Promise<unknown> } | undefined;

  static async to(port: number) {
    const relay = new Relay();
    relay.port = port;
    await once(relay.server.listen(0, "127.0.0.1"), "listening");
    relay.address = `127.0.0.1:${(relay.server.address() as AddressInfo).port}`;
    return relay;
  }

  /** The next request that has this text waits for `meanwhile`, with all that follows it. */
  delayRequest(text: string, meanwhile: () => Promise<unknown>) {
    this.delay = { text, meanwhile };
  }

  cut() {
    for (const socket of this.sockets) socket.destroy();
  }

  close() {
    this.cut();
    this.server.close();
  }

  private join(near: Socket) {
    if (this.refusing) return void near.destroy();
    const far = connect(this.port, "127.0.0.1");
    this.forward(near, far, "loseRequestWith");
    this.forward(far, near, "loseReplyWith");
  }

  private forward(from: Socket, to: Socket, trap: "loseReplyWith" | "loseRequestWith") {
    this.sockets.add(from.setNoDelay());
    from.on("error", () => {});
    from.on("close", () => {
      this.sockets.delete(from);
      to.destroy();
    });
    from.on("data", (bytes) => {
      const text = this[trap];
      if (text !== undefined && bytes.includes(text)) {
        this[trap] = undefined;
        this.cut();
      } else if (trap === "loseRequestWith" && this.delay && bytes.includes(this.delay.text)) {
        from.pause();
        void this.delay.meanwhile().then(() => to.write(bytes, () => from.resume()));
        this.delay = undefined;
      } else if (!this.silent && !(this.losesReplies && trap === "loseReplyWith")) to.write(bytes);
    });
  }
}
