import { once } from "node:events";
import { connect, createServer } from "node:net";
import { expect, onTestFinished, test } from "vitest";
import { aborted } from "../../../src/client/abort.ts";
import { type Client, isNullData, keepSession } from "../../../src/client/index.ts";
import { Names } from "../../../src/client/names.ts";
import { openClient } from "../../../src/client/open.ts";
import { acquireLock, acquirePermit, joinGroup, tryLock } from "../../../src/client/recipes/index.ts";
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

  test("update starts again if the node is deleted and made again during its callback", async () => {
    const { zk, another } = await fixture.scene();
    const other = await another();
    await zk.create("/n", "old");
    const { data } = await zk.update("/n", async (data) => {
      if (`${data}` === "old")
        await other.multi([
          { op: "delete", path: "/n" },
          { op: "create", path: "/n", data: "new" },
        ]);
      return `${data}+`;
    });
    expect([`${data}`, `${(await zk.get("/n")).data}`]).toEqual(["new+", "new+"]);
  });

  test("update never passes for done when the node is replaced just ahead of its write", async () => {
    const { zk, relayed } = await fixture.scene();
    const { relay, cutOff } = await relayed();
    await zk.create("/n", "old");
    relay.delayRequest("old+", () =>
      zk.multi([
        { op: "delete", path: "/n" },
        { op: "create", path: "/n", data: "new" },
      ]),
    );
    const outcome = await cutOff
      .update("/n", (data) => `${data}+`)
      .then(
        ({ data }) => `${data}`,
        ({ code }) => code,
      );
    expect(outcome).toBe(fixture.servers.member(1).kind === "zabra" ? "new+" : "DataInconsistency");
  });

  test("a recursive delete with a version takes no child once the node has changed", async () => {
    const { zk, relayed } = await fixture.scene();
    const { relay, cutOff } = await relayed();
    await zk.create("/a/child", "", { recursive: true });
    relay.delayRequest("/a/child", () => zk.set("/a", "changed"));
    await expect(cutOff.delete("/a", { recursive: true, version: 0 })).rejects.toMatchObject({ code: "BadVersion" });
    expect(await zk.children("/a")).toEqual(["child"]);
  });

  test("an error under a missing chroot names the chroot", async () => {
    const zk = await fixture.connect(`${fixture.servers.connectString}/no-such-root`);
    for (const call of [
      () => zk.create("/a"),
      () => zk.children("/"),
      () => zk.multi([{ op: "create", path: "/a" }]),
    ]) {
      await expect(call()).rejects.toThrow(/^NoNode at .* the chroot \/no-such-root /);
    }
  });

  test.each([true, false])("keepSession keeps a lock past its signal, until the work ends: %s", async (ends) => {
    const { zk, root } = await fixture.scene();
    const [stop, finish] = [new AbortController(), new AbortController()];
    let isTold = false;
    const work = async (client: Client) => {
      const { signal } = await acquireLock(client, "/l");
      stop.abort();
      isTold = signal.aborted;
      await aborted(finish.signal);
    };
    const options = { signal: stop.signal, sessionTimeoutMs: ends ? 30_000 : 1500 };
    const running = keepSession(fixture.servers.member(1).address + root, work, options);
    await waitFor(() => isTold);
    if (ends) {
      expect(await tryLock(zk, "/l")).toBeUndefined();
      finish.abort();
    }
    await acquireLock(zk, "/l");
    finish.abort();
    await running;
  });

  test("keepSession says why it gets no new session", async () => {
    const { relay } = await (await fixture.scene()).relayed();
    const stop = new AbortController();
    const work = (client: Client) => {
      relay.close();
      return aborted(client.signal);
    };
    const warned = once(process, "warning");
    const running = keepSession(relay.address, work, {
      signal: stop.signal,
      sessionTimeoutMs: 1000,
      connectTimeoutMs: 1000,
    });
    expect((await warned)[0].message).toMatch(/ECONNREFUSED/);
    stop.abort();
    await running;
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
