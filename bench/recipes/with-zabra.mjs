// See main.ts. Each recipe sets itself up, and returns the operations that are to be repeated side by side.
import { once } from "node:events";
import { createInterface } from "node:readline";
import { connect } from "zabra";
import * as recipes from "zabra/recipes";

const [BACKLOG, SHARDS] = [1000, 64];
const DATA = "x".repeat(100);
const ANY_JSON = { "~standard": { validate: (value) => ({ value }) } };

const times = (count, make) => Array.from({ length: count }, (_, index) => make(index));
const onEach = async (sessions, callers, open) =>
  (await Promise.all(sessions.map(open))).flatMap((operation) => times(callers, () => operation));

let done = 0;
let wake = () => {};
async function until(condition) {
  while (!condition()) await new Promise((resolve) => (wake = resolve));
}
async function follow(live) {
  for await (const _value of live) wake();
}

const RECIPES = {
  async queue(sessions, path, callers) {
    const queues = await Promise.all(sessions.map((zk) => recipes.openQueue(zk, path)));
    await Promise.all(times(BACKLOG, () => queues[0].push(DATA)));
    for (const queue of queues) {
      const handle = async (job) => {
        await job.finish([queue.pushing(DATA)]);
        done++;
      };
      void queue.work(handle, { concurrency: callers });
    }
    return [];
  },
  counter: (sessions, path, callers) =>
    onEach(sessions, callers, async (zk) => {
      const counter = await recipes.openCounter(zk, path);
      return () => counter.add();
    }),
  ids: (sessions, path, callers) =>
    onEach(sessions, callers, async (zk) => {
      const ids = await recipes.openIds(zk, path);
      return () => ids.next();
    }),
  fence: (sessions, path, callers) =>
    onEach(sessions, callers, async (zk, index) => {
      await zk.put(`${path}/data${index}`, "");
      const { fence } = await recipes.acquireLock(zk, `${path}/lock${index}`);
      return () => zk.multi([fence, { op: "set", path: `${path}/data${index}`, data: DATA }]);
    }),
  rate: (sessions, path, callers) =>
    onEach(sessions, callers, async (zk) => {
      const limit = await recipes.openRateLimit(zk, path, { limit: 1_000_000 });
      return () => limit.take();
    }),
  async value(sessions, path) {
    let n = 0;
    const write = () => sessions[0].put(path, JSON.stringify({ n }));
    await write();
    const values = await Promise.all(sessions.map((zk) => recipes.watchValue(zk, path, ANY_JSON)));
    values.forEach(follow);
    const change = async () => {
      n++;
      await write();
      await until(() => values.every(({ value }) => value.n === n));
    };
    return [change];
  },
  async discovery(sessions, path) {
    const register = (zk) => recipes.registerService(zk, `${path}/api`, { address: "10.0.0.1", port: 80 });
    await Promise.all(sessions.map(register));
    const lists = await Promise.all(sessions.map((zk) => recipes.watchService(zk, `${path}/api`)));
    lists.forEach(follow);
    let extra;
    const change = async () => {
      extra = await (extra ? extra.leave() : register(sessions[0]));
      await until(() => lists.every(({ value }) => value.length === sessions.length + (extra ? 1 : 0)));
    };
    return [change];
  },
  async shards(sessions, path) {
    const members = [];
    const join = (zk) => {
      const member = { owned: 0, stop: new AbortController() };
      const serve = async ({ signal }) => {
        wake(member.owned++);
        await once(signal, "abort");
        member.owned--;
      };
      member.ended = recipes.ownShards(zk, path, SHARDS, serve, member.stop);
      members.push(member);
    };
    const isEven = () =>
      members.every(({ owned }) => owned >= Math.floor(SHARDS / members.length)) &&
      members.reduce((sum, { owned }) => sum + owned, 0) === SHARDS;
    sessions.forEach(join);
    await until(isEven);
    const change = async () => {
      const extra = members.length > sessions.length && members.pop();
      if (extra) await Promise.all([extra.stop.abort(), extra.ended]);
      else join(sessions[0]);
      await until(isEven);
    };
    return [change];
  },
};

const servers = process.argv[2].split(",");
for await (const order of createInterface(process.stdin)) {
  const [recipe, path, sessionCount, callers, seconds] = order.split(" ");
  const sessions = await Promise.all(times(Number(sessionCount), (index) => connect(servers[index % servers.length])));
  const operations = await RECIPES[recipe](sessions, path, Number(callers));
  let isOver = false;
  const [startMs, doneBefore] = [performance.now(), done];
  const loops = operations.map(async (operation) => {
    while (!isOver) await operation().then(() => done++);
  });
  await new Promise((resolve) => setTimeout(resolve, seconds * 1000));
  isOver = true;
  await Promise.all(loops);
  const rate = ((done - doneBefore) * 1000) / (performance.now() - startMs);
  await Promise.all(sessions.map((zk) => zk.close()));
  console.log(rate);
}
