/**
 * The same seeded requests go to Apache ZooKeeper and to Zabra. DIFFERENTIAL_REQUESTS and DIFFERENTIAL_SEED change the run.
 * Zabra follows 3.9.6, so against an older server the run keeps clear of what `isModern` guards below.
 */

import { posix } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { Op } from "../../src/protocol/codes.ts";
import type { Stat } from "../../src/protocol/records.ts";
import type { Request } from "../../src/protocol/requests.ts";
import { SimRandom } from "../sim/random.ts";
import { digestId, RandomRequests, USERS } from "../support/random-requests.ts";
import { startServers } from "../support/servers.ts";
import { create, remove } from "../support/store-rig.ts";
import { Pair, type Seat } from "./differential-pair.ts";

const REQUESTS = Number(process.env.DIFFERENTIAL_REQUESTS ?? 5000);
const SEED = Number(process.env.DIFFERENTIAL_SEED ?? 1);
const STEPS_PER_ROUND = 400;
const SUPER_USER = "super:test";
/** Not sent as requests of their own, except reconfig, which a standalone server refuses. */
const NEVER_OK = ["check", "createSession", "deleteContainer", "error", "ping", "reconfig", "sasl"];
/** ZooKeeper does not have these. */
const ZABRAS_OWN = ["recallWrites", "replayEvents"];
const SYSTEM_NODE = /^\/(zookeeper(\/quota|\/config)?)?$/;

const JVM_FLAGS = [
  // Java's digest reads paths in the default charset.
  "-Dfile.encoding=UTF-8",
  "-Dzookeeper.extendedTypesEnabled=true",
  "-Dzookeeper.enforceQuota=true",
  "-Dznode.container.checkIntervalMs=100000000",
  `-Dzookeeper.DigestAuthenticationProvider.superDigest=${digestId(SUPER_USER)}`,
];

/** ZooKeeper holds the root's pending state under two names. With this and a child's change in flight, its own digests disagree. */
function setsRoot(request: Request) {
  return request.op === Op.setData && request.path === "/";
}

class Run {
  private readonly random = new SimRandom(SEED);
  private readonly requests = new RandomRequests(this.random);
  readonly admin: Seat = { name: "admin", user: SUPER_USER, clients: [] };
  private readonly listener: Seat = { name: "listener", user: SUPER_USER, clients: [] };
  readonly seats: Seat[] = [
    this.admin,
    this.listener,
    { name: "anonymous", user: undefined, clients: [] },
    ...USERS.map((user) => ({ name: user.split(":")[0], user, clients: [] })),
  ];
  private lastZxid = 0n;
  private hasQuota = false;

  constructor(
    private readonly pair: Pair,
    private readonly isModern: boolean,
  ) {}

  /** Starts from an empty tree, so that closed and sequential nodes do not pile up. */
  async round() {
    const { pair, random } = this;
    const leftOver = (await pair.walk(this.admin)).filter(({ path }) => !SYSTEM_NODE.test(path));
    for (const { path } of leftOver.reverse()) await pair.send(this.admin, remove(path));
    this.hasQuota = random.chance(0.4);
    if (this.hasQuota) await this.setQuota();
    for (let step = 0; step < STEPS_PER_ROUND; step++) {
      const seat = random.pick(this.seats);
      const roll = random.fraction();
      if (roll < 0.01) await this.replaceSession(seat);
      else if (roll < 0.02) await this.reconnect(seat);
      else if (roll < 0.06 && !this.hasQuota) await this.send(seat, ...this.burst(seat));
      else await this.send(seat, this.request(seat));
    }
    await this.compareAllEvents();
  }

  private async send(seat: Seat, ...requests: Request[]) {
    for (const [index, { result, zxid }] of (await this.pair.send(seat, ...requests)).entries()) {
      const made = requests[index].op === Op.create ? result : (result as { path?: string } | undefined)?.path;
      if (typeof made === "string") this.requests.remember(made);
      this.lastZxid = zxid;
    }
    this.pair.compareEvents(seat);
  }

  /** ZooKeeper judges writes in flight by the ACL and the quota usage from before them, so there timing decides. */
  private burst(seat: Seat) {
    const requests = Array.from({ length: 8 }, () => this.request(seat));
    return requests.filter((request) => request.op !== Op.setACL && !setsRoot(request));
  }

  private request(seat: Seat): Request {
    for (;;) {
      const request = this.random.chance(0.5) ? this.requests.write() : this.read();
      if (request.op === Op.multi && request.parts.some(setsRoot)) continue;
      if (this.isModern || this.isSameIn38(seat, request)) return request;
    }
  }

  private read(): Request {
    const { random } = this;
    const path = this.requests.path();
    const roll = random.fraction();
    if (roll < 0.6) {
      return {
        op: random.pick([Op.exists, Op.getData, Op.getChildren, Op.getChildren2]),
        path,
        watch: random.chance(0.5),
      };
    }
    if (roll < 0.78) return { op: random.pick([Op.getACL, Op.getAllChildrenNumber, Op.getEphemerals, Op.sync]), path };
    if (roll < 0.8) return { op: Op.whoAmI };
    if (roll < 0.84) return { op: Op.addWatch, path, mode: random.pick([0, 0, 0, 1, 1, 2]) };
    if (roll < 0.94) return { op: random.pick([Op.checkWatches, Op.removeWatches]), path, mode: random.between(0, 5) };
    if (roll < 0.95) return { op: Op.reconfig, joining: null, leaving: "1", members: null, fromVersion: -1n };
    const part = () => ({
      op: random.pick([Op.getData, Op.getChildren]),
      path: this.requests.path(),
      watch: random.chance(0.5),
    });
    return { op: Op.multiRead, parts: Array.from({ length: random.between(1, 4) }, part) };
  }

