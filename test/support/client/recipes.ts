import { expect, test } from "vitest";
import {
  acquireLock,
  acquirePermit,
  campaign,
  joinGroup,
  keepHolding,
  openCache,
  tryLock,
  watchGroup,
  watchLeader,
  withLock,
} from "../../../src/client/recipes/index.ts";
import { waitFor } from "../wait.ts";
import { type Fixture, take, untilChildren, untilState } from "./fixture.ts";

async function deleteAtOnce(zk, parent: string) {
  const paths = [...(await zk.children(parent)).map((name) => `${parent}/${name}`), parent];
  await zk.multi(paths.map((path) => ({ op: "delete", path })));
}

export function testLocks(fixture: Fixture) {
  test("a lock goes in order of arrival, and each waiter watches only the one before it", async () => {
    const { zk, root, another } = await fixture.scene();
    const first = await acquireLock(zk, "/locks/job");
    const order: number[] = [];
    const waiters: Promise<unknown>[] = [];
    for (const index of [0, 1, 2]) {
      waiters.push(withLock(await another(), "/locks/job", () => order.push(index)));
      await untilChildren(zk, "/locks/job", index + 2);
    }
    // The holder also watches its own node.
    const watchers = async () => {
      const byPath = (await fixture.servers.member(1).word("wchp")).split(/^(?=\/)/m);
      return byPath.filter((entry) => entry.startsWith(`${root}/`)).map((entry) => entry.split("\t").length - 1);
    };
    await expect.poll(async () => (await watchers()).sort(), { timeout: 30_000 }).toEqual([1, 1, 2]);
    expect(await tryLock(zk, "/locks/job")).toBeUndefined();
    expect(order).toEqual([]);
    await first.release();
    await Promise.all(waiters);
    expect([order, first.signal.aborted]).toEqual([[0, 1, 2], true]);
  });

  test("the token rises when the parent is made anew, and a failure releases the lock", async () => {
    const { zk } = await fixture.scene();
    const before = await withLock(zk, "/l", ({ token }) => token);
    await expect(withLock(zk, "/l", () => Promise.reject(new Error("failed")))).rejects.toThrow("failed");
    await zk.delete("/l");
    expect(await withLock(zk, "/l", ({ token }) => token)).toBeGreaterThan(before);
  });

  test("readers share, and a waiting writer holds back later readers", async () => {
    const { zk } = await fixture.scene();
    const readers = [await acquireLock(zk, "/rw", { mode: "read" }), await acquireLock(zk, "/rw", { mode: "read" })];
    expect(await tryLock(zk, "/rw", { mode: "write" })).toBeUndefined();
    const writing = acquireLock(zk, "/rw", { mode: "write" });
    await untilChildren(zk, "/rw", 3);
    expect(await tryLock(zk, "/rw", { mode: "read" })).toBeUndefined();
    await readers[1].release();
    expect(await Promise.race([writing, zk.sync().then(() => zk.sync())])).toBeUndefined();
    await readers[0].release();
    await (await writing).release();
    expect(await tryLock(zk, "/rw", { mode: "read" })).toBeDefined();
  });

  test.each([
    ["a1__lock__", false],
    ["a1__rlock__", true],
    ["_c_a1-lock-", false],
    ["_c_a1-latch-", false],
    ["_c_a1-__WRIT__", false],
    ["_c_a1-__READ__", true],
  ])("another client's contender %s is waited for", async (name, isReader) => {
    const { zk } = await fixture.scene();
    await zk.create(`/l/${name}`, "", { ephemeral: true, sequential: true, recursive: true });
    for (const mode of ["exclusive", "write"] as const) expect(await tryLock(zk, "/l", { mode })).toBeUndefined();
    expect((await tryLock(zk, "/l", { mode: "read" })) !== undefined).toBe(isReader);
  });

  test("a waiter for a permit starts again when the path is deleted", async () => {
    const { zk, another } = await fixture.scene();
    await acquirePermit(zk, "/s", 1);
    const waiting = acquirePermit(await another(), "/s", 1);
    await untilChildren(zk, "/s/leases", 2);
    await deleteAtOnce(zk, "/s/leases");
    expect(await zk.exists((await waiting).path)).not.toBeNull();
  });

  test("a waiter that gives up leaves the line", async () => {
    const { zk } = await fixture.scene();
    await acquireLock(zk, "/l");
    const controller = new AbortController();
    const waiting = acquireLock(zk, "/l", { signal: controller.signal });
    await untilChildren(zk, "/l", 2);
    controller.abort(new Error("enough"));
    await expect(waiting).rejects.toThrow("enough");
    await untilChildren(zk, "/l", 1);
  });

  test.each(["loseReplyWith", "loseRequestWith"] as const)("no orphan is left after %s", async (trap) => {
    const { zk, relayed } = await fixture.scene();
    const { relay, cutOff } = await relayed();
    await zk.create("/l");
    relay[trap] = "lock-";
    const lock = await acquireLock(cutOff, "/l");
    expect(relay[trap]).toBeUndefined();
    expect((await zk.children("/l")).map((name) => `/l/${name}`)).toEqual([lock.path]);
    expect(lock.token).toBe((await cutOff.get(lock.path)).stat.czxid);
    relay[trap] = "lock-";
    await lock.release();
    expect([relay[trap], await zk.children("/l")]).toEqual([undefined, []]);
  });

  test("the signal aborts before another gets the lock of a holder that is cut off", async () => {
    const { zk, relayed } = await fixture.scene();
    const { relay, cutOff } = await relayed({ sessionTimeoutMs: 2000 });
    const lock = await acquireLock(cutOff, "/l");
    relay.silent = true;
    expect(await withLock(zk, "/l", () => lock.signal.reason)).toMatchObject({ code: "ConnectionLoss" });
    await lock.release();
  });

  test("the signal aborts when the lock's node is deleted", async () => {
    const { zk, another } = await fixture.scene();
    const lock = await acquireLock(zk, "/l");
    await (await another()).delete(lock.path);
    await waitFor(() => lock.signal.aborted);
    expect(lock.signal.reason).toMatchObject({ code: "NoNode" });
  });

  test("holders never overlap while the leader is killed, and a cache follows", async () => {
    const { roaming } = await fixture.scene();
    const clients = await Promise.all([roaming(), roaming(), roaming()]);
    const cache = await openCache(clients[0], "/");
    const tokens: bigint[] = [];
    let inside = 0;
    let running = true;
    const workers = clients.map(async (zk) => {
      while (running) {
        await withLock(zk, "/l", async ({ token }) => {
          expect(++inside).toBe(1);
          tokens.push(token);
          await zk.sync();
          inside--;
        });
      }
    });
    await waitFor(() => tokens.length > 10);
    await fixture.replaceLeader();
    const before = tokens.length;
    await waitFor(() => tokens.length > before + 10);
    running = false;
    await Promise.all(workers);
    expect(tokens.every((token, index) => index === 0 || token > tokens[index - 1])).toBe(true);
    await clients[0].create("/done");
    expect(await clients[0].children("/l")).toEqual([]);
    await waitFor(() => cache.get("/done") && cache.children("/l").length === 0);
  });
}

