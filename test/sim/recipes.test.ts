/** The shipped client and recipes against the shipped servers, on simulated time. */

import { setImmediate as nextTurn } from "node:timers/promises";
import { expect, test } from "vitest";
import { aborted } from "../../src/client/abort.ts";
import { isNullData } from "../../src/client/index.ts";
import { runSessions } from "../../src/client/keep-session.ts";
import { openClient } from "../../src/client/open.ts";
import * as recipes from "../../src/client/recipes/index.ts";
import { SimClock } from "./clock.ts";
import { SimRandom } from "./random.ts";
import { Stage } from "./scenarios/stage.ts";
import { CLIENT_PORT, PLAIN_SETUP } from "./setup.ts";
import { World } from "./world.ts";

const { acquireLock, acquirePermit, campaign, joinGroup, keepHolding, tryLock } = recipes;
const TIMEOUT_MS = 20_000;

/** Three servers, of which s3 leads at first. */
class Scene {
  readonly world = new World({ ...PLAIN_SETUP, tickMs: 1000 }, new SimRandom(1));
  readonly stage = new Stage(this.world, 0);
  readonly clock = new SimClock(this.world.scheduler);
  private hosts = 0;

  constructor() {
    this.stage.serve(1, 2, 3);
  }

  /** A machine for clients, whose sessions may use the given servers. */
  home(...ids: number[]) {
    const { network, machines, random } = this.world;
    const host = network.addHost(`home${++this.hosts}`, this.clock);
    const ports = { clock: this.clock, network: host, random: random.fork() };
    const open = (options = {}) => openClient(ports, serversOf(ids), { sessionTimeoutMs: TIMEOUT_MS, ...options });
    const cutFrom = (...cut: number[]) => {
      for (const { host: server } of cut.map((id) => machines[id - 1])) {
        network.block(host, server);
        network.block(server, host);
      }
    };
    return { open, cutFrom };
  }

  /** It begins on the given server, and may move to any. */
  async client(id: number) {
    const { open, cutFrom } = this.home(id);
    const zk = await this.settle(open());
    zk.setServers(serversOf([1, 2, 3]));
    return Object.assign(zk, { cutFrom });
  }

  /** Returns how long it took. */
  async runUntil(condition: () => unknown, limitMs = 10 * TIMEOUT_MS) {
    const startMs = this.clock.monotonicMs();
    do await nextTurn();
    while (!condition() && this.clock.scheduler.step(startMs + limitMs));
    return this.clock.monotonicMs() - startMs;
  }

  wait(durationMs: number) {
    return this.runUntil(() => false, durationMs);
  }

  async timeOf(work: Promise<unknown>) {
    const state = follow(work);
    const tookMs = await this.runUntil(() => state.isSettled);
    expect(state.isSettled).toBe(true);
    return tookMs;
  }

  async settle<T>(work: Promise<T>) {
    await this.timeOf(work);
    return work;
  }
}

const serversOf = (ids: number[]) => ids.map((id) => `s${id}:${CLIENT_PORT}`).join();

function follow(work: Promise<unknown>) {
  const state = { isSettled: false };
  void Promise.allSettled([work]).then(() => (state.isSettled = true));
  return state;
}

const holdAll = (zk) =>
  Promise.all([acquireLock(zk, "/l"), campaign(zk, "/e", "a"), joinGroup(zk, "/g", "a"), acquirePermit(zk, "/s", 1)]);

test.each([
  ["its follower is killed", 1, (scene: Scene) => scene.stage.kill(1)],
  ["its leader is killed", 3, (scene: Scene) => scene.stage.kill(3)],
  ["its server falls silent", 1, (_, zk) => zk.cutFrom(1)],
])("what a client holds outlives the move when %s", async (_name, id, fault) => {
  const scene = new Scene();
  const zk = await scene.client(id);
  const held = await scene.settle(holdAll(zk));
  await scene.wait(TIMEOUT_MS / 2);
  fault(scene, zk);
  await scene.wait(2 * TIMEOUT_MS);
  expect(zk.state).toBe("connected");
  expect(zk.server).not.toBe(serversOf([id]));
  expect(held.map(({ signal }) => signal.aborted)).toEqual([false, false, false, false]);
});

