import type { Network } from "../../src/base/ports.ts";
import { earlier, later, type Zxid } from "../../src/base/zxid.ts";
import type { Client } from "../../src/client/client.ts";
import { ZooKeeperError } from "../../src/client/errors.ts";
import { openClient } from "../../src/client/open.ts";
import type { SessionOptions } from "../../src/client/types.ts";
import { Permission } from "../../src/protocol/codes.ts";
import type { Stat } from "../../src/protocol/records.ts";
import { FollowedWatch, LabelledWrites, numberOf } from "./checks/resumption.ts";
import { type Visit, watchForGaps } from "./checks/visits.ts";
import type { SimHost } from "./network.ts";
import type { PromiseClock } from "./promise-clock.ts";
import type { SimRandom } from "./random.ts";
import { CLIENT_PORT } from "./setup.ts";
import { check } from "./timeline.ts";
import type { World } from "./world.ts";

/** Every seed that this divides has them, so that `--step` can run those alone. */
export const RESUMER_SEEDS = 10;

const ROOT = "/resume";
/** Its ACL changes, so that some of its events are hidden. */
const VEILED = `${ROOT}/veiled`;
const MAX_IN_FLIGHT = 12;
/**
 * A request or an answer that is lost with this many connections may be what breaks them, as when it is too large. A
 * client cannot tell that from chance, and one that tried for ever would never get anything else done.
 */
const MAX_LOST_REPLAYS = 3;
const MAX_LOST_WRITES = 6;

/** One process's use of a session. */
interface User {
  readonly name: string;
  readonly zk: Client;
  /** Only this user writes to it. */
  readonly path: string;
  readonly made: string[];
  writes: number;
  inFlight: number;
  /** Of its last write that succeeded, or of its start. */
  zxid: Zxid;
  lostConnections: number;
  readonly visits: Visit[];
}

/** Shipped clients that keep writes and reads in flight and follow watches, while their connections are cut. */
export class Resumers {
  successes = 0;
  private readonly random: SimRandom;
  private readonly writes: LabelledWrites;
  private users = 0;
  private isStopped = false;

  constructor(
    private readonly world: World,
    private readonly clock: PromiseClock,
  ) {
    this.random = world.random.fork();
    this.writes = new LabelledWrites(world);
    for (const name of ["resumer1", "resumer2"]) clock.spawn(this.live(world.network.addHost(name, clock)));
  }

  stop(): void {
    this.writes.scan();
    this.isStopped = true;
  }

  private async live(host: SimHost): Promise<void> {
    const { random, clock } = this;
    while (!this.isStopped) {
      const user = await this.open(host.name, host, {});
      if (!user) continue;
      const { zk } = user;
      if (random.chance(0.7)) this.tolerate(zk.create(`/${user.name}`, "", { ephemeral: true }));
      this.tolerate(this.follow(user, ROOT, true));
      this.tolerate(this.follow(user, ROOT, false));
      while (!this.isStopped && !zk.signal.aborted) {
        if (random.chance(0.04)) this.tolerate(this.follow(user, random.pick([ROOT, VEILED]), random.chance(0.5)));
        this.burst(user);
        if (random.chance(0.03)) clock.spawn(this.intrude(zk));
        if (random.chance(0.2)) clock.after(random.scaled(0.05, 20), () => this.cut(host));
        await clock.sleep(random.scaled(5, 250));
      }
      await zk.close();
    }
  }

  private async open(host: string, network: Network, options: SessionOptions): Promise<User | undefined> {
    const { world, clock, random } = this;
    const servers = world.machines.map((machine) => `${machine.name}:${CLIENT_PORT}`).join();
    const timeouts = { sessionTimeoutMs: 20 * world.setup.tickMs, connectTimeoutMs: 2000 };
    try {
      const zk = await openClient({ clock, network, random: random.fork() }, servers, { ...timeouts, ...options });
      const name = `${host}.${++this.users}`;
      const path = `${ROOT}/${name}`;
      if (!options.session) this.makeNodes(zk, path);
      const visits: Visit[] = [];
      const user = { name, zk, path, made: [], writes: 0, inFlight: 0, zxid: zk.lastZxid, lostConnections: 0, visits };
      this.noteVisit(user);
      zk.onState((state) => (state === "disconnected" ? user.lostConnections++ : this.noteVisit(user)));
      return user;
    } catch (error) {
      if (!(error instanceof ZooKeeperError)) throw error;
      await clock.sleep(50);
      return undefined;
    }
  }

