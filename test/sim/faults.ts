import { Op } from "../../src/protocol/codes.ts";
import type { PacketName } from "./checks/peer-link.ts";
import { diskFaults, mendDisk, rotABit } from "./disk-faults.ts";
import { blockQuorumPort } from "./lasting-faults.ts";
import { linkFaults } from "./link-faults.ts";
import type { Machine } from "./machine.ts";
import type { SimHost } from "./network.ts";
import type { Operator } from "./operator.ts";
import type { SimRandom } from "./random.ts";
import type { SimStream } from "./stream.ts";
import type { SentPacket, World } from "./world.ts";

/** False if it does not apply just now. */
type Fault = (target: Machine) => boolean | undefined;

/** Moments that last too short a time for a fault at a random time to meet them. */
const AMBUSHES: readonly (readonly PacketName[])[] = [
  ["followerInfo", "observerInfo"],
  ["leaderInfo"],
  ["ackEpoch"],
  ["diff", "trunc", "snap"],
  ["trunc", "snap"],
  ["newLeader"],
  ["upToDate"],
  ["handover"],
  ["proposal"],
  ["commit"],
  ["commitAndActivate", "informAndActivate"],
];

/** Injects faults until it is told to stop. Each seed uses its own share of the kinds, so that each has room to bite. */
export class Faults {
  private readonly random: SimRandom;
  private readonly kinds: readonly (readonly [name: string, fault: Fault])[];
  private isStopped = false;

  constructor(
    private readonly world: World,
    private readonly operator: Operator,
    private readonly meanGapMs: number,
  ) {
    const random = world.random.fork();
    this.random = random;
    const kinds = random.shuffled(Object.entries(this.catalogue()));
    kinds.length = random.between(3, kinds.length);
    const reconfig = ["reconfig", () => this.reconfigure()] as [string, Fault];
    const edit = ["edited list", () => operator.lists.edit()] as [string, Fault];
    if (world.setup.reconfig) kinds.push(...Array.from({ length: Math.ceil(kinds.length / 3) }, () => reconfig));
    if (world.setup.editsLists) kinds.push(...Array.from({ length: Math.ceil(kinds.length / 5) }, () => edit));
    if (world.setup.repairs) kinds.push(["empty volume", (target) => operator.wipe(target)]);
    if (world.setup.repairs) kinds.push(["repair", (target) => operator.repair(target)]);
    if (world.setup.repairs) kinds.push(["bit rot", (target) => rotABit(target, operator, random)]);
    for (const { disk } of world.machines) disk.blockingTakesTime = true;
    this.kinds = kinds;
    this.schedule();
  }

  /** Mends all that is broken. */
  stop(): void {
    const { network, machines, timeline } = this.world;
    timeline.note("fault", "the faults stop");
    this.isStopped = true;
    this.world.packetListeners.clear();
    this.world.byteChanges.disarm();
    this.operator.downMs = () => 10;
    network.heal();
    for (const machine of machines) {
      mendDisk(machine);
      machine.clock.resume();
      this.operator.start(machine);
    }
  }

  private catalogue(): Record<string, Fault> {
    const { random, world } = this;
    const everyone = (act: (machine: Machine) => void): undefined => void world.machines.forEach(act);
    return {
      partition: (target) => this.partition(target, true, true),
      "one-way partition": (target) =>
        random.chance(0.5) ? this.partition(target, true, false) : this.partition(target, false, true),
      "cut link": ({ host }) => this.block([host], [random.pick(world.machines).host]),
      "blocked quorum port": (target) => {
        blockQuorumPort(target);
        return this.later(this.durationMs(), () => target.host.blockedPorts.clear());
      },
      "transfer of the lead": ({ replica, clock }) => {
        const target = random.chance(0.5) ? random.pick(world.machines).id : undefined;
        clock.after(0, () => replica?.peer?.requestTransfer(target, () => undefined));
        return replica !== undefined;
      },
      "stalled stream": (target) => this.onStream(target, (stream) => stream.stall(this.durationMs())),
      "broken stream": (target) => this.onStream(target, (stream) => stream.reset()),
      pause: ({ clock }) => {
        clock.pause();
        return this.later(this.durationMs(), () => clock.resume());
      },
      "wall-clock jump": ({ clock }) => {
        clock.wallOffsetMs += random.pick([-1, 1]) * random.scaled(100, 1e9);
        return true;
      },
      kill: (target) => void target.kill(),
      "leader dies with txns of its own": () => this.strandTxns(),
      "graceful stop": (target) => void target.stop(),
      "power loss": (target) => void target.losePower(random.pick(["some", "nothing"])),
      "power loss everywhere": () => everyone((machine) => machine.losePower(random.pick(["some", "nothing"]))),
      ...linkFaults(world),
      ...diskFaults(random, (undo) => this.later(this.durationMs(), undo)),
    };
  }