test("a holder that is cut off is told before any of its nodes goes", async () => {
  const scene = new Scene();
  const [zk, other] = [await scene.client(1), await scene.client(2)];
  const held = await scene.settle(holdAll(zk));
  zk.cutFrom(1, 2, 3);
  expect(await scene.runUntil(() => held.every(({ signal }) => signal.aborted))).toBeLessThanOrEqual(TIMEOUT_MS / 2);
  const paths = ["/l", "/e", "/g", "/s/leases"];
  const children = await scene.settle(other.sync().then(() => Promise.all(paths.map((path) => other.children(path)))));
  expect(children.map(({ length }) => length)).toEqual([1, 1, 1, 1]);
  await scene.settle(acquireLock(other, "/l"));
});

test("a member is told when its node goes, also if another took its id while it was away", async () => {
  const scene = new Scene();
  const other = await scene.client(2);
  const zk = await scene.settle(scene.home(1).open());
  const [first, second] = await scene.settle(Promise.all([joinGroup(zk, "/g", "a"), joinGroup(zk, "/g", "b")]));
  await scene.settle(other.delete(first.path));
  await scene.wait(100);
  expect([first.signal.reason?.code, second.signal.aborted]).toEqual(["NoNode", false]);
  scene.stage.kill(1);
  await scene.settle(other.delete(second.path).then(() => joinGroup(other, "/g", "b")));
  scene.stage.start(1);
  await scene.runUntil(() => second.signal.aborted);
  expect(second.signal.reason.code).toBe("NoNode");
  await scene.settle(second.leave());
  expect(await scene.settle(zk.children("/g"))).toEqual(["b"]);
});

test("without a quorum, giving up takes two seconds at most, and is finished once there is one", async () => {
  const scene = new Scene();
  const zk = await scene.client(1);
  const [lock, leadership, member] = await scene.settle(holdAll(zk));
  scene.stage.kill(2, 3);
  const stop = new AbortController();
  const [resigning, trying] = [leadership.resign(stop), tryLock(zk, "/l", stop)];
  stop.abort(new Error("enough"));
  expect(await scene.timeOf(Promise.allSettled([resigning, trying]))).toBe(0);
  await resigning;
  await expect(trying).rejects.toThrow("enough");
  expect(await scene.timeOf(Promise.all([lock.release(), member.leave()]))).toBeCloseTo(2000);
  const rejoining = joinGroup(zk, "/g", "a");
  scene.stage.start(2);
  const again = await scene.settle(rejoining);
  await scene.wait(1000);
  const left = await scene.settle(zk.ephemerals());
  expect([left.filter((path) => !path.startsWith("/s/")), again.signal.aborted]).toEqual([["/g/a"], false]);
});

test("close gives up on a silent server after five seconds", async () => {
  const scene = new Scene();
  const zk = await scene.client(1);
  zk.cutFrom(1, 2, 3);
  const writing = expect(zk.create("/a")).rejects.toMatchObject({ code: "SessionClosed" });
  expect(await scene.timeOf(zk.close())).toBeCloseTo(5000);
  await writing;
});

test("keepHolding acquires again after a loss, and ends cleanly on close, leading or waiting", async () => {
  const scene = new Scene();
  const [zk, rival] = [await scene.client(1), await scene.client(2)];
  const terms: bigint[] = [];
  const lead = async ({ token, signal }) => {
    terms.push(token);
    // A view that is given a lost lease's signal throws its reason.
    for await (const _members of recipes.watchGroup(zk, "/g", { signal }));
  };
  const leading = keepHolding(zk, () => campaign(zk, "/e", "a"), lead);
  await scene.runUntil(() => terms.length === 1);
  scene.stage.kill(2, 3);
  await scene.wait(0.6 * TIMEOUT_MS);
  scene.stage.start(2, 3);
  await scene.runUntil(() => terms.length === 2);
  expect(terms[1]).toBeGreaterThan(terms[0]);
  const waiting = keepHolding(rival, () => campaign(rival, "/e", "b"));
  await scene.wait(2000);
  await scene.settle(Promise.all([rival.close(), waiting]));
  await scene.settle(Promise.all([zk.close(), leading]));
});

test("keepHolding and keepSession pass on the work's own failure, and give up what they hold", async () => {
  const scene = new Scene();
  const work = (zk) =>
    keepHolding(
      zk,
      () => acquireLock(zk, "/l"),
      () => Promise.reject(new Error("a bug")),
    );
  await expect(scene.settle(runSessions(scene.home(1).open, work, {}))).rejects.toThrow("a bug");
  expect(await scene.settle(tryLock(await scene.client(1), "/l"))).toBeDefined();
});

