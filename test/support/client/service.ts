import { expect, onTestFinished, test } from "vitest";
import { aborted } from "../../../src/client/abort.ts";
import { type Client, keepSession } from "../../../src/client/index.ts";
import {
  acquireLock,
  campaign,
  keepHolding,
  openCounter,
  openIds,
  openRateLimit,
  ownShards,
  registerService,
  type Schema,
  tryLock,
  watchService,
  watchValue,
  withLock,
} from "../../../src/client/recipes/index.ts";
import { waitFor } from "../wait.ts";
import { type Fixture, listen, untilChildren, untilState } from "./fixture.ts";

const times = <T>(count: number, call: () => Promise<T>) => Promise.all(Array.from({ length: count }, call));
const until = <T>(read: () => T) => expect.poll(read, { timeout: 30_000 });

const SIZE: Schema<number> = {
  "~standard": {
    async validate(json) {
      const { size } = Object(json ?? { size: 0 });
      return typeof size === "number"
        ? { value: size }
        : { issues: [{ message: "no number", path: [{ key: "size" }] }] };
    },
  },
};

export function testServiceRecipes(fixture: Fixture) {
  test("a client's updates of one node make one attempt each, and an aborted one holds up no other", async () => {
    const { zk } = await fixture.scene();
    const stop = new AbortController();
    void zk.update("/n", () => new Promise(() => {}), stop).catch(() => {});
    let attempts = 0;
    const updates = times(300, () => zk.update("/n", (data) => `${Number(data ?? 0) + Math.sign(++attempts)}`));
    stop.abort();
    await updates;
    expect([attempts, `${(await zk.get("/n")).data}`]).toEqual([300, "300"]);
  });

  test("an update may wait for another of the same node", async () => {
    const { zk } = await fixture.scene();
    const { data } = await zk.update("/n", async (old) => {
      if (!old) await zk.update("/n", () => "inner");
      return `${old} outer`;
    });
    expect(`${data}`).toBe("inner outer");
  });

  test("a counter gives each addition its own value, and joins a client's additions into one write", async () => {
    const { zk, another } = await fixture.scene();
    const counters = [await openCounter(zk, "/a/c"), await openCounter(await another(), "/a/c")];
    expect(await counters[0].get()).toBe(0n);
    const values = (await Promise.all(counters.map((counter) => times(100, () => counter.add())))).flat();
    expect(values.map(Number).sort((a, b) => a - b)).toEqual(Array.from({ length: 200 }, (_, index) => index + 1));
    expect([(await zk.get("/a/c")).stat.version, await counters[0].add(-300n)]).toEqual([2, -100n]);
    await zk.delete("/a/c", { recursive: true });
    expect(await counters[1].add(5)).toBe(5n);
    await expect(counters[1].add(0.5)).rejects.toThrow("whole number");
    await expect(counters[1].add(2n ** 63n)).rejects.toThrow("64 bits");
    await counters[1].close();
    expect(await zk.children("/a/c")).toEqual([]);
    await zk.set("/a/c", "text");
    await expect(openCounter(zk, "/a/c")).rejects.toThrow("8 bytes");
  });

  test("a counter's node has its eight bytes from the start", async () => {
    const { zk } = await fixture.scene();
    await expect((await openCounter(zk, "/a/c")).add(2n ** 63n)).rejects.toThrow("64 bits");
    expect((await zk.get("/a/c")).data).toEqual(Buffer.alloc(8));
  });

  test.each(["loseReplyWith", "loseRequestWith"] as const)("a counter is exact: %s", async (trap) => {
    const { relay, cutOff } = await (await fixture.scene()).relayed();
    const counter = await openCounter(cutOff, "/c");
    await counter.add();
    relay[trap] = "";
    expect([await counter.add(), relay[trap], await counter.add(), await counter.get()]).toEqual([
      2n,
      undefined,
      3n,
      3n,
    ]);
  });

  test("ids come in blocks, and no two are alike", async () => {
    const { zk } = await fixture.scene();
    const [a, b] = await times(2, () => openIds(zk, "/ids", { blockSize: 10 }));
    expect([await a.next(), await b.next(), await a.next()]).toEqual([1n, 11n, 2n]);
    expect(new Set([...(await times(95, () => a.next())), 1n, 2n, 11n]).size).toBe(98);
    expect((await zk.get("/ids")).stat.version).toBe(3);

    const growing = await openIds(zk, "/growing");
    for (let id = 1n; id <= 21_000n; id++) if ((await growing.next()) !== id) expect.fail(`id ${id} was skipped`);
    expect((await zk.get("/growing")).stat.version).toBeLessThan(10);
  });

  test("a typed value follows its node, and keeps the last good value", async () => {
    const { zk, relayed } = await fixture.scene();
    const { relay, cutOff } = await relayed();
    const errors: string[] = [];
    const size = await watchValue(cutOff, "/v", SIZE, { onError: ({ message }) => errors.push(message) });
    const seen: number[] = [];
    const loop = (async () => {
      for await (const value of size) seen.push(value);
    })();
    await zk.put("/v", '\ufeff{ "size": 1 }\r\n');
    await until(() => size.value).toBe(1);
    for (const [index, bad] of ['{ "size": "big" }', "password=secret"].entries()) {
      await zk.set("/v", bad);
      await waitFor(() => errors.length > index);
    }
    expect([size.value, ...errors]).toEqual([
      1,
      "MarshallingError at /v: the schema refuses the value: size: no number",
      "MarshallingError at /v: the data is not JSON in UTF-8",
    ]);
    await expect(watchValue(zk, "/v", SIZE)).rejects.toThrow("not JSON");
    relay.refusing = true;
    relay.cut();
    await zk.set("/v", '{ "size": 2 }');
    relay.refusing = false;
    await until(() => size.value).toBe(2);
    await cutOff.close();
    await loop;
    expect(seen).toEqual([0, 1, 2]);
  });

  test("a typed value follows its node when the schema makes objects with private fields", async () => {
    const { zk } = await fixture.scene();
    class Box {
      readonly #json: unknown;
      constructor(json) {
        this.#json = json;
      }
      open() {
        return this.#json;
      }
    }
    const box = await watchValue(zk, "/v", { "~standard": { validate: (json) => ({ value: new Box(json) }) } });
    await zk.put("/v", "1");
    await until(() => box.value.open()).toBe(1);
  });

  test("an instance is listed again after a deletion, and a bad node is left out", async () => {
    const { zk, another } = await fixture.scene();
    const errors: Error[] = [];
    const api = await watchService(zk, "/services/api", { onError: (error) => errors.push(error) });
    expect(api.value).toEqual([]);
    const instance = { id: "a", address: "10.0.0.1", port: 80, payload: { zone: "x" } };
    const { path, leave } = await registerService(await another(), "/services/api", instance);
    await zk.create("/services/api/bad", "[]");
    await zk.create("/services/api/off", '{ "address": "b", "enabled": false }');
    await zk.delete(path);
    await untilChildren(zk, "/services/api", 3);
    await until(() => [api.value, errors.length]).toEqual([[instance], 1]);
    await leave();
    await until(() => api.value).toEqual([]);
    await expect(registerService(zk, "/s", { address: "a", port: 65_536 })).rejects.toThrow("a port must be");
  });

  test("shards spread evenly, move no more than they must, and have one owner at a time", async () => {
    const { zk, another } = await fixture.scene();
    const owners = new Map<number, string>();
    const tokens = new Map<number, bigint>();
    let moves = 0;
    const start = async (name: string) => {
      const stop = new AbortController();
      onTestFinished(() => stop.abort());
      const work = async ({ index, token, signal }) => {
        expect([owners.get(index), token > (tokens.get(index) ?? 0n)]).toEqual([undefined, true]);
        owners.set(index, name);
        tokens.set(index, token);
        moves++;
        await aborted(signal);
        await zk.sync().catch(() => {});
        owners.delete(index);
      };
      const running = ownShards(await another(), "/s", 10, work, stop);
      return () => Promise.all([stop.abort(), running]);
    };
    const spread = () => [[...owners.values()].sort().join(""), moves];
    const stopA = await start("a");
    await until(spread).toEqual(["aaaaaaaaaa", 10]);
    const stopB = await start("b");
    await until(spread).toEqual(["aaaaabbbbb", 15]);
    const stopC = await start("c");
    await until(spread).toEqual(["aaaabbbccc", 18]);
    await expect(ownShards(zk, "/s", 11, () => {})).rejects.toThrow("the others have 10 shards, not 11");
    await stopA();
    await until(spread).toEqual(["bbbbbccccc", 22]);
    await Promise.all([stopB(), stopC()]);
    await expect(ownShards(zk, "/s", 10, () => Promise.reject(new Error("a bug")))).rejects.toThrow("a bug");
    await until(() => zk.ephemerals()).toEqual([]);
  });

  test("a rate limit is shared, and takes few writes", async () => {
    const { zk, another } = await fixture.scene();
    const startMs = performance.now();
    await times(3, async () => {
      const limit = await openRateLimit(await another(), "/r", { limit: 1000 });
      for (let count = 0; count < 300; count++) await limit.take();
    });
    // Only the last batch, of at most 100 ms, is not waited out.
    expect(performance.now() - startMs).toBeGreaterThan(790);
    expect((await zk.get("/r")).stat.version).toBeLessThan(100);

    const hourly = { limit: 1, perMs: 3_600_000 };
    await (await openRateLimit(zk, "/h", hourly)).take();
    const limit = await openRateLimit(zk, "/h", hourly);
    await expect(limit.take({ signal: AbortSignal.timeout(100) })).rejects.toMatchObject({ name: "TimeoutError" });
    const waiting = limit.take();
    limit.close();
    await expect(waiting).rejects.toThrow("was closed");
  });

  test("a rate limit does not wait for a leader's clock that has gone back", async () => {
    const { zk } = await fixture.scene();
    const ahead = Date.now() + 3_600_000;
    await zk.create("/r", `${ahead + 10} ${ahead}`);
    await (await openRateLimit(zk, "/r", { limit: 100 })).take({ signal: AbortSignal.timeout(30_000) });
    expect(Number.parseFloat(`${(await zk.get("/r")).data}`)).toBeLessThan(Date.now() + 1000);
  });

  test("a fenced write happens only while the lock is held, and keepHolding takes its failure for a loss", async () => {
    const { zk } = await fixture.scene();
    let turns = 0;
    await keepHolding(
      zk,
      () => campaign(zk, "/l", "a"),
      async ({ fence }) => {
        if (++turns === 1) await zk.delete(fence.path);
        await zk.multi([fence, { op: "create", path: `/turn-${turns}` }]);
      },
    );
    expect([await zk.exists("/turn-1"), await zk.exists("/turn-2")]).toEqual([null, expect.anything()]);
  });

  test("at keepSession's signal, work under a lock can still write, and is waited for", async () => {
    const { zk, root } = await fixture.scene();
    const [stop, finish] = [new AbortController(), new AbortController()];
    const codes: unknown[] = [];
    const work = async (client: Client) => {
      await registerService(client, "/api", { address: "a" });
      await Promise.all([
        withLock(client, "/l", async ({ fence }) => {
          stop.abort();
          await aborted(finish.signal);
          await client.multi([fence, { op: "create", path: "/saved" }]);
          codes.push(await client.watch("/l").catch(({ code }) => code));
        }).then(() => client.get("/saved").catch(({ code }) => codes.push(code))),
        aborted(client.signal).then(() => client.signal.throwIfAborted()),
      ]);
    };
    const running = keepSession(fixture.servers.member(1).address + root, work, stop);
    await aborted(stop.signal);
    await until(() => zk.children("/api").catch(() => [])).toEqual([]);
    expect(await tryLock(zk, "/l")).toBeUndefined();
    finish.abort();
    await running;
    expect([await zk.exists("/saved"), codes]).toEqual([expect.anything(), ["SessionClosed", "SessionClosed"]]);
  });

  test("stopTimeoutMs ends the wait for work that does not stop", async () => {
    const { zk, root } = await fixture.scene();
    const work = (client: Client) => new Promise((held) => withLock(client, "/l", () => new Promise(() => held(0))));
    await keepSession(fixture.servers.member(1).address + root, work, { stopTimeoutMs: 50, sessionTimeoutMs: 60_000 });
    await acquireLock(zk, "/l", { signal: AbortSignal.timeout(30_000) });
  });

  test("states, failed connections, calls and waits for locks are published with their causes", async () => {
    const { relay, cutOff } = await (await fixture.scene()).relayed();
    const [states, failures] = [listen("zabra:state"), listen("zabra:connect-failed")];
    const [calls, locks] = [listen("zabra:call"), listen("zabra:lock")];
    const heard: unknown[] = [];
    cutOff.onState((state, change) => heard.push({ ...who, state, ...change }));
    const who = { sessionId: cutOff.sessionId, server: relay.address };
    const error = await cutOff.get("/none").catch((error) => error);
    expect(calls).toEqual([{ ...who, op: "getData", path: "/none", error, durationMs: expect.any(Number) }]);
    const refusal = await cutOff.multi([{ op: "check", path: "/none" }]).catch((error) => error);
    expect([refusal.code, calls[1].error]).toEqual(["NoNode", refusal]);
    await acquireLock(cutOff, "/l");
    expect(locks).toMatchObject([{ path: "/l", error: undefined }]);
    relay.refusing = true;
    relay.cut();
    await waitFor(() => failures.length > 0);
    relay.refusing = false;
    await untilState(cutOff, "connected");
    await cutOff.close();
    expect(failures[0]).toEqual({ ...who, cause: expect.stringMatching(/closed|ECONNRESET/) });
    expect(states).toEqual([
      { ...who, state: "disconnected", cause: expect.stringMatching(/closed|ECONNRESET/) },
      { ...who, state: "connected", cause: `it has reconnected after losing ${relay.address}` },
      { ...who, state: "closed", cause: "the client was closed" },
    ]);
    expect(heard).toEqual(states);
  });
}
