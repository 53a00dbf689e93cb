import { expect, onTestFinished, test } from "vitest";
import { aborted } from "../../../src/client/abort.ts";
import { type Client, connect } from "../../../src/client/index.ts";
import { acquireLock, type Job, openQueue, type WorkOptions } from "../../../src/client/recipes/index.ts";
import { type Kind, startServers } from "../servers.ts";
import { waitFor } from "../wait.ts";
import { type Fixture, listen, untilChildren } from "./fixture.ts";

/** Returns what stops the worker. */
async function startWorker(zk: Client, handler: (job: Job) => unknown, options: WorkOptions = {}) {
  const stop = new AbortController();
  const working = (await openQueue(zk, "/q")).work(handler, { ...options, signal: stop.signal });
  working.catch(() => {});
  onTestFinished(() => stop.abort());
  return () => {
    stop.abort();
    return working;
  };
}

export function testQueue(fixture: Fixture) {
  test("jobs run in order, also after a worker has stopped while it waited", async () => {
    const { zk } = await fixture.scene();
    const queue = await openQueue(zk, "/q");
    const stop = await startWorker(zk, () => {}, { concurrency: 3 });
    await untilChildren(zk, "/q/claims", 3);
    await stop();
    expect([await queue.size(), await zk.children("/q/claims"), await zk.children("/q/workers")]).toEqual([0, [], []]);
    const texts = ["a", "", "{}\n", "d", "e"];
    await Promise.all(texts.map((text) => queue.push(text)));
    const seen: string[] = [];
    await startWorker(zk, ({ data }) => seen.push(`${data}`));
    await untilChildren(zk, "/q/jobs", 0);
    expect(seen).toEqual(texts);
  });

  test("a job is finished together with its writes, or not at all", async () => {
    const { zk } = await fixture.scene();
    const queue = await openQueue(zk, "/q");
    await queue.push("a");
    const outcomes: unknown[] = [];
    const create = { op: "create", path: "/done" } as const;
    await startWorker(zk, async (job) => {
      outcomes.push(await job.finish([create, { op: "delete", path: "/none" }]).catch(({ index }) => index));
      outcomes.push(await queue.size(), await zk.exists("/done"));
      await job.finish([create]);
      outcomes.push(await job.finish().catch(({ code }) => code), await queue.size());
    });
    await expect.poll(() => outcomes, { timeout: 30_000 }).toEqual([1, 1, null, "BadArguments", 0]);
    expect(await zk.exists("/done")).not.toBeNull();
  });

  test("a job that keeps failing is set aside, and can be pushed again", async () => {
    const { zk } = await fixture.scene();
    const queue = await openQueue(zk, "/q");
    const attempts: string[] = [];
    const handler = ({ id, attempt }: Job) => {
      if (attempts.push(`${Number(id)}:${attempt}`) <= 3) throw new Error(`failure ${attempt}`);
    };
    const errors: unknown[] = [];
    await queue.push("bad");
    await startWorker(zk, handler, { maxAttempts: 3, retryDelayMs: 1, onError: (error) => errors.push(error) });
    await waitFor(() => errors.length === 3);
    for await (const job of queue.failed()) {
      expect(job).toMatchObject({ attempts: 3, error: "failure 3", data: Buffer.from("bad") });
      await zk.multi([{ op: "delete", path: job.path }, queue.pushing(job.data)]);
    }
    await expect.poll(() => attempts, { timeout: 30_000 }).toEqual(["0:1", "0:2", "0:3", "3:1"]);
  });

  test("a failed job waits longer each time, and holds up no other", async () => {
    const { zk } = await fixture.scene();
    const queue = await openQueue(zk, "/q");
    await Promise.all([queue.push("bad"), queue.push("good")]);
    const seen: { text: string; atMs: number }[] = [];
    const handler = ({ data }: Job) => {
      seen.push({ text: `${data}`, atMs: performance.now() });
      if (`${data}` === "bad") throw new Error("no");
    };
    await startWorker(zk, handler, { maxAttempts: 3, retryDelayMs: 100, onError() {} });
    await untilChildren(zk, "/q/failed", 1);
    expect(seen.map(({ text }) => text)).toEqual(["bad", "good", "bad", "bad"]);
    // The leader's clock counts whole milliseconds.
    expect(seen[2].atMs - seen[0].atMs).toBeGreaterThan(98);
    expect(seen[3].atMs - seen[2].atMs).toBeGreaterThan(198);
  });

  test("a delayed job is counted, and outlasts the worker that it failed on", async () => {
    const { zk, another } = await fixture.scene();
    const [queue, dying] = [await openQueue(zk, "/q"), await another()];
    await queue.push("a");
    await startWorker(dying, () => Promise.reject(new Error("no")), { onError: () => dying.close() });
    await aborted(dying.signal);
    expect([await queue.size(), await zk.children("/q/delayed")]).toEqual([1, ["1000_0000000000"]]);
    const seen: string[] = [];
    await startWorker(zk, ({ id, data, attempt }) => seen.push(`${Number(id)} ${data} ${attempt}`));
    await waitFor(async () => (await queue.size()) === 0);
    expect(seen).toEqual(["0 a 2"]);
  });

  test("pushes that fit under maxRequestBytes go through in order, and one that does not fails alone", async () => {
    const zk = await (await fixture.scene()).another({ maxRequestBytes: 4096 });
    const queue = await openQueue(zk, "/q");
    const sizes = [1500, 1501, 1502, 5000, 1503, 1504];
    const pushes = await Promise.all(sizes.map((size) => queue.push("x".repeat(size)).catch(({ code }) => code)));
    expect(pushes).toEqual(sizes.map((size) => (size > 4096 ? "TooLarge" : undefined)));
    const seen: number[] = [];
    await startWorker(zk, ({ data }) => seen.push(data.length));
    await untilChildren(zk, "/q/jobs", 0);
    expect(seen).toEqual(sizes.filter((size) => size <= 4096));
  });

  test("a job that leaves no room for its error is set aside without it", async () => {
    const zk = await (await fixture.scene()).another({ maxRequestBytes: 4096 });
    const queue = await openQueue(zk, "/q");
    await expect(queue.push("x".repeat(3063))).rejects.toThrow("a job has at most 3062 bytes");
    await queue.push("x".repeat(3062));
    await startWorker(zk, () => Promise.reject(new Error("中".repeat(500))), { maxAttempts: 1, onError() {} });
    await untilChildren(zk, "/q/failed", 1);
    for await (const job of queue.failed()) expect(job).toMatchObject({ attempts: 1, error: "" });
  });

  test("whatever a handler throws counts as a failure", async () => {
    const { zk } = await fixture.scene();
    await (await openQueue(zk, "/q")).push("a");
    const odd = [
      Object.create(null),
      null,
      ...[undefined, {}].map((message) => Object.assign(new Error(), { message })),
    ];
    await startWorker(zk, () => Promise.reject(odd.pop()), { maxAttempts: odd.length, retryDelayMs: 0, onError() {} });
    await untilChildren(zk, "/q/failed", 1);
    expect(odd).toEqual([]);
  });

  test("a dead worker's jobs return, and only one that it had started counts as an attempt", async () => {
    const { zk, relayed } = await fixture.scene();
    const { relay, cutOff } = await relayed();
    const queue = await openQueue(zk, "/q");
    const started: Job[] = [];
    await startWorker(cutOff, (job) => started.push(job) && aborted(job.signal), { concurrency: 3 });
    await untilChildren(zk, "/q/claims", 3);
    await queue.push("started");
    await waitFor(() => started[0]);
    relay.silent = true;
    await queue.push("unseen");
    const seen: string[] = [];
    await startWorker(zk, ({ data, attempt }) => seen.push(`${data} ${attempt}`));
    const session = { id: cutOff.sessionId, password: cutOff.sessionPassword };
    await (await fixture.connect(fixture.servers.connectString, { session })).close();
    await waitFor(() => seen.length === 2);
    await queue.push("later");
    await expect.poll(() => seen, { timeout: 30_000 }).toEqual(["started 2", "unseen 1", "later 1"]);
    relay.silent = false;
    relay.cut();
    await expect(started[0].finish([{ op: "create", path: "/late" }])).rejects.toThrow();
    expect(await zk.exists("/late")).toBeNull();
  });

  test("a worker that stops returns its job without counting the attempt, unless it finishes it", async () => {
    const { zk } = await fixture.scene();
    const queue = await openQueue(zk, "/q");
    await Promise.all([queue.push("finished"), queue.push("left")]);
    const seen: string[] = [];
    const handler = async (job: Job) => {
      if (seen.push(`${job.data} ${job.attempt}`) <= 2) await aborted(job.signal);
      if (`${job.data}` === "finished") await job.finish();
    };
    const stop = await startWorker(zk, handler, { concurrency: 2 });
    await waitFor(() => seen.length === 2);
    await stop();
    await startWorker(zk, handler);
    await untilChildren(zk, "/q/jobs", 0);
    expect(seen.slice(2)).toEqual(["left 1"]);
  });

  test("a dead worker's job returns while the oldest worker is still ending its own", async () => {
    const { zk, another } = await fixture.scene();
    const queue = await openQueue(zk, "/q");
    const [seen, finish, dying] = [[] as string[], new AbortController(), await another()];
    onTestFinished(() => finish.abort());
    const handler = ({ data }: Job) => seen.push(`${data}`) < 3 && aborted(finish.signal);
    await Promise.all([queue.push("long"), queue.push("orphan")]);
    const stop = await startWorker(zk, handler);
    await waitFor(() => seen.length === 1);
    await startWorker(dying, handler);
    await waitFor(() => seen.length === 2);
    await startWorker(zk, handler);
    const stopped = stop();
    await dying.close();
    await waitFor(() => seen.length === 3);
    finish.abort();
    await stopped;
    expect(seen.slice(0, 3)).toEqual(["long", "orphan", "orphan"]);
  });

  test("a queue that has lost only its jobs is refused, since no worker would take the first new ones", async () => {
    const { zk } = await fixture.scene();
    await (await openQueue(zk, "/q")).push("a");
    const stop = await startWorker(zk, () => {});
    await untilChildren(zk, "/q/jobs", 0);
    await stop();
    await zk.delete("/q/jobs", { recursive: true });
    await expect(openQueue(zk, "/q")).rejects.toThrow("delete the whole queue");
    await zk.delete("/q", { recursive: true });
    await (await openQueue(zk, "/q")).push("b");
    await startWorker(zk, () => {});
    await untilChildren(zk, "/q/jobs", 0);
  });

  test.each(["loseReplyWith", "loseRequestWith"] as const)("a push and a finish happen once: %s", async (trap) => {
    const { zk, relayed } = await fixture.scene();
    const { relay, cutOff } = await relayed();
    relay[trap] = "/q/jobs/";
    await (await openQueue(cutOff, "/q")).push("a");
    expect([relay[trap], await zk.children("/q/jobs")]).toEqual([undefined, ["0000000000"]]);
    let finished = 0;
    await startWorker(cutOff, async (job) => {
      relay[trap] = "/result-";
      await job.finish([{ op: "create", path: "/result-", sequential: true }]);
      finished++;
    });
    await waitFor(() => finished === 1);
    expect([relay[trap], await zk.children("/")]).toEqual([undefined, ["q", expect.stringMatching(/^result-/)]]);
  });

  test("a job that someone deletes holds up no worker", async () => {
    const { zk } = await fixture.scene();
    const queue = await openQueue(zk, "/q");
    await Promise.all(["waiting", "running", "kept"].map((text) => queue.push(text)));
    await zk.delete("/q/jobs/0000000000");
    const seen: string[] = [];
    const handler = ({ id, data }: Job) => seen.push(`${data}`) === 1 && zk.delete(`/q/jobs/${id}`);
    await startWorker(zk, handler, { onError() {} });
    await expect.poll(() => seen, { timeout: 30_000 }).toEqual(["running", "kept"]);
  });

  test("a job costs one read and one write behind a backlog, and wakes one of 200 idle workers", async () => {
    const { zk, another } = await fixture.scene();
    const queue = await openQueue(zk, "/q");
    const calls = listen("zabra:call");
    await Promise.all(Array.from({ length: 1500 }, () => queue.push("")));
    expect(calls.filter(({ op }) => op === "multi")).toHaveLength(2);
    let done = 0;
    const first = await another({ sessionTimeoutMs: 60_000 });
    await startWorker(first, () => done++, { concurrency: 180 });
    await untilChildren(zk, "/q/jobs", 0);
    expect(done).toBe(1500);
    expect(calls.filter(({ sessionId }) => sessionId === first.sessionId).length).toBeLessThan(2 * 1500 + 6 * 180);

    for (let count = 0; count < 20; count++) await startWorker(await another(), () => done++);
    await untilChildren(zk, "/q/claims", 200);
    const readers = () =>
      new Set(calls.flatMap(({ path, sessionId }) => (path?.startsWith("/q/jobs/") ? [sessionId] : [])));
    await waitFor(() => calls.filter(({ op, path }) => op === "exists" && path.startsWith("/q/jobs/")).length === 200);
    calls.length = 0;
    await queue.push("");
    await waitFor(() => done === 1501);
    await untilChildren(zk, "/q/jobs", 0);
    expect(readers().size).toBe(1);
  });

  test("a fenced push fails alone once its lock is released", async () => {
    const { zk } = await fixture.scene();
    const [queue, { fence, release }] = [await openQueue(zk, "/q"), await acquireLock(zk, "/l")];
    await queue.push("held", { fence });
    await release();
    const pushes = await Promise.allSettled([queue.push("a"), queue.push("late", { fence }), queue.push("b")]);
    expect([pushes.map(({ status }) => status), await queue.size()]).toEqual([
      ["fulfilled", "rejected", "fulfilled"],
      3,
    ]);
  });

  test("bad arguments are refused", async () => {
    const queue = await openQueue((await fixture.scene()).zk, "/q");
    await expect(queue.push(Buffer.alloc(512 * 1024 + 1))).rejects.toMatchObject({ code: "TooLarge" });
    await expect(queue.push({} as string)).rejects.toMatchObject({ code: "BadArguments" });
    await expect(queue.work(() => {}, { concurrency: 0 })).rejects.toThrow("concurrency must be");
    await expect(queue.work(() => {}, { retryDelayMs: -1 })).rejects.toThrow("retryDelayMs must be");
    await Promise.all([1, 2, 3].map(() => queue.push(Buffer.alloc(512 * 1024))));
    expect(await queue.size()).toBe(3);
  });
}

