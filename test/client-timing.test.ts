/** The client's and the lock's deadlines, on simulated time against a scripted server. */

import { setImmediate as nextTurn } from "node:timers/promises";
import { expect, test } from "vitest";
import { openClient } from "../src/client/open.ts";
import { Lease } from "../src/client/recipes/lease.ts";
import { Op, Xid } from "../src/protocol/codes.ts";
import { readConnectRequest, writeConnectResponse } from "../src/protocol/handshake.ts";
import { Inbox } from "../src/protocol/inbox.ts";
import { type Reader, Writer } from "../src/protocol/jute.ts";
import { SimClock } from "./sim/clock.ts";
import { SimNetwork } from "./sim/network.ts";
import { SimRandom } from "./sim/random.ts";

const TIMEOUT_MS = 6000;

class World {
  readonly clock = new SimClock();
  readonly random = new SimRandom(1);
  readonly network = new SimNetwork(this.clock.scheduler, this.random);
  readonly server = this.network.addHost("server", this.clock);
  readonly home = this.network.addHost("client", this.clock);
  /** As a follower that is cut off from its leader does. */
  answersOnlyPings = false;
  connections = 0;

  constructor() {
    this.network.onConnect = () => this.connections++;
  }

  serve() {
    this.server.listen(2181, (stream) => {
      const inbox = new Inbox();
      let greeted = false;
      const answer = (frame: Reader, out: Writer) => {
        if (!greeted) return writeConnectResponse(out, { ...readConnectRequest(frame), sessionId: 1n });
        const [xid, op] = [frame.int(), frame.int()];
        if (op === Op.ping || !this.answersOnlyPings)
          out
            .int(op === Op.ping ? Xid.ping : xid)
            .long(1n)
            .int(0);
      };
      const onData = (bytes: Buffer) => {
        inbox.lend(bytes);
        for (let frame = inbox.nextFrame(1024); frame; frame = inbox.nextFrame(1024)) {
          const out = new Writer();
          answer(frame, out);
          greeted = true;
          if (out.length > 0) stream.write(new Writer().buffer(out.written()).written());
        }
        inbox.keep();
      };
      stream.attach({ onData, onDrain() {}, onClose() {} });
    });
    return this;
  }

  open() {
    const ports = { clock: this.clock, random: this.random, network: this.home };
    return this.settle(openClient(ports, "server", { sessionTimeoutMs: TIMEOUT_MS }));
  }

  /** Returns how long it took. */
  async runUntil(condition: () => boolean, limitMs = 120_000) {
    const startMs = this.clock.monotonicMs();
    do await nextTurn();
    while (!condition() && this.clock.scheduler.step(startMs + limitMs));
    return this.clock.monotonicMs() - startMs;
  }

  async settle<T>(work: Promise<T>) {
    let settled = false;
    void Promise.allSettled([work]).then(() => (settled = true));
    await this.runUntil(() => settled);
    expect(settled).toBe(true);
    return work;
  }
}

test("connect gives up at its deadline and names each cause", async () => {
  const world = new World();
  await expect(world.open()).rejects.toThrow(/ConnectionLoss.*server:2181: connect ECONNREFUSED/);
  expect(world.clock.monotonicMs()).toBe(10_000);
});

test("it backs off from a server that hangs up, and gives up on one that speaks another protocol", async () => {
  const world = new World();
  world.server.listen(2181, (stream) => stream.write(Buffer.from("HTTP/1.1 400 Bad Request\r\n")));
  await expect(world.open()).rejects.toThrow(/not ZooKeeper's protocol/);
  expect(world.connections).toBeGreaterThan(10);
  expect(world.connections).toBeLessThan(40);
});

test("pings keep an idle connection, and the session is lost one timeout after the last word", async () => {
  const world = new World().serve();
  const zk = await world.open();
  await world.runUntil(() => false, 5 * TIMEOUT_MS);
  await world.settle(zk.sync());
  expect(world.connections).toBe(1);
  world.network.block(world.server, world.home);
  const doubtMs = await world.runUntil(() => zk.state === "disconnected");
  const lossMs = doubtMs + (await world.runUntil(() => zk.state === "expired"));
  expect([doubtMs, lossMs].map((ms) => Math.round(ms / 10) * 10)).toEqual([4000, TIMEOUT_MS]);
});

test("no call hangs on a server that answers only pings", async () => {
  const world = new World().serve();
  const zk = await world.open();
  world.answersOnlyPings = true;
  await expect(world.settle(zk.set("/a", ""))).rejects.toMatchObject({ code: "ConnectionLoss" });
  await expect(world.settle(zk.get("/a"))).rejects.toMatchObject({ code: "ConnectionLoss" });
  await world.settle(zk.close());
});

test("a lease lasts while the leader answers, and ends within half a timeout once only pings are", async () => {
  const world = new World().serve();
  const zk = await world.open();
  const { signal } = new Lease(zk, "/lock", world.clock.monotonicMs());
  await world.runUntil(() => signal.aborted, 5 * TIMEOUT_MS);
  expect(signal.aborted).toBe(false);
  world.answersOnlyPings = true;
  expect(await world.runUntil(() => signal.aborted)).toBeLessThanOrEqual(TIMEOUT_MS / 2);
  expect(zk.state).toBe("connected");
});
