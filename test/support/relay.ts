import { connect, createServer, type Socket } from "node:net";
import { onTestFinished } from "vitest";

/** A port on loopback that passes connections on to another, as a link that a test can slow down or cut one way. */
export async function startRelay(targetPort: number) {
  const sockets = new Set<Socket>();
  /** "there" is from the side that dialled. A cut way swallows all that is sent, and the end of the stream too. */
  const relay = { port: 0, backBytesPerSecond: Infinity, cut: undefined as "there" | "back" | undefined };
  const carry = (from: Socket, to: Socket, way: "there" | "back") => {
    sockets.add(from);
    from.on("error", () => undefined);
    from.on("close", () => relay.cut === way || to.end());
    from.on("data", (bytes) => {
      if (relay.cut === way) return;
      to.write(bytes);
      const delayMs = way === "back" ? (1000 * bytes.length) / relay.backBytesPerSecond : 0;
      if (delayMs < 1) return;
      from.pause();
      setTimeout(() => from.resume(), delayMs);
    });
  };
  const server = createServer({ noDelay: true }, (dialler) => {
    const target = connect({ port: targetPort, host: "127.0.0.1", noDelay: true });
    carry(dialler, target, "there");
    carry(target, dialler, "back");
  });
  await new Promise<void>((resolve) => server.listen(0, "127.0.0.1", resolve));
  relay.port = (server.address() as { port: number }).port;
  onTestFinished(() => {
    server.close();
    for (const socket of sockets) socket.destroy();
  });
  return relay;
}
