import { assert } from "../../../src/base/assert.ts";
import type { Timer } from "../../../src/base/ports.ts";
import { repeat } from "../../../src/base/turn.ts";
import { Learner } from "../../../src/core/zab/learner/learner.ts";
import { CreateMode, Op } from "../../../src/protocol/codes.ts";
import type { Request } from "../../../src/protocol/requests.ts";
import { OPEN_ACL } from "../checks/access.ts";
import type { PacketName } from "../checks/peer-link.ts";
import type { Call } from "../checks/replies.ts";
import type { SimClient } from "../client.ts";
import type { Machine } from "../machine.ts";
import { memberLine, QUORUM_PORT, type Setup } from "../setup.ts";
import { check } from "../timeline.ts";
import type { SentPacket, World } from "../world.ts";

const PATIENCE_MS = 30_000;

/** One ordering of events, played by hand. The simulator's checkers judge it, as they do a seed. */
export interface Scenario {
  /** ZOOKEEPER-n for a bug of ZooKeeper's. */
  readonly name: string;
  readonly what: string;
  readonly setup?: Partial<Setup>;
  play(stage: Stage): void;
}

/** The verbs of a scenario. Servers go by their ids, and nothing starts or mends itself until `finish`. */
export class Stage {
  /** The scenario's crash has happened, so there is a later disk call to try. */
  hasCrashed = false;
  /** Set by a scenario that has taken the history back, which the checkers of `finish` cannot follow. */
  isOver = false;

  constructor(
    readonly world: World,
    /** Counts the plays of a scenario that tries each disk call in turn. */
    private readonly take: number,
  ) {}

  server(id: number): Machine {
    const machine = this.world.machines[id - 1];
    assert(machine, `there is no server ${id}`);
    return machine;
  }

  until(what: string, condition: () => unknown): void {
    const holds = this.world.scheduler.runUntil(() => Boolean(condition()), PATIENCE_MS);
    check(holds, "progress", () => `it is not so that ${what}: ${this.world.describeServers()}`);
  }

  wait(durationMs: number): void {
    this.world.scheduler.runFor(durationMs);
  }

  untilSent(name: PacketName, senderId: number): void {
    let isSent = false;
    const listener = (packet: SentPacket): void => {
      isSent ||= packet.name === name && packet.from.id === senderId;
    };
    this.world.packetListeners.add(listener);
    this.until(`s${senderId} sends ${name}`, () => isSent);
    this.world.packetListeners.delete(listener);
  }

  untilPhase(id: number, phase: Learner["step"]): void {
    this.until(`s${id} is ${phase}`, () => this.phaseOf(id) === phase);
  }

  phaseOf(id: number): Learner["step"] | undefined {
    const role = this.server(id).replica?.peer?.role;
    return role instanceof Learner ? role.step : undefined;
  }

  start(...ids: number[]): void {
    for (const id of ids) if (!this.server(id).replica) this.server(id).start();
  }

  /** Starts those that are down, and waits until all of these serve all that is committed. */
  serve(...ids: number[]): void {
    this.start(...ids);
    this.until(`${ids} serve`, () => this.world.areLevel(ids.map((id) => this.server(id))));
  }

  /** It has been a member, and misses all that follows. One that never was would count as wiped. */
  leaveBehind(id: number): void {
    const ids = this.world.members.map((member) => member.id);
    this.serve(...ids);
    this.kill(id);
  }

  /** Each gets a zoo.cfg that lists these voters. */
  restartWith(voters: readonly number[], ...ids: number[]): void {
    for (const id of ids) {
      this.kill(id);
      this.server(id).install(voters.map((voter) => memberLine(voter, "participant")));
      this.start(id);
    }
  }

  untilVoters(ids: readonly number[]): void {
    const knows = (id: number): boolean => `${this.server(id).replica?.roster?.committed.voters}` === `${ids}`;
    this.until(`the voters are ${ids}`, () => ids.every((id) => knows(id) && this.server(id).isInQuorum));
  }

  /** Holds up what goes one way. */
  block(from: number, to: number): void {
    this.world.network.block(this.server(from).host, this.server(to).host);
  }

  /** Breaks a learner's link to its leader. */
  resetLink(id: number): void {
    [...this.server(id).host.streams].find(({ remote }) => remote.port === QUORUM_PORT)?.reset();
  }

  partition(side: readonly number[], otherSide: readonly number[]): void {
    for (const { host } of side.map((id) => this.server(id))) {
      for (const other of otherSide.map((id) => this.server(id).host)) {
        this.world.network.block(host, other);
        this.world.network.block(other, host);
      }
    }
  }