  /** False where ZooKeeper 3.8.0 answers otherwise than 3.9. */
  private isSameIn38(seat: Seat, request: Request) {
    switch (request.op) {
      case Op.exists:
      case Op.setWatches:
        // 3.8.0 checks no ACL.
        return seat === this.admin;
      case Op.checkWatches:
        // 3.8.0 finds watches that are not there.
        return false;
      case Op.removeWatches:
        // 3.8.0 does not know the types for lasting watches, and takes those for data and child watches.
        return seat === this.listener ? request.mode === 3 : request.mode <= 3;
      case Op.addWatch:
        // 3.8.0 holds one kind of watch per client and path.
        return seat === this.listener && request.mode === request.path.length % 2;
      case Op.multi:
        // 3.8.0 answers a create2 in a multi as a create, without the Stat, and takes a bad mode there otherwise.
        return request.parts.every((part) => part.op !== Op.create2 && (part.op !== Op.create || part.flags >>> 0 < 4));
      case Op.setWatches2:
        return false;
      default:
        return seat !== this.listener || !("watch" in request);
    }
  }

  private async replaceSession(seat: Seat) {
    await this.compareAllEvents();
    await this.pair.send(seat, { op: Op.closeSession });
    await this.pair.open(seat);
    // The order in which a session's ephemerals go is not promised.
    await this.compareAllEvents(true);
  }

  private async reconnect(seat: Seat) {
    const { random } = this;
    await this.compareAllEvents();
    await this.pair.reconnect(seat);
    const paths = () => Array.from({ length: random.between(0, 4) }, () => this.requests.path());
    const relativeZxid = this.lastZxid - BigInt(random.between(0, 60));
    const exist = [];
    for (const path of paths()) if (!(await this.mayHaveGone(path, relativeZxid))) exist.push(path);
    const lists = { data: paths(), exist, child: paths(), persistent: paths(), recursive: paths() };
    const request = { op: random.pick([Op.setWatches, Op.setWatches2]), relativeZxid, ...lists };
    if (this.isModern || this.isSameIn38(seat, request)) await this.send(seat, request);
  }

  /** Of an awaited node that has come and gone since the zxid, Zabra tells and ZooKeeper does not. */
  private async mayHaveGone(path: string, zxid: bigint) {
    const asks = [path, posix.dirname(path)].map((each) => ({ op: Op.exists, path: each, watch: false }));
    const [node, parent] = (await this.pair.send(this.admin, ...asks)).map(({ result }) => result as Stat | undefined);
    return !node && (!parent || parent.pzxid > zxid);
  }

  private async compareAllEvents(inAnyOrder = false) {
    for (const seat of this.seats) {
      await this.pair.send(seat, { op: Op.sync, path: "/" });
      this.pair.compareEvents(seat, inAnyOrder);
    }
  }

  /** Random requests never learn these paths: ZooKeeper fails every write under a quota whose text is junk. */
  private async setQuota() {
    const limits = ["count=2,bytes=10", "count=-1,bytes=-1=;countHardLimit=3", "count=-1,bytes=-1=;byteHardLimit=30"];
    const quota = "/zookeeper/quota/a";
    await this.pair.send(this.admin, create("/a", "quota"), create(quota));
    await this.pair.send(this.admin, create(`${quota}/zookeeper_limits`, this.random.pick(limits)));
    await this.pair.send(this.admin, create(`${quota}/zookeeper_stats`, "count=0,bytes=0"));
  }
}

test(`${REQUESTS} requests get the same replies and events`, { timeout: 120_000 + 10 * REQUESTS }, async () => {
  const servers = await Promise.all(
    (["apache", "zabra"] as const).map(async (kind) => {
      const ensemble = await startServers({ servers: [kind], jvmFlags: JVM_FLAGS, settings: { snapCount: 1000 } });
      onTestFinished(() => ensemble.stop());
      return ensemble.members[0];
    }),
  );
  const isModern = !/^3\.[0-8]\./.test((await servers[0].srvr())["Zookeeper version"]);
  const pair = new Pair(servers, isModern);
  const run = new Run(pair, isModern);
  const expectNoMismatch = () => {
    for (const server of servers) {
      expect(server.log().match(/(digest mismatch|digests are not matching).*\n.*/gi), server.kind).toBeNull();
    }
  };

  for (const seat of run.seats) await pair.open(seat);
  while (pair.requestCount < REQUESTS) await run.round();
  expectNoMismatch();
  const neverOk = Object.entries(Op).flatMap(([name, op]) => (pair.outcomes.has(`${op} Ok`) ? [] : [name]));
  expect(neverOk.sort()).toEqual(
    [...NEVER_OK, ...ZABRAS_OWN, ...(isModern ? [] : ["checkWatches", "setWatches2"])].sort(),
  );
  expect(pair.eventCount).toBeGreaterThan(REQUESTS / 100);

  // Each replays the other's log over the other's snapshot, and so checks the digests that the other worked out.
  const before = await pair.walk(run.admin);
  await Promise.all([servers[0].restart("zabra"), servers[1].restart("apache")]);
  for (const server of servers) await server.waitForMode("standalone");
  pair.swapSides();
  await pair.open(run.admin);
  expect(await pair.walk(run.admin)).toEqual(before);
  expectNoMismatch();
});
