import { expect, onTestFinished, test } from "vitest";
import { type Client, connect } from "../../src/client/index.ts";
import { Relay } from "../support/client/relay.ts";
import { prepareEnsemble } from "../support/ensembles.ts";
import { waitFor } from "../support/wait.ts";

/** `KILLS=200 npx vitest run --project process resume -t "in turn"` is the whole trial. */
const KILLS = Number(process.env.KILLS ?? 3);
const CLIENTS = 16;
const PAUSE_MS = 20;

async function open(servers: string) {
  const zk = await connect(servers, { sessionTimeoutMs: 60_000, connectTimeoutMs: 60_000 });
  onTestFinished(() => zk.close());
  return zk;
}

const nameOf = (number: number) => `n${String(number).padStart(10, "0")}`;

/** Each round has two sequential creates, a compare-and-set, a multi and a read in flight at once. */
class Worker {
  rounds = 0;
  isStopped = false;

  constructor(
    readonly zk: Client,
    readonly root: string,
  ) {}

  async run() {
    const { zk, root } = this;
    const sequential = { sequential: true };
    for (; !this.isStopped; this.rounds++) {
      const { rounds: version } = this;
      const [first, counted, , [second, paired], third] = await Promise.all([
        zk.create(`${root}/n`, `${3 * version}`, sequential),
        zk.set(`${root}/counter`, "", { version }),
        zk.get("/"),
        zk.multi([
          { op: "create", path: `${root}/n`, data: `${3 * version + 1}`, ...sequential },
          { op: "set", path: root, data: "", version },
        ]),
        zk.create(`${root}/n`, `${3 * version + 2}`, sequential),
        // Not to wait for anything: it keeps the tree of a long trial small.
        new Promise((resolve) => setTimeout(resolve, Math.random() * PAUSE_MS)),
      ]);
      expect([first.path, second.path, third.path]).toEqual([1, 2, 3].map((n) => `${root}/${nameOf(3 * version + n)}`));
      expect([counted.version, paired.version, paired.numChildren]).toEqual([
        version + 1,
        version + 1,
        3 * version + 3,
      ]);
    }
  }

  /** The event that a recursive watch hears at this place. */
  eventAt(index: number) {
    const created = (n: number) => `created ${this.root}/${nameOf(3 * Math.floor(index / 5) + n)}`;
    return [created(1), `changed ${this.root}/counter`, created(2), `changed ${this.root}`, created(3)][index % 5];
  }
}

test("no call fails and no event is missed while the servers are killed in turn", {
  timeout: 120_000 + KILLS * 30_000,
}, async () => {
  const ensemble = await prepareEnsemble({ servers: 3 });
  await ensemble.start();
  const servers = ensemble.members.map(({ address }) => address).join();
  const observer = await open(servers);
  await observer.create("/w");
  const workers: Worker[] = [];
  for (let index = 0; index < CLIENTS; index++) {
    const worker = new Worker(await open(servers), `/w/${index}`);
    await worker.zk.create(`${worker.root}/counter`, "", { recursive: true });
    workers.push(worker);
  }
  await observer.sync();
  const events = await observer.watch("/w", { recursive: true });
  const heard = workers.map(() => 0);
  const following = (async () => {
    for await (const { type, path } of events) {
      const index = Number(path.split("/")[2]);
      expect(`${type} ${path}`).toBe(workers[index]?.eventAt(heard[index]++));
    }
  })();
  const working = Promise.all(workers.map((worker) => worker.run()));
  const until = (condition: () => boolean, what: string) => Promise.race([following, waitFor(condition, what, 60_000)]);
  const progress = (before = workers.map(({ rounds }) => rounds)) =>
    Promise.race([working, until(() => workers.every(({ rounds }, index) => rounds > before[index] + 1), "progress")]);

  for (let kill = 0; kill < KILLS; kill++) {
    const server = ensemble.members[kill % 3];
    await progress();
    await server.kill();
    await progress();
    await server.start();
    await ensemble.waitForLeader(ensemble.members);
  }
  for (const worker of workers) worker.isStopped = true;
  await working;
  await until(() => workers.every(({ rounds }, index) => heard[index] >= 5 * rounds), "the last events");
  await observer.sync();
  for (const [index, { root, rounds }] of workers.entries()) {
    const names = Array.from({ length: 3 * rounds }, (_, number) => nameOf(number + 1));
    expect(await observer.children(root)).toEqual(["counter", ...names]);
    const nodes = await Promise.all(names.map((name) => observer.get(`${root}/${name}`)));
    expect(nodes.map(({ data }) => Number(data))).toEqual(names.map((_, number) => number));
    expect([(await observer.exists(`${root}/counter`))?.version, heard[index]]).toEqual([rounds, 5 * rounds]);
  }
  console.log(`${KILLS} kills, ${4 * workers.reduce((sum, { rounds }) => sum + rounds, 0)} writes`);
});

test("a standalone server that was killed tells results and events from its log", async () => {
  const ensemble = await prepareEnsemble({ servers: 1 });
  await ensemble.start();
  const [server] = ensemble.members;
  const relay = await Relay.to(server.ports.client);
  const [zk, other] = [await open(relay.address), await open(server.address)];
  onTestFinished(() => relay.close());
  await zk.create("/a");
  const events = await zk.watch("/a", { recursive: true });
  relay.loseReplyWith = "/a/n";
  relay.refusing = true;
  const creating = zk.create("/a/n", "first", { sequential: true });
  await waitFor(() => relay.loseReplyWith === undefined, "the reply to be lost");
  const path = `/a/${nameOf(0)}`;
  const { stat } = await other.get(path);
  await other.delete(path);
  await server.kill();
  await server.start();
  relay.refusing = false;
  expect(await creating).toEqual({ path, stat });
  expect((await events.next()).value).toEqual({ type: "created", path, zxid: stat.czxid });
  expect((await events.next()).value).toMatchObject({ type: "deleted", path });

  const later = await zk.watch("/a", { afterZxid: stat.czxid - 1n });
  expect((await later.next()).value).toEqual({ type: "children", path: "/a", zxid: stat.czxid });
  await zk.close();
});

test("a client gives up on a replay and on results that never get through, and goes on", async () => {
  const ensemble = await prepareEnsemble({ servers: 1 });
  await ensemble.start();
  const [server] = ensemble.members;
  const relay = await Relay.to(server.ports.client);
  const zk = await open(relay.address);
  onTestFinished(() => relay.close());
  const events = await zk.watch("/", { recursive: true });
  const loseAgain = () => (relay.loseReplyWith = "/too-long");
  loseAgain();
  zk.onState(loseAgain);
  await expect(zk.create("/too-long")).rejects.toMatchObject({ code: "ConnectionLoss" });
  expect((await events.next()).value).toMatchObject({ type: "resync" });
  expect(await zk.exists("/too-long")).toMatchObject({ version: 0 });
  await zk.close();
});
