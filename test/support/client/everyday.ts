import { once } from "node:events";
import { connect, createServer } from "node:net";
import { expect, onTestFinished, test } from "vitest";
import { aborted } from "../../../src/client/abort.ts";
import { type Client, isNullData, keepSession } from "../../../src/client/index.ts";
import { Names } from "../../../src/client/names.ts";
import { openClient } from "../../../src/client/open.ts";
import { acquireLock, acquirePermit, joinGroup } from "../../../src/client/recipes/index.ts";
import { NodeClock, nodeRandom } from "../../../src/node/ports/clock.ts";
import { NodeNetwork } from "../../../src/node/ports/network.ts";
import { waitFor } from "../wait.ts";
import { type Fixture, untilChildren, untilState } from "./fixture.ts";

export function testEveryday(fixture: Fixture) {
  test("update counts every racing change, and put stores null", async () => {
    const { zk, another } = await fixture.scene();
    const clients = [zk, zk, await another()];
    await Promise.all(clients.map((client) => client.update("/a/n", (data) => `${Number(data ?? 0) + 1}`)));
    expect(`${(await zk.get("/a/n")).data}`).toBe("3");
    await zk.put("/a/n", null);
    expect([isNullData((await zk.get("/a/n")).data), isNullData((await zk.get("/a")).data)]).toEqual([true, false]);
  });

  test("a lock, a permit and a membership outlive a reconnection", async () => {
    const { relay, cutOff } = await (await fixture.scene()).relayed();
    const held = [
      await acquireLock(cutOff, "/l"),
      await acquirePermit(cutOff, "/s", 1),
      await joinGroup(cutOff, "/g", "a"),
    ];
    relay.refusing = true;
    relay.cut();
    await untilState(cutOff, "disconnected");
    relay.refusing = false;
    await cutOff.sync();
    expect(held.map(({ signal }) => signal.aborted)).toEqual([false, false, false]);
  });

  test("keepSession joins again after an expiry, and leaves at its signal", async () => {
    const { zk, root } = await fixture.scene();
    const stop = new AbortController();
    const clients: Client[] = [];
    const work = async (client: Client) => {
      await joinGroup(client, "/g", "a");
      clients.push(client);
      await aborted(client.signal);
    };
    const running = keepSession(fixture.servers.member(1).address + root, work, stop);
    await waitFor(() => clients.length === 1);
    await fixture.control.expireSession(clients[0]);
    await waitFor(() => clients.length === 2);
    expect((await zk.get("/g/a")).stat.ephemeralOwner).toBe(clients[1].sessionId);
    stop.abort();
    await running;
    await untilChildren(zk, "/g", 0);
  });

  test("a client gets past a name's address that accepts and hangs up, as one without a quorum does", async () => {
    const port = fixture.servers.member(1).ports.spare;
    const [good, bad] = ["127.0.0.1", "127.0.0.2"];
    const realPort = fixture.servers.member(1).ports.client;
    let refusals = 0;
    const listeners = [
      createServer((near) =>
        near
          .on("error", () => {})
          .pipe(connect(realPort, good).on("error", () => {}))
          .pipe(near),
      ).listen(port, good),
      createServer((socket) => {
        refusals++;
        socket.destroy();
      }).listen(port, bad),
    ];
    for (const listener of listeners) onTestFinished(() => void listener.close());
    await Promise.all(listeners.map((listener) => once(listener, "listening")));
    const resolve = async () => [bad, good].map((address) => ({ address, family: 4 }));
    // With this much "chance", each new address goes to the end of the queue, so the bad one is first.
    const { lookup, serversBehind } = new Names({ ...nodeRandom, fraction: () => 0.99 }, resolve);
    const network = new NodeNetwork(undefined, lookup);
    const zk = await openClient({ clock: new NodeClock(), random: nodeRandom, network, serversBehind }, `zk:${port}`);
    expect([zk.server, refusals]).toEqual([`zk:${port}`, 1]);
    await zk.close();
  });

  test("the proxy drops the reply to a write that was applied, and cuts a client off", async () => {
    const { zk, root } = await fixture.scene();
    const proxy = await fixture.control.proxy();
    onTestFinished(() => proxy.close());
    const proxied = await fixture.connect(proxy.connectString + root);
    const states: string[] = [];
    proxied.onState((state) => states.push(state));
    await Promise.allSettled([proxy.dropReply(), proxied.get("/"), proxied.create("/n-", "", { sequential: true })]);
    await Promise.all([proxied.sync(), zk.sync()]);
    expect([states, await zk.children("/")]).toEqual([["disconnected", "connected"], ["n-0000000000"]]);
    const brief = await fixture.connect(proxy.connectString + root, { sessionTimeoutMs: 4000 });
    proxy.cutOff();
    await untilState(brief, "expired");
    proxy.restore();
    await proxied.sync();
  });

  test("a paused leader is replaced, and follows once it is resumed", async () => {
    const { control } = fixture;
    const old = await control.leader();
    await control.pauseServer(old.id);
    expect((await control.leader()).id).not.toBe(old.id);
    await control.resumeServer(old.id);
    expect(await old.mode()).toBe("follower");
  });
}
