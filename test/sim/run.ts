import { messageOf } from "../../src/base/assert.ts";
import { findLeak } from "./checks/memory.ts";
import { Faults } from "./faults.ts";
import { GRANT_SEEDS, Granter } from "./granter.ts";
import { playIncident } from "./incidents.ts";
import { breakMinority } from "./lasting-faults.ts";
import { Lockers } from "./lockers.ts";
import { Operator } from "./operator.ts";
import { PromiseClock } from "./promise-clock.ts";
import { SimRandom } from "./random.ts";
import { restoreRepeatedly } from "./restores.ts";
import { RESUMER_SEEDS, Resumers } from "./resumers.ts";
import { pickSetup } from "./setup.ts";
import { type Counts, check, Violation } from "./timeline.ts";
import { Visitors } from "./visitors.ts";
import { Workload } from "./workload.ts";
import { World } from "./world.ts";

/** Of simulated time, for each thing that must happen once the faults have stopped. */
const PROGRESS_LIMIT_MS = 30_000;

export interface RunResult {
  readonly seed: number;
  /** Undefined if the run passed. */
  readonly failure: string | undefined;
  readonly counts: Counts;
  readonly timeline: readonly string[];
  readonly digest: string;
}

export function runSeed(seed: number): Promise<RunResult> {
  const random = new SimRandom(seed);
  const hasGrants = seed > 0 && seed % GRANT_SEEDS === 0;
  const world = new World({ ...pickSetup(random), ...(hasGrants && { featuresVersions: [] }) }, random);
  return judge(world, seed, () => new Run(world, !hasGrants && seed % RESUMER_SEEDS === 0, hasGrants).play());
}

export async function judge(world: World, seed: number, play: () => Promise<void>): Promise<RunResult> {
  const { timeline, setup } = world;
  timeline.note("setup", JSON.stringify({ ...setup, startZxid: setup.startZxid.toString(16) }));
  let failure: string | undefined;
  try {
    await play();
  } catch (error) {
    failure = messageOf(error);
    const thrown = error instanceof Violation ? error.cause : error;
    timeline.note("FAILED", failure);
    if (thrown instanceof Error) failure += `\n${thrown.stack}`;
  }
  return { seed, failure, counts: timeline.counts, timeline: timeline.lines, digest: timeline.digest() };
}

/** Clients work through a spell of faults. Then the faults stop, and the ensemble must serve and converge. */
class Run {
  private readonly lockers: Lockers | undefined;
  private readonly resumers: Resumers | undefined;
  private readonly shipped: PromiseClock;

  constructor(
    private readonly world: World,
    hasResumers: boolean,
    /** Then only the clients run whose every request the model sees. */
    private readonly hasGrants: boolean,
  ) {
    const { random, network, machines } = world;
    const latencyMs = random.pick([0.3, 1, 1, 5]);
    network.latencyMs = () => latencyMs * (network.random.chance(0.01) ? 10 : 0.1 + network.random.fraction());
    network.splitChance = random.pick([0, 0.05, 0.3]);
    network.windowBytes = random.pick([1024, 65_536, 65_536]);
    for (const { clock } of machines) clock.turnMs = random.pick([0.01, 0.01, 0.5]);
    this.shipped = new PromiseClock(world.scheduler);
    this.lockers =
      (random.chance(0.15) && !hasGrants) || hasResumers
        ? new Lockers(world, this.shipped, random.between(2, 3))
        : undefined;
    this.resumers = hasResumers ? new Resumers(world, this.shipped) : undefined;
  }