  private noteVisit({ zk, visits }: User, server = zk.server?.split(":")[0] ?? ""): void {
    const visit = this.world.visits.to(server, zk.sessionId);
    if (visit) visits.push(visit);
  }

  /** Without them no write succeeds, so they are made again if their outcome is lost. */
  private makeNodes(zk: Client, path: string): void {
    const creates = Promise.allSettled([ROOT, VEILED, path].map((node) => zk.create(node)));
    const retry = creates.then((results) => {
      const errors = results.flatMap((result) => (result.status === "rejected" ? [result.reason] : []));
      for (const error of errors) if (!(error instanceof ZooKeeperError)) throw error;
      if (!zk.signal.aborted && errors.some(({ code }) => code === "ConnectionLoss")) this.makeNodes(zk, path);
    });
    this.clock.spawn(retry);
  }

  /** Another process takes the session over, writes under the same xids, and dies. */
  private async intrude({ sessionId: id, sessionPassword: password }: Client): Promise<void> {
    const { world, clock, random } = this;
    const host = world.network.addHost(`resumer0.${++this.users}`, clock);
    let isDead = false;
    const network: Network = {
      dial: (address, timeoutMs, done) =>
        host.dial(address, timeoutMs, (result) => {
          // Judged at the end, as it may die while it dials.
          if (isDead && !(result instanceof Error)) result.destroy();
          else done(result);
        }),
    };
    const twin = await this.open(host.name, network, { session: { id, password } });
    if (!twin) return;
    world.timeline.count("paths", "session taken over by another process");
    for (let left = MAX_IN_FLIGHT; left > 0; left--) this.create(twin);
    await clock.sleep(random.scaled(1, 60));
    isDead = true;
    this.cut(host);
  }

  private cut({ streams }: SimHost): void {
    for (const stream of [...streams]) stream.reset();
  }

  private burst(user: User): void {
    const { random } = this;
    const { zk, path } = user;
    for (let left = random.between(1, 6); left > 0 && user.inFlight < MAX_IN_FLIGHT; left--) {
      const roll = random.fraction();
      if (roll < 0.2) this.create(user);
      else if (roll < 0.45) this.set(user, random.pick([path, path, VEILED]));
      else if (roll < 0.5) this.write(user, (label) => zk.set(path, label, { version: 1e9 }).then(() => undefined));
      else if (roll < 0.7) this.replace(user);
      else if (roll < 0.78) this.veil(zk);
      else this.read(user);
    }
  }

  private create(user: User): void {
    this.write(user, async (label) => {
      const result = await user.zk.create(`${ROOT}/n`, label, { sequential: true });
      user.made.push(result.path);
      return result;
    });
  }

  private set(user: User, path: string): void {
    this.write(user, async (label) => ({ path, stat: await user.zk.set(path, label) }));
  }

  /** One txn with many events, which also keeps the tree small. */
  private replace(user: User): void {
    const { zk, path, made } = user;
    this.write(user, async (label) => {
      const deletes = made.splice(0).map((old) => ({ op: "delete", path: old }) as const);
      const sets = [path, VEILED].map((each) => ({ op: "set", path: each, data: label }) as const);
      const [stat] = await zk.multi([...sets, ...deletes]);
      return { path, stat: stat as Stat };
    });
  }

  private veil(zk: Client): void {
    const perms = this.random.pick([Permission.all, Permission.all & ~Permission.read]);
    this.tolerate(zk.setAcl(VEILED, [{ perms, scheme: "world", id: "anyone" }]));
  }