test("keepSession starts the work anew after an outage, with the old session's nodes gone", async () => {
  const scene = new Scene();
  const stop = new AbortController();
  const events: string[] = [];
  const work = async (zk) => {
    await joinGroup(zk, "/g", "a");
    events.push("joined");
    await aborted(zk.signal);
    events.push(zk.signal.reason.code);
  };
  const running = runSessions(scene.home(1, 2, 3).open, work, stop);
  await scene.runUntil(() => events.length === 1);
  scene.stage.kill(1, 2, 3);
  await scene.wait(3 * TIMEOUT_MS);
  scene.stage.start(1, 2, 3);
  expect(await scene.runUntil(() => events.length === 3)).toBeLessThan(TIMEOUT_MS / 2);
  stop.abort();
  await scene.settle(running);
  expect(events).toEqual(["joined", "SessionExpired", "joined", "SessionClosed"]);
});

test("a read under the signal of a lost lease fails, and is not repeated for ever", async () => {
  const scene = new Scene();
  const zk = await scene.client(1);
  const { signal } = await scene.settle(acquireLock(zk, "/l"));
  zk.cutFrom(1, 2, 3);
  const failure = await scene.settle(recipes.waitOnBarrier(zk, "/b", { signal }).catch((error) => error));
  expect([failure.code, failure === signal.reason]).toEqual(["ConnectionLoss", true]);
});

test("a semaphore lets in its limit and no more, in order, and a waiter that gives up leaves nothing", async () => {
  const scene = new Scene();
  const [zk, other] = [await scene.client(1), await scene.client(2)];
  const permits = [await scene.settle(acquirePermit(zk, "/s", 2)), await scene.settle(acquirePermit(other, "/s", 2))];
  const stop = new AbortController();
  const quitter = expect(acquirePermit(zk, "/s", 2, stop)).rejects.toThrow("enough");
  await scene.wait(500);
  const third = follow(acquirePermit(other, "/s", 2));
  await scene.wait(500);
  const fourth = follow(acquirePermit(zk, "/s", 2));
  stop.abort(new Error("enough"));
  await quitter;
  const entered = async () => scene.wait(1000).then(() => [third.isSettled, fourth.isSettled]);
  expect(await entered()).toEqual([false, false]);
  void permits[1].release();
  expect(await entered()).toEqual([true, false]);
  void permits[0].release();
  expect(await entered()).toEqual([true, true]);
  expect(await scene.settle(zk.ephemerals())).toEqual([expect.stringContaining("/s/leases/")]);
  await expect(acquirePermit(zk, "/s", 0)).rejects.toMatchObject({ code: "BadArguments" });
});

test("a barrier holds its waiters until it is removed, even if it is set again at once", async () => {
  const scene = new Scene();
  const [zk, other] = [await scene.client(1), await scene.client(2)];
  await scene.settle(recipes.waitOnBarrier(other, "/a/b"));
  await scene.settle(recipes.setBarrier(zk, "/a/b"));
  const waiting = recipes.waitOnBarrier(other, "/a/b");
  const state = follow(waiting);
  await scene.settle(zk.set("/a/b", "changed"));
  await scene.wait(1000);
  expect(state.isSettled).toBe(false);
  await scene.settle(Promise.all([recipes.removeBarrier(zk, "/a/b"), recipes.setBarrier(zk, "/a/b"), waiting]));
});

test("racing updates all count, put creates or replaces, and null data is told from empty", async () => {
  const scene = new Scene();
  const clients = [await scene.client(1), await scene.client(2), await scene.client(3)];
  const add = (zk) => zk.update("/deep/n", (data) => `${Number(data ?? 0) + 1}`);
  const results = await scene.settle(Promise.all([...clients, ...clients].map(add)));
  expect(results.map(({ data }) => `${data}`).sort()).toEqual(["1", "2", "3", "4", "5", "6"]);
  const stats = await scene.settle(Promise.all(clients.map((zk) => zk.put("/other/p", ""))));
  expect(stats.map(({ version }) => version).sort()).toEqual([0, 1, 2]);
  const [zk] = clients;
  const empty = await scene.settle(zk.get("/other/p"));
  const none = await scene.settle(zk.put("/other/p", null).then(() => zk.get("/other/p")));
  expect([empty.data, none.data]).toEqual([Buffer.alloc(0), Buffer.alloc(0)]);
  expect([isNullData(empty.data), isNullData(none.data)]).toEqual([false, true]);
});
