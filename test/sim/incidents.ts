/**
 * The end of a seed: an operator's bad day, with data directories that are wiped, stale, foreign or wrong. Each incident
 * has a world of its own, with the seed's settings. The checkers follow the rightful ensemble, and not its strangers.
 */

import { hex } from "../../src/base/zxid.ts";
import { ensembleIdText, makeEnsembleId } from "../../src/core/config/ensemble-id.ts";
import { recoverSurvivor } from "../../src/core/server/recover.ts";
import { Op } from "../../src/protocol/codes.ts";
import { Reader, Writer } from "../../src/protocol/jute.ts";
import type { Machine } from "./machine.ts";
import type { SimRandom } from "./random.ts";
import { create, Stage } from "./scenarios/stage.ts";
import { PLAIN_SETUP, type Setup } from "./setup.ts";
import { check } from "./timeline.ts";
import { World } from "./world.ts";

const ID_FILE = "/data/version-2/ensembleId";
const KEPT_OUT = /kept out/;
const SILENT = { debug() {}, info() {}, warn() {}, error() {} };

type Files = ReadonlyMap<string, Buffer>;

export function playIncident(seedWorld: World): void {
  const incident = new Incident(seedWorld);
  const [name, play] = incident.random.pick(Object.entries(INCIDENTS));
  seedWorld.timeline.note("fault", `an incident: ${name}`);
  seedWorld.timeline.count("faults", name);
  try {
    play(incident);
  } finally {
    for (const { timeline } of incident.worlds) seedWorld.timeline.lines.push(...timeline.lines);
  }
}

class Incident {
  readonly random: SimRandom;
  readonly worlds: World[] = [];
  readonly ids: number[];

  constructor(private readonly seedWorld: World) {
    this.random = seedWorld.random.fork();
    this.ids = this.random.shuffled(
      this.random.pick([
        [1, 2, 3],
        [1, 2, 3],
        [1, 2, 3, 4, 5],
      ]),
    );
  }

  /** Its servers are empty and down. */
  stage(overrides: Partial<Setup> = {}): Stage {
    const { settings, tuning } = this.seedWorld.setup;
    const setup = {
      ...PLAIN_SETUP,
      voters: this.ids.length,
      settings: { ...settings, "digest.enabled": true },
      tuning: { windowBytes: tuning.windowBytes },
      ...overrides,
    };
    const world = new World(setup, this.random.fork());
    this.worlds.push(world);
    return new Stage(world, 0);
  }

  /** Writes, in this many epochs or more. */
  work(stage: Stage, ids: readonly number[], epochs: number): void {
    for (let left = epochs; left > 0; left--) {
      this.restart(stage, ids);
      stage.serve(...ids);
      stage.write(this.random.pick(ids), this.random.between(1, 12));
      stage.serve(...ids);
    }
    stage.wait(200);
  }

  /** Stops them all, and starts them in any order, at once or far apart. */
  restart(stage: Stage, ids: readonly number[]): void {
    stage.kill(...ids);
    const gapMs = this.random.pick([1, 1500]);
    for (const id of this.random.shuffled([...ids])) {
      stage.start(id);
      stage.wait(this.random.scaled(0.1, gapMs));
    }
  }

  /** The stranger stays out and whole, also when all restart together. A repair lets it in. */
  keepsOut(stage: Stage, [stranger = 0, ...rest]: readonly number[], files: Files): void {
    const machine = stage.server(stranger);
    putFiles(machine, files);
    machine.isChecked = false;
    machine.excuses.push(KEPT_OUT);
    machine.start();
    const zxid = machine.replica?.database.loggedZxid;
    const expectKeptOut = (): void => {
      stage.until("the stranger is refused", () => {
        const isWhole = machine.replica?.database.loggedZxid === zxid && machine.mode === "looking";
        check(isWhole, "strangers stay out", () => `${machine.name} has joined, with data up to ${hex(zxid ?? 0n)}`);
        return KEPT_OUT.test(machine.replica?.trouble ?? "");
      });
    };
    // With an id it needs no leader's word, so it may come while there is none.
    const hasIds = files.has(ID_FILE);
    if (hasIds && this.random.chance(0.5)) this.restart(stage, this.ids);
    expectKeptOut();
    this.restart(stage, this.ids);
    stage.serve(...rest);
    expectKeptOut();
    machine.kill();
    machine.repair();
    machine.isChecked = true;
    stage.serve(...this.ids);
  }
}