  private schedule(): void {
    const { random, world } = this;
    this.later(this.meanGapMs * random.scaled(0.05, 4), () => {
      if (random.chance(0.45)) this.ambush(random.pick(AMBUSHES));
      if (random.chance(0.8)) this.inject((random.chance(0.4) && world.leader) || random.pick(world.machines));
      this.schedule();
    });
  }

  private inject(target: Machine): void {
    const { timeline } = this.world;
    const [name, fault] = this.random.pick(this.kinds);
    timeline.note("fault", `${name} at ${target.name}`);
    if (fault(target) !== false) timeline.count("faults", name);
  }

  /** Strikes the sender or the receiver of the next such packet, just after it is sent. */
  private ambush(names: readonly PacketName[]): void {
    const { random, world } = this;
    const listener = ({ name, from, to }: SentPacket): void => {
      if (!names.includes(name)) return;
      world.packetListeners.delete(listener);
      this.later(random.scaled(0.01, 6), () => this.inject(random.pick([from, to])));
    };
    world.packetListeners.add(listener);
  }

  private reconfigure(): boolean {
    const isAsked = this.operator.reconfigure();
    if (isAsked && this.random.chance(0.5))
      this.ambush(this.random.pick([["proposal"], ["ack"], ["commitAndActivate"]]));
    return isAsked;
  }

  /** The leader logs a write that reaches nobody else, so that it must be taken back later. */
  private strandTxns(): boolean {
    const { leader, clients, machines } = this.world;
    const client = clients.find(({ state, server }) => state === "open" && server === leader?.name);
    if (!leader || !client) return false;
    this.block(
      [leader.host],
      machines.map(({ host }) => host),
    );
    client.send({ op: Op.setData, path: "/a", data: Buffer.from("stranded"), version: -1 });
    return this.later(this.random.scaled(5, 50), () => leader.losePower("some"));
  }

  /** The target, and by chance some other servers and clients, on one side. */
  private partition({ host }: Machine, blocksOut: boolean, blocksIn: boolean): boolean {
    const hosts = [...this.world.network.hosts.values()];
    const share = this.random.pick([0, 0.3, 0.5]);
    const inside = hosts.filter(
      (other) => other === host || this.random.chance(other.name.startsWith("s") ? share : 0.5),
    );
    const outside = hosts.filter((other) => !inside.includes(other));
    const durationMs = this.durationMs();
    if (blocksOut) this.block(inside, outside, durationMs);
    if (blocksIn) this.block(outside, inside, durationMs);
    return true;
  }

  private block(senders: readonly SimHost[], receivers: readonly SimHost[], durationMs = this.durationMs()): boolean {
    const { network, timeline } = this.world;
    const names = (hosts: readonly SimHost[]): string => hosts.map((host) => host.name).join();
    timeline.note(
      "fault",
      `nothing goes from ${names(senders)} to ${names(receivers)} for ${Math.round(durationMs)} ms`,
    );
    const pairs = senders.flatMap((from) => receivers.map((to) => [from, to] as const));
    for (const [from, to] of pairs) network.block(from, to);
    return this.later(durationMs, () => {
      for (const [from, to] of pairs) network.unblock(from, to);
    });
  }

  private onStream({ host }: Machine, act: (stream: SimStream) => void): boolean {
    if (host.streams.size === 0) return false;
    const stream = this.random.pick([...host.streams]);
    this.world.timeline.note(
      "fault",
      `the stream is ${stream.local.host}:${stream.local.port} from ${stream.remote.host}:${stream.remote.port}`,
    );
    act(stream);
    return true;
  }

  private durationMs(): number {
    return this.random.scaled(50, 4000);
  }

  private later(delayMs: number, action: () => void): true {
    this.world.scheduler.after(delayMs, () => this.isStopped || action());
    return true;
  }
}