export function testLoweredLimit(kind: Kind) {
  test("a batch is split, and what cannot fit fails", async () => {
    const servers = await startServers({ servers: [kind], jvmFlags: ["-Djute.maxbuffer=65536"] });
    onTestFinished(() => servers.stop());
    const open = async (path: string) => {
      const zk = await connect(servers.connectString);
      onTestFinished(() => zk.close());
      return await openQueue(zk, path);
    };
    const [many, one, finishing] = [await open("/many"), await open("/one"), await open("/finishing")];
    const huge = Buffer.alloc(70_000);
    const errors: unknown[] = [];
    const stop = new AbortController();
    const onError = (error: unknown) => stop.abort(errors.push(error));
    await finishing.push("");
    await Promise.all([
      ...Array.from({ length: 100 }, () => many.push(Buffer.alloc(1000))),
      one.push(huge).catch((error) => errors.push(error)),
      finishing.work((job) => job.finish([{ op: "create", path: "/n", data: huge }]), { onError, signal: stop.signal }),
    ]);
    await one.push("small");
    const tooLarge = { code: "TooLarge", message: expect.stringContaining("jute.maxbuffer") };
    expect(errors).toMatchObject([tooLarge, tooLarge]);
    expect([await many.size(), await one.size(), await finishing.size()]).toEqual([100, 1, 1]);
  });
}