const INCIDENTS: Record<string, (incident: Incident) => void> = {
  "a member returns to an ensemble that was rebuilt empty"(incident) {
    const { random, ids } = incident;
    const [stranger = 0, ...rest] = ids;
    const [old, rebuilt] = [incident.stage(), incident.stage()];
    incident.work(old, ids, random.between(1, 3));
    incident.work(rebuilt, rest, random.between(1, 3));
    const files = filesOf(old.server(stranger));
    const epochOf = ({ world }: Stage): number => world.leader?.replica?.database.currentEpoch ?? 0;
    // An older release kept no id. Its data is told by being ahead.
    if (epochOf(old) > epochOf(rebuilt) && random.chance(0.5)) files.delete(ID_FILE);
    incident.keepsOut(rebuilt, ids, files);
  },

  "a standalone server joins members that have data of their own"(incident) {
    const [alone, grown] = [incident.stage({ isStandalone: true, voters: 1 }), incident.stage()];
    const [, ...rest] = incident.ids;
    incident.work(alone, [1], 1);
    incident.work(grown, rest, 1);
    grown.serve(...rest);
    incident.keepsOut(grown, incident.ids, filesOf(alone.server(1)));
  },

  "the list grows, with restarts in any order"(incident) {
    const { random } = incident;
    const [before, after] = random.pick([
      [1, 3],
      [3, 5],
      [3, 7],
    ] as const);
    const ids = Array.from({ length: after }, (_, index) => index + 1);
    const stage = incident.stage({ voters: before, spares: after - before });
    incident.work(stage, ids.slice(0, before), 1);
    for (const id of random.shuffled([...ids])) {
      stage.restartWith(ids, id);
      stage.wait(random.scaled(0.1, 1500));
    }
    stage.untilVoters(ids);
    incident.work(stage, ids, 1);
  },

  "a standalone server grows into an ensemble, with starts in any order"(incident) {
    const { ids } = incident;
    const alone = incident.stage({ isStandalone: true, voters: 1 });
    incident.work(alone, [1], 1);
    const digest = alone.server(1).replica?.tree.digest;
    // The empty ones may found an ensemble first, whose history then ends. So the checkers are off.
    const stage = incident.stage();
    for (const machine of stage.world.machines) machine.isChecked = false;
    putFiles(stage.server(ids[0] ?? 1), filesOf(alone.server(1)));
    incident.restart(stage, ids);
    const hasItsData = ({ isInQuorum, replica }: Machine): boolean => isInQuorum && replica?.tree.digest === digest;
    stage.until("all have the standalone server's data", () => stage.world.machines.every(hasItsData));
  },

  "a member returns wiped, or on a stale copy of its own or another's data"(incident) {
    const { random, ids } = incident;
    const [member = 0, ...rest] = ids;
    const stage = incident.stage();
    incident.work(stage, ids, random.between(0, 2));
    const files = random.chance(0.3) ? new Map() : filesOf(stage.server(random.pick(ids)));
    incident.work(stage, ids, random.between(1, 2));
    putFiles(stage.server(member), files);
    stage.serve(...rest);
    stage.serve(...ids);
    incident.work(stage, ids, 1);
  },

  "one member's tree goes wrong"(incident) {
    const { random, ids } = incident;
    const stage = incident.stage();
    const { world } = stage;
    incident.work(stage, ids, 1);
    const victim = (random.chance(0.5) && world.leader) || stage.server(random.pick(ids));
    const client = stage.client(random.pick(ids));
    for (const machine of world.machines) machine.excuses.push(/Digest mismatch|does not match the digest/);
    victim.excuses.push(/set its data aside/);
    world.replicas.wrongTrees.add(victim.replica?.tree ?? {});
    const stray = new Writer().long(0n).int(0).long(0n).long(0n).int(Op.setData).string("/").string("wrong").int(7);
    victim.replica?.tree.apply(new Reader(stray.written()));
    if (random.chance(0.5)) client.send(create());
    else
      incident.restart(
        stage,
        ids.filter((id) => id !== victim.id),
      );
    client.abandon();
    const isMended = (): boolean => !world.replicas.wrongTrees.has(victim.replica?.tree ?? {});
    const holds = world.scheduler.runUntil(() => isMended() && world.areLevel(world.machines), 30_000);
    check(holds, "a wrong tree is mended", () => `${victim.name} was wrong: ${world.describeServers()}`);
    incident.work(stage, ids, 1);
  },

  "a quorum is lost, and the survivor recovered"(incident) {
    const { random, ids } = incident;
    const [survivor = 0, returning = 0] = ids;
    const before = incident.stage();
    incident.work(before, ids, random.between(1, 2));
    before.kill(survivor);
    incident.work(before, ids.slice(1), random.between(0, 2));
    // Its history goes back, so the checkers are off.
    const stage = incident.stage();
    for (const machine of stage.world.machines) {
      machine.isChecked = false;
      if (machine.id !== survivor && random.chance(0.5)) continue;
      putFiles(machine, filesOf(before.server(machine.id)));
      if (machine.id !== survivor) machine.repair();
    }
    const { clock, disk } = stage.server(survivor);
    const { epoch } = recoverSurvivor(stage.server(survivor).readConfig(), { clock, disk, random, log: SILENT });
    stage.start(survivor);
    const digest = stage.server(survivor).replica?.tree.digest;
    const hasItsData = (id: number): boolean => {
      const { replica, isInQuorum } = stage.server(id);
      return isInQuorum && replica?.tree.digest === digest && (replica?.database.currentEpoch ?? 0) > epoch;
    };
    incident.restart(stage, ids);
    stage.until("all have the survivor's data", () => ids.every(hasItsData));

    const lost = stage.server(returning);
    const files = filesOf(before.server(returning));
    // Its id may date from an upgrade, at which the others were not members yet.
    if (random.chance(0.5)) files.set(ID_FILE, Buffer.from(ensembleIdText(makeEnsembleId(random, 1, [returning]))));
    putFiles(lost, files);
    lost.excuses.push(KEPT_OUT);
    incident.restart(stage, ids);
    stage.until("the lost member is refused", () => {
      check(!lost.isInQuorum, "strangers stay out", () => `the lost ${lost.name} serves`);
      return KEPT_OUT.test(lost.replica?.trouble ?? "") && ids.every((id) => id === returning || hasItsData(id));
    });
  },
};

function filesOf({ disk }: Machine): Map<string, Buffer> {
  const folders = ["/data/version-2", "/log/version-2"].filter((folder) => disk.exists(folder));
  const paths = folders.flatMap((folder) => disk.list(folder).map((name) => `${folder}/${name}`));
  return new Map(
    paths.filter((path) => !/set-aside|diverged/.test(path)).map((path) => [path, Buffer.from(disk.readFile(path))]),
  );
}

/** Stops the server, and gives it these files in place of its own. */
function putFiles(machine: Machine, files: Files): void {
  machine.kill();
  for (const path of filesOf(machine).keys()) machine.disk.remove(path);
  for (const [path, content] of files) machine.disk.writeFile(path, content);
}
