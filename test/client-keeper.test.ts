import { once } from "node:events";
import { type AddressInfo, createServer, type Socket } from "node:net";
import { expect, onTestFinished, test } from "vitest";
import { connect } from "../src/client/index.ts";
import { Writer } from "../src/protocol/jute.ts";
import { waitFor } from "./support/wait.ts";

/**
 * Stands in for ClickHouse Keeper's handshake, by the rules of its KeeperTCPHandler: 44 or 45 bytes, a password of 16,
 * a new session each time, and the protocol version 42 while there is no leader.
 */
async function startKeeper(refusals = 0) {
  const sockets: Socket[] = [];
  const lengths: number[] = [];
  const server = createServer((socket) => {
    sockets.push(socket.on("error", () => {}));
    socket.once("data", (bytes) => {
      const length = bytes.readInt32BE();
      lengths.push(length);
      if (![44, 45].includes(length) || bytes.readInt32BE(4) !== 0 || bytes.readInt32BE(28) !== 16) return socket.end();
      const isRefused = refusals-- > 0;
      const out = new Writer().int(36).int(isRefused ? 42 : 0);
      out.int(30_000).long(isRefused ? -1n : BigInt(sockets.length));
      socket.write(out.buffer(Buffer.alloc(16)).written());
      socket.once("data", () => socket.end());
    });
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  const zk = await connect(`127.0.0.1:${(server.address() as AddressInfo).port}`);
  onTestFinished(async () => {
    await zk.close();
    server.close();
  });
  return { zk, sockets, lengths };
}

test("gets a session from ClickHouse Keeper, once that has a leader", async () => {
  const { zk, lengths } = await startKeeper(1);
  expect([zk.sessionId, lengths]).toEqual([2n, [45, 45]]);
});

test("does not take Keeper's new session for the one that it asked to resume", async () => {
  const { zk, sockets, lengths } = await startKeeper();
  sockets[0].destroy();
  await waitFor(() => zk.signal.aborted, "the session to end");
  expect([zk.state, zk.sessionId, lengths]).toEqual(["expired", 1n, [45, 45]]);
});
