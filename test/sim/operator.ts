import { FatalError } from "../../src/base/assert.ts";
import { hexDigits } from "../../src/base/zxid.ts";
import type { Config } from "../../src/core/config/config.ts";
import type { Membership } from "../../src/core/config/membership.ts";
import { Op } from "../../src/protocol/codes.ts";
import { SUPER_USER } from "./checks/access.ts";
import { ListEdits } from "./list-edits.ts";
import { CONFIG_FILE, type Machine } from "./machine.ts";
import type { SimRandom } from "./random.ts";
import { memberLine, type Role } from "./setup.ts";
import type { World } from "./world.ts";

/** What a careful operator and a process supervisor do: start servers, change the membership, repair a member. */
export class Operator {
  /** How long a server stays down. */
  downMs: () => number;
  readonly lists: ListEdits;
  private readonly random: SimRandom;
  private repaired: Machine | undefined;

  constructor(private readonly world: World) {
    this.random = world.random.fork();
    this.lists = new ListEdits(world, this.random);
    this.downMs = () => this.random.scaled(5, 2500);
    for (const machine of world.machines) {
      machine.onDown = () => world.scheduler.after(this.downMs(), () => this.start(machine));
      world.scheduler.after(this.random.scaled(1, 300), () => this.start(machine));
    }
  }

  start(machine: Machine): void {
    if (machine.replica) return;
    this.lists.install(machine);
    const config = machine.isInstalled ? this.usableConfig(machine) : undefined;
    const { membership } = this.world.replicas;
    if (config) {
      machine.start(config);
    } else if (
      membership &&
      this.world.setup.reconfig &&
      !machine.disk.full &&
      !machine.disk.failNextSync &&
      !machine.disk.crashAt
    ) {
      this.installAsJoiner(machine, membership);
      machine.start();
    } else {
      machine.onDown();
    }
  }

  /** Adds, removes and re-roles members, the leader more often than the others. False if it cannot ask now. */
  reconfigure(): boolean {
    const { random, world } = this;
    const { membership } = world.replicas;
    const clients = world.clients.filter((client) => client.state === "open");
    if (!membership || clients.length === 0) return false;
    const roles = new Map([...membership.members].map(([id, { role }]) => [id, role as Role]));
    const changed = new Set<number>();
    for (let left = random.pick([1, 1, 2, 3]); left > 0; left--) {
      const { id, replica } = (random.chance(0.3) && world.leader) || random.pick(world.machines);
      const role = random.pick((["participant", "observer", undefined] as const).filter((to) => to !== roles.get(id)));
      // Joiners that have never heard from the ensemble could elect each other.
      if (!roles.has(id) && !replica?.roster?.committed.version) continue;
      if (role) roles.set(id, role);
      else roles.delete(id);
      changed.add(id);
    }
    const voters = [...roles.values()].filter((role) => role === "participant").length;
    if (changed.size === 0 || voters < (world.setup.repairs ? 3 : 1)) return false;
    const linesOf = (ids: Iterable<number>) =>
      [...ids].flatMap((id) => (roles.has(id) ? memberLine(id, roles.get(id) as Role) : [])).join();
    const leaving = [...changed].filter((id) => !roles.has(id)).join();
    const change =
      membership.hasGroups || random.chance(0.3)
        ? { joining: null, leaving: null, members: linesOf(roles.keys()) }
        : { joining: linesOf(changed) || null, leaving: leaving || null, members: null };
    const fromVersion = world.setup.repairs || random.chance(0.5) ? membership.version : -1n;
    world.timeline.note("fault", `reconfig to ${[...roles].map(([id, role]) => `${id} ${role}`).join(", ")}`);
    const client = random.pick(clients);
    if (random.chance(0.95)) client.authenticate(SUPER_USER);
    client.send({ op: Op.reconfig, ...change, fromVersion });
    return true;
  }

  /**
   * One member at a time, only while every other has its data, and not in the middle of a change of members.
   * Otherwise more may be lost than a quorum can spare, and then a correct system must wait for ever.
   */
  mayRepair(machine: Machine): boolean {
    if (this.world.replicas.hasOpenChange || !machine.isInstalled) return false;
    if (
      this.world.members.some((other) => other !== machine && !other.hasServed) ||
      !this.world.machines.some((each) => each.hasServed)
    )
      return false;
    return !this.repaired || this.repaired === machine || this.repaired.isInQuorum;
  }

  repair(machine: Machine): boolean {
    if (!this.mayRepair(machine)) return false;
    this.repaired = machine;
    machine.kill();
    machine.repair();
    return true;
  }

  /** As `repair`, but nobody tells the server. */
  wipe(machine: Machine): boolean {
    const { disk } = machine;
    if (machine.trustsEmptyVolume || !this.mayRepair(machine) || disk.full || disk.failNextSync || disk.crashAt)
      return false;
    const lists = [this.usableConfig(machine)?.membership, this.lists.list];
    if (lists.some((list) => list && this.world.couldFoundAnother(list, machine))) return false;
    this.repaired = machine;
    machine.kill();
    machine.wipe();
    return true;
  }

  /** Undefined if the server has been dropped from its own zoo.cfg, and so refuses to start. */
  private usableConfig(machine: Machine): Config | undefined {
    try {
      return machine.readConfig();
    } catch (error) {
      if (error instanceof FatalError && error.message.includes(`has no server.${machine.id}`)) return undefined;
      throw error;
    }
  }

  /** A member gets the membership as it stands. Any other gets it without a version, with a line for itself. */
  private installAsJoiner(machine: Machine, membership: Membership): void {
    const lines = membership.toString().split("\n").slice(0, -1);
    this.world.timeline.note(machine.name, "gets a new zoo.cfg");
    if (membership.members.has(machine.id)) {
      const file = `${CONFIG_FILE}.dynamic.${hexDigits(membership.version)}`;
      machine.disk.writeFile(file, lines.join("\n"));
      machine.install([`dynamicConfigFile=${file}`]);
    } else {
      const servers = lines.filter((line) => line.startsWith("server."));
      machine.install([...servers, memberLine(machine.id, this.random.pick(["participant", "observer"]))]);
    }
  }
}