  private read(user: User): void {
    const { name, zk, path, writes } = user;
    const onChange = this.random.chance(0.3) ? () => {} : undefined;
    const reading = zk.get(path, { onChange }).then(({ data }) => {
      check(numberOf(String(data)) <= writes, "no maybe", () => `${name} reads ${data} before it wrote that`);
    });
    this.tolerate(reading);
    // Other users write to these, so only the zxids can show that an answer is from after its turn.
    const shared = this.random.pick([ROOT, VEILED]);
    const looking = zk.exists(shared).then((stat) => {
      const nextWrite = this.writes.firstAfter(name, writes);
      const isInTurn = !stat || nextWrite === undefined || later(stat.mzxid, stat.pzxid) < nextWrite;
      check(isInTurn, "no maybe", () => `${name} reads ${shared} as it was after a later write of its own`);
    });
    this.tolerate(looking);
  }

  private write(user: User, send: (label: string) => Promise<{ path: string; stat: Stat } | undefined>): void {
    const { world, writes } = this;
    const label = `${user.name}#${++user.writes}`;
    const mayHaveGap = watchForGaps(user.visits, "results", user.zxid);
    const { server } = user.zk;
    const { lostConnections } = user;
    const succeeded = (result: { path: string; stat: Stat } | undefined): void => {
      user.zxid = later(user.zxid, writes.succeeded(label, result));
      this.successes++;
      world.timeline.count("work", "writes of the shipped client checked");
      if (server && server !== user.zk.server) world.timeline.count("paths", "write answered by another server");
    };
    const failed = (error: unknown): void => {
      if (!(error instanceof ZooKeeperError)) throw error;
      if (user.zk.signal.aborted) return;
      if (error.code !== "ConnectionLoss") {
        writes.failed(label, error.code);
        return;
      }
      const isExcused = mayHaveGap() || user.lostConnections - lostConnections >= MAX_LOST_WRITES;
      check(isExcused, "no maybe", () => `${label} fails, though its servers have the history: ${error.message}`);
      world.timeline.count("paths", "write left in doubt");
    };
    user.inFlight++;
    const outcome = send(label).then(succeeded, failed);
    this.clock.spawn(outcome.finally(() => user.inFlight--));
  }

  private async follow(user: User, path: string, recursive: boolean): Promise<void> {
    const { world, random } = this;
    const { name, zk, writes } = user;
    const before = zk.lastZxid;
    const afterZxid = random.chance(0.5) ? random.pick(world.proposals.committed.slice(-30)).zxid : undefined;
    const excuseFrom = (zxid: Zxid): (() => boolean) => {
      const { lostConnections } = user;
      const lacksHistory = watchForGaps(user.visits, "events", zxid);
      return () => lacksHistory() || user.lostConnections - lostConnections > MAX_LOST_REPLAYS;
    };
    const mayLackResults = watchForGaps(user.visits, "results", user.zxid);
    const mayLackEvents = excuseFrom(afterZxid ?? before);
    // A watch that is lost among writes learns its place from their results.
    const mayHaveGap = () => mayLackEvents() || mayLackResults();
    const events = await zk.watch(path, { recursive, afterZxid });
    // It is in place before any write that was called after it.
    const nextWrite = this.writes.firstAfter(name, writes);
    const setAt = nextWrite === undefined ? zk.lastZxid : earlier(zk.lastZxid, nextWrite - 1n);
    const watch = { name, path, recursive, excuseFrom };
    const checks = new FollowedWatch(world, watch, afterZxid ?? before, afterZxid ?? setAt, mayHaveGap);
    for await (const event of events) {
      // A client that is closing does not tell of its connections, so the servers are asked.
      if (zk.signal.aborted) for (const { name } of world.machines) this.noteVisit(user, name);
      checks.heard(event);
    }
  }

  private tolerate(call: Promise<unknown>): void {
    this.clock.spawn(
      call.catch((error) => {
        if (!(error instanceof ZooKeeperError)) throw error;
      }),
    );
  }
}