  async play(): Promise<void> {
    const { world, lockers, resumers } = this;
    const { random, scheduler, proposals } = world;
    const workloads = Array.from({ length: random.between(2, 4) }, () => new Workload(world, random.pick([60, 150])));
    if (random.chance(0.3) && !this.hasGrants) new Visitors(world);
    const granter = this.hasGrants ? new Granter(world) : undefined;
    // The first grants need every member to be up.
    if (granter) for (const machine of world.members) if (!machine.replica) machine.start();
    const operator = new Operator(world);
    const faults = new Faults(world, operator, random.pick([150, 300, 600]));
    await this.runUntil(() => false, random.between(4000, 9000));

    faults.stop();
    operator.lists.finish();
    granter?.stop();
    if (granter) await this.require("the grants are removed", () => granter.hasLeft);
    const { list } = operator.lists;
    await this.require("the edited list takes effect", () =>
      world.machines.every(
        ({ id, replica }) => !list?.members.has(id) || replica?.roster?.committed.shape === list.shape,
      ),
    );
    if (random.chance(0.6)) await this.outlastMinority(faults, operator);
    for (const workload of workloads) workload.calmSinceMs = scheduler.nowMs;
    const before = world.clients.map((client) => client.acknowledgedWrites);
    const resumedBefore = resumers?.successes ?? 0;
    const lockedBefore = lockers?.acquisitions ?? 0;
    await this.require("every client gets a write through", () =>
      world.clients.every((client, index) => client.acknowledgedWrites > (before[index] ?? 0)),
    );
    for (const workload of workloads) workload.stop();
    await this.require("a shipped client writes again", () => !resumers || resumers.successes > resumedBefore);
    resumers?.stop();
    // The writers stop first: with a small counter they cause endless elections, and older dialects share no deadlines.
    await this.require("the lock is taken again", () => !lockers || lockers.acquisitions > lockedBefore);
    lockers?.stop();
    await this.require("every session ends", () => proposals.last.step.sessions.size === 0);
    await this.converge();
    await this.requireRest();
    if (random.chance(0.3)) {
      for (const machine of world.machines) machine.losePower("nothing");
      await this.converge();
    }
    if (!world.setup.reconfig && !world.setup.editsLists && !lockers && random.chance(0.4)) restoreRepeatedly(world);
    if (random.chance(0.5)) playIncident(world);
  }

  /** A quorum heals, and the rest stay broken for as long as it takes that quorum to get writes through. */
  private async outlastMinority(faults: Faults, operator: Operator): Promise<void> {
    const { world } = this;
    // A member whose data is set aside needs a quorum of the others.
    await this.require("every repair ends", () =>
      world.members.every(({ replica }) => replica && !replica.database.repairing && !replica.database.isEmpty),
    );
    if (world.setup.reconfig && operator.reconfigure()) world.scheduler.runFor(world.random.scaled(0.5, 30));
    const isStillQuorum = breakMinority(world, world.random.fork());
    if (!isStillQuorum) return;
    // Until the faults have been noticed, progress proves nothing.
    await this.runUntil(() => false, 10 * world.setup.tickMs);
    const acknowledged = (): number => world.clients.reduce((sum, client) => sum + client.acknowledgedWrites, 0);
    const before = acknowledged();
    await this.require(
      "a whole quorum takes writes while the rest stay broken",
      () => acknowledged() > before + 5 || !isStillQuorum(),
    );
    faults.stop();
  }

  private async converge(): Promise<void> {
    const { world } = this;
    const knowsMembership = (version = 0n): boolean => version >= (world.replicas.membership?.version ?? 0n);
    await this.require("every member serves all that is committed", () => {
      const { members } = world;
      return (
        world.areLevel(members) && members.every(({ replica }) => knowsMembership(replica?.roster?.committed.version))
      );
    });
    for (const { name, replica } of world.members) if (replica) world.replicas.compare(name, replica.tree);
  }

  /** The last txns may still wait for a slow disk, or be followed by the reaper's. */
  private async requireRest(): Promise<void> {
    for (const machine of this.world.members) {
      for (let waitedMs = 0; ; waitedMs += 500) {
        const leak = machine.replica && findLeak(machine.replica);
        if (!leak) break;
        check(waitedMs < PROGRESS_LIMIT_MS, "bounded memory", () => `${machine.name} is at rest, but ${leak}`);
        await this.runUntil(() => false, 500);
      }
    }
  }

  private async require(what: string, condition: () => boolean): Promise<void> {
    const holds = await this.runUntil(condition, PROGRESS_LIMIT_MS);
    check(holds, "progress", () => `it is not so that ${what}: ${this.world.describeServers()}`);
  }

  /** The condition is looked at every few simulated milliseconds. */
  private async runUntil(condition: () => boolean, limitMs: number): Promise<boolean> {
    const { shipped } = this;
    const { scheduler } = this.world;
    for (const endMs = scheduler.nowMs + limitMs; !condition(); ) {
      if (scheduler.nowMs >= endMs) return false;
      const nextLookMs = scheduler.nowMs + 20;
      do if (shipped.hasWorkToSettle) await shipped.settle();
      while (scheduler.step(nextLookMs));
    }
    return true;
  }
}