  /** Keeps a scenario honest: it must have come the way that it is about. */
  expect(what: string, holds: unknown): void {
    check(holds, "the scenario's course", () => `it is not so that ${what}: ${this.world.describeServers()}`);
  }

  expectLeader(id: number): void {
    this.expect(`s${id} leads`, this.world.leader?.id === id);
  }

  /** Only once any deposed leader has had the time to notice. */
  expectOneLeader(): void {
    const leaders = this.world.machines.filter(({ mode }) => mode === "leader");
    check(leaders.length === 1, "one ensemble", () => this.world.describeServers());
  }

  expectPath(path: string): void {
    this.expect(`the run reached ${path}`, this.world.timeline.counts.paths[path]);
  }

  kill(...ids: number[]): void {
    for (const id of ids) this.server(id).kill();
  }

  /** All that was not synced is lost. */
  losePower(...ids: number[]): void {
    for (const id of ids) this.server(id).losePower("nothing");
  }

  /** Background syncs take longer than any scenario waits for them. */
  slowDisk(...ids: number[]): void {
    for (const id of ids) this.server(id).disk.syncMs = () => 5000;
  }

  /** Streams carry a few bytes at a time, so that a fault can fall between two packets. */
  trickle(): void {
    this.world.network.windowBytes = 32;
  }

  /** Cuts it off from the other servers, but not from clients. */
  isolate(id: number): void {
    const { network, machines } = this.world;
    for (const { host } of machines) {
      network.block(host, this.server(id).host);
      network.block(this.server(id).host, host);
    }
  }

  /** The server loses power at a disk call from now on: the first in this play, the second in the next, and so on. */
  crashAtEachDiskCall(id: number, finished: () => unknown): void {
    const machine = this.server(id);
    machine.losesPowerAtCrash = true;
    machine.disk.crashAfter(this.take);
    this.until(`s${id} crashes or gets through`, () => !machine.replica || finished());
    this.hasCrashed = !machine.replica;
    machine.disk.crashAt = undefined;
    this.losePower(id);
  }

  client(id: number, timeoutMs?: number): SimClient {
    const client = this.world.addClient(timeoutMs);
    client.connect(`s${id}`);
    this.until(`s${id} gives ${client.name} a session`, () => client.state === "open" && client.pending.length === 0);
    return client;
  }

  call(client: SimClient, request: Request): Call {
    const call = client.send(request);
    this.until(`${client.name} gets an answer`, () => call.answer);
    return call;
  }

  /** Acknowledged writes through this server, in a session that is closed again. */
  write(id: number, count = 3): void {
    const client = this.client(id);
    for (let left = count; left > 0; left--) client.send(create());
    this.call(client, { op: Op.closeSession });
  }

  /** Writes go on, many at a time, for as long as the connection lasts. */
  keepWriting(id: number): Timer {
    const client = this.client(id);
    return repeat(client.host.clock, 0.3, () => {
      if (client.state === "open" && client.pending.length < 20) client.send(create());
    });
  }

  /** Leaves the leader cut off, with txns on its disk that no one else has. */
  writeAlone(leaderId: number, count = 1): void {
    const client = this.client(leaderId);
    const { database } = this.server(leaderId).replica ?? {};
    assert(database, "the leader is down");
    // The others must be equal, or the ids would not decide which of them leads next.
    this.until("all that are up have the same on disk", () =>
      this.world.machines.every(({ replica }) => !replica || replica.database.durableZxid === database.loggedZxid),
    );
    this.wait(20);
    const lastZxid = database.loggedZxid + BigInt(count);
    this.isolate(leaderId);
    for (let left = count; left > 0; left--) client.send(create());
    this.until("the leader has logged them", () => database.durableZxid >= lastZxid);
  }

  /** Mends everything. Then all must agree, take writes, and agree again after a power loss. */
  finish(): void {
    if (this.isOver) return;
    const { network, members, replicas } = this.world;
    const ids = members.map(({ id }) => id);
    network.heal();
    network.windowBytes = 65_536;
    for (const { disk } of members) Object.assign(disk, { full: false, syncMs: () => 1 });
    // Syncs that began on a slow disk run their course.
    this.wait(5000);
    for (let round = 0; round < 2; round++) {
      this.serve(...ids);
      this.write(ids[0] ?? 1);
      this.serve(...ids);
      for (const { name, replica } of members) if (replica) replicas.compare(name, replica.tree);
      this.losePower(...ids);
    }
  }
}

export function create(flags: number = CreateMode.persistentSequential): Request {
  return { op: Op.create, path: "/a", data: Buffer.from("value"), acl: OPEN_ACL, flags };
}
