import { Membership } from "../../src/core/config/membership.ts";
import type { Machine } from "./machine.ts";
import type { SimRandom } from "./random.ts";
import { memberLine, type Role } from "./setup.ts";
import type { World } from "./world.ts";

/** An operator who edits the list in zoo.cfg and restarts servers with it, in any order and often not to the end. */
export class ListEdits {
  /** The latest list, once there has been an edit. */
  private lines: string[] | undefined;
  /** It is a voter in every list. A list that shares no voter with the ensemble would be that of another. */
  private readonly anchor: number;

  constructor(
    private readonly world: World,
    private readonly random: SimRandom,
  ) {
    this.anchor = random.between(1, world.setup.voters);
  }

  get list(): Membership | undefined {
    return this.lines && Membership.parse(this.lines.join("\n"));
  }

  edit(): boolean {
    const { world, random } = this;
    if (!world.members.every((machine) => machine.hasServed)) return false;
    const roleOf = (id: number): Role | undefined =>
      id === this.anchor
        ? "participant"
        : random.pick(["participant", "participant", "participant", "observer", undefined]);
    const roles = world.machines.map(({ id }) => [id, roleOf(id)] as const);
    const lines = roles.flatMap(([id, role]) => (role ? memberLine(id, role) : []));
    const list = Membership.parse(lines.join("\n"));
    if (list.voters.length < (world.setup.repairs ? 3 : 1) || world.couldFoundAnother(list)) return false;
    world.timeline.note("fault", `the list is edited to ${list.shape}`);
    this.lines = lines;
    for (const machine of world.machines) {
      world.scheduler.after(random.scaled(5, 3000), () => this.lines === lines && this.restart(machine));
    }
    return true;
  }

  /** The rolling restart is seen through. */
  finish(): void {
    const { lines, list } = this;
    for (const machine of this.world.machines) {
      // A quorum that still runs with the old list keeps it, so those that leave are told so.
      if (lines && machine.isInstalled && !list?.members.has(machine.id)) {
        machine.kill();
        machine.install([...lines, memberLine(machine.id, "observer")]);
      }
      this.restart(machine);
    }
    this.edit = () => false;
  }

  /** Gives a server that is down the latest list, if that names it. */
  install(machine: Machine): void {
    const { disk } = machine;
    if (!this.lines || !this.isOutOfDate(machine) || disk.full || disk.failNextSync || disk.crashAt) return;
    machine.install(this.lines);
  }

  private isOutOfDate(machine: Machine): boolean {
    const { list } = this;
    if (!list?.members.has(machine.id)) return false;
    return !machine.isInstalled || machine.readConfig().membership?.shape !== list.shape;
  }

  private restart(machine: Machine): void {
    if (!machine.replica || !this.isOutOfDate(machine)) return;
    if (this.random.chance(0.5)) machine.stop();
    else machine.kill();
  }
}