export function testViews(fixture: Fixture) {
  test("candidates lead in turn, and an observer sees each", async () => {
    const { zk, another } = await fixture.scene();
    const leaders = watchLeader(zk, "/election");
    expect(await leaders.next()).toEqual({ done: false, value: undefined });
    const ann = await another();
    const annLeads = await campaign(ann, "/election", "ann");
    const bobWaits = campaign(await another(), "/election", "bob");
    expect(await take(leaders, 1)).toEqual([{ id: "ann", token: annLeads.token }]);
    await untilChildren(zk, "/election", 2);
    await ann.close();
    const bobLeads = await bobWaits;
    expect(annLeads.signal.aborted).toBe(true);
    expect(await take(leaders, 1)).toEqual([{ id: "bob", token: bobLeads.token }]);
    await bobLeads.resign();
    expect(await leaders.next()).toEqual({ done: false, value: undefined });
  });

  test("a candidate campaigns again when the election's path is deleted", async () => {
    const { zk, another } = await fixture.scene();
    const { token } = await campaign(zk, "/election", "ann");
    const bob = await another();
    let bobsToken = 0n;
    const running = keepHolding(
      bob,
      () => campaign(bob, "/election", "bob"),
      (held) => (bobsToken = held.token),
    );
    await untilChildren(zk, "/election", 2);
    await deleteAtOnce(zk, "/election");
    await running;
    expect(bobsToken).toBeGreaterThan(token);
  });

  test("a member waits for the session that has its id, or for its signal", async () => {
    const { zk, another } = await fixture.scene();
    const [old, impatient] = [await another(), await another()];
    await joinGroup(old, "/g", "ann");
    const stop = new AbortController();
    const [joining, givingUp] = [joinGroup(zk, "/g", "ann"), joinGroup(impatient, "/g", "ann", stop)];
    await waitFor(async () => (await zk.hasWatches("/g/ann")) && (await impatient.hasWatches("/g/ann")));
    stop.abort(new Error("enough"));
    await expect(givingUp).rejects.toThrow("enough");
    await old.close();
    expect(await zk.exists((await joining).path)).toMatchObject({ ephemeralOwner: zk.sessionId });
    await zk.create("/g/persistent");
    await expect(joinGroup(zk, "/g", "persistent")).rejects.toMatchObject({ code: "NodeExists" });
  });

  test("a group shows who joins, changes and goes", async () => {
    const { zk, relayed } = await fixture.scene();
    const { relay, cutOff } = await relayed();
    const views = watchGroup(zk, "/g");
    const next = async () => [...(await views.next()).value].map(([id, data]) => `${id}=${data}`);
    expect(await next()).toEqual([]);
    const ann = await joinGroup(zk, "/g", "ann", { data: "1" });
    expect(await next()).toEqual(["ann=1"]);
    relay.loseReplyWith = "/bob";
    await joinGroup(cutOff, "/g", "bob");
    expect(await next()).toEqual(["ann=1", "bob="]);
    await expect(joinGroup(cutOff, "/g", "bob")).rejects.toMatchObject({ code: "NodeExists" });
    await zk.set(ann.path, "2");
    expect(await next()).toEqual(["ann=2", "bob="]);
    await ann.leave();
    expect(await next()).toEqual(["bob="]);
    await cutOff.close();
    expect(await next()).toEqual([]);
  });

  test("a cache loads a subtree, follows it, and catches up after a gap", async () => {
    const { zk, relayed } = await fixture.scene();
    const { relay, cutOff } = await relayed();
    for (const path of ["/c/a/deep", "/c/b", "/c/same"]) await zk.create(path, "old", { recursive: true });
    const cache = await openCache(cutOff, "/c");
    expect([cache.size, cache.children("/c")]).toEqual([5, ["a", "b", "same"]]);
    const changes = cache.changes();
    const next = async (count) => (await take(changes, count)).map(({ type, path }) => `${type} ${path}`);
    await zk.set("/c", "new");
    expect(await next(1)).toEqual(["changed /c"]);
    relay.refusing = true;
    relay.cut();
    await untilState(cutOff, "disconnected");
    await zk.delete("/c/a", { recursive: true });
    await zk.delete("/c/b");
    await zk.create("/c/b", "new");
    relay.refusing = false;
    // ZooKeeper's resync is one batch and Zabra's replay may be several, so only each branch has an order.
    const caughtUp = await next(4);
    expect(caughtUp.filter((text) => text.includes("/c/a"))).toEqual(["deleted /c/a/deep", "deleted /c/a"]);
    expect(caughtUp.filter((text) => text.includes("/c/b"))).toEqual(["deleted /c/b", "created /c/b"]);
    const contents = [...cache.entries()].map(([path, { data }]) => `${path}=${data}`);
    expect(contents.sort()).toEqual(["/c/b=new", "/c/same=old", "/c=new"]);
    await fixture.control.expireSession(cutOff);
    await expect(take(changes, 2)).rejects.toMatchObject({ code: "SessionExpired" });
  });
}
