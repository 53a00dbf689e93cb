// See main.ts. It names its rows, and then answers each name with the microseconds of CPU that one operation costs.
import { once } from "node:events";
import { promisify } from "node:util";

const [name, address] = process.argv.slice(2);
const [WARMUP_MS, MEASURE_MS] = [400, 600];
const [SMALL, LARGE] = [Buffer.alloc(100), Buffer.alloc(300_000)];

/** Each gives the same calls, as promises. */
const CLIENTS = {
  async zabra() {
    const { connect } = await import("zabra");
    return async () => {
      const zk = await connect(address);
      return {
        zk,
        get: (path, onChange) => zk.get(path, { onChange }),
        set: (path, data) => zk.set(path, data),
        create: (path, data, sequential) => zk.create(path, data, { sequential }),
        children: (path) => zk.children(path),
        multi: (path, data) =>
          zk.multi([
            { op: "check", path },
            { op: "set", path, data },
          ]),
        close: () => zk.close(),
      };
    };
  },
  async peer() {
    const { createClient, CreateMode } = (await import("node-zookeeper-client")).default;
    return async () => {
      const zk = createClient(address);
      zk.connect();
      await once(zk, "connected");
      const create = promisify(zk.create);
      const [getData, setData, getChildren] = [zk.getData, zk.setData, zk.getChildren].map(promisify);
      const commit = promisify((transaction, done) => transaction.commit(done));
      return {
        get: (path, onChange) => (onChange ? getData.call(zk, path, onChange) : getData.call(zk, path)),
        set: (path, data) => setData.call(zk, path, data),
        create: (path, data, sequential) =>
          create.call(zk, path, data, sequential ? CreateMode.PERSISTENT_SEQUENTIAL : CreateMode.PERSISTENT),
        children: (path) => getChildren.call(zk, path),
        multi: (path, data) => commit(zk.transaction().check(path).setData(path, data)),
        close: () => Promise.all([once(zk, "disconnected"), zk.close()]),
      };
    };
  },
};

const open = await CLIENTS[name]();
const recipes = name === "zabra" ? await import("zabra/recipes") : undefined;
const times = (count, call) => Promise.all(Array.from({ length: count }, call));
const fill = (client, path, nameOf) => times(1000, () => client.create(`${path}/${nameOf()}`, SMALL, true));
const list = {
  run: (client, path) => client.children(path),
  callers: 1,
};

/** `callers` repeat `run` side by side, 32 by default, on one session and a node with `data`. */
const ROWS = {
  get: { run: (client, path) => client.get(path) },
  "get, one at a time": { callers: 1, run: (client, path) => client.get(path) },
  "get of a missing node": { run: (client, path) => client.get(`${path}/none`).catch(() => {}) },
  set: { run: (client, path) => client.set(path, SMALL) },
  create: { run: (client, path) => client.create(`${path}/n`, SMALL, true) },
  multi: { run: (client, path) => client.multi(path, SMALL) },
  "get of 300 kB": { callers: 1, data: LARGE, run: (client, path) => client.get(path) },
  "set of 300 kB": { callers: 1, run: (client, path) => client.set(path, LARGE) },
  "list 1,000 numbered children": { ...list, prepare: (client, path) => fill(client, path, () => "node-") },
  "list 1,000 children with UUIDs": {
    ...list,
    prepare: (client, path) => fill(client, path, () => crypto.randomUUID()),
  },
  "watch, set and event": {
    prepare: (client, path) => times(32, (_, caller) => client.create(`${path}/${caller}`, SMALL)),
    async run(client, path, caller) {
      let onChange;
      const change = new Promise((resolve) => (onChange = resolve));
      await client.get(`${path}/${caller}`, onChange);
      await Promise.all([client.set(`${path}/${caller}`, SMALL), change]);
    },
  },
  "connect and close": { callers: 1, run: async () => (await open()).close() },
  "lock hand-over": { callers: 8, isRecipe: true, run: ({ zk }, path) => recipes.withLock(zk, path, () => {}) },
  election: {
    callers: 8,
    isRecipe: true,
    run: async ({ zk }, path) => (await recipes.campaign(zk, path, "a")).resign(),
  },
  "cache of 1,000 nodes": {
    callers: 1,
    isRecipe: true,
    prepare: (client, path) => fill(client, path, () => "node-"),
    run: async ({ zk }, path) => (await recipes.openCache(zk, path)).close(),
  },
};

async function measure({ callers = 32, data = SMALL, prepare, run }, path) {
  const client = await open();
  await client.create(path, data);
  await prepare?.(client, path);
  const repeat = async (durationMs) => {
    let count = 0;
    let isOver = false;
    setTimeout(() => (isOver = true), durationMs);
    await times(callers, async (_, caller) => {
      for (; !isOver; count++) await run(client, path, caller);
    });
    return count;
  };
  await repeat(WARMUP_MS);
  const before = process.cpuUsage();
  const count = await repeat(MEASURE_MS);
  const { user, system } = process.cpuUsage(before);
  await client.close();
  return (user + system) / count;
}

let runs = 0;
process.on("message", async (row) => {
  process.send(ROWS[row].isRecipe && !recipes ? null : await measure(ROWS[row], `/${name}-${++runs}`));
});
process.send(Object.keys(ROWS));
