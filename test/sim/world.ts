import { hex } from "../../src/base/zxid.ts";
import type { Membership } from "../../src/core/config/membership.ts";
import { Confirmations } from "./checks/confirmations.ts";
import { DurabilityChecks } from "./checks/durability.ts";
import { type PacketName, PeerLinkChecks } from "./checks/peer-link.ts";
import { Proposals } from "./checks/proposals.ts";
import { ReplicaChecks } from "./checks/replicas.ts";
import { SessionChecks } from "./checks/sessions.ts";
import { Visits } from "./checks/visits.ts";
import { SimClient } from "./client.ts";
import { Scheduler } from "./clock.ts";
import { ByteChanges, featuresBetween } from "./link-faults.ts";
import { Machine } from "./machine.ts";
import { SimNetwork } from "./network.ts";
import type { SimRandom } from "./random.ts";
import { firstMemberLines, QUORUM_PORT, type Setup } from "./setup.ts";
import type { SimStream } from "./stream.ts";
import { Timeline } from "./timeline.ts";

export interface SentPacket {
  readonly name: PacketName;
  readonly from: Machine;
  readonly to: Machine;
}

/** Servers and clients on one seeded clock and network, with every checker watching. */
export class World {
  readonly scheduler = new Scheduler();
  readonly timeline = new Timeline(this.scheduler);
  readonly confirmations = new Confirmations(this.scheduler);
  readonly durability = new DurabilityChecks(this);
  readonly visits = new Visits(this);
  readonly network: SimNetwork;
  readonly proposals: Proposals;
  readonly replicas: ReplicaChecks;
  readonly sessions: SessionChecks;
  readonly machines: readonly Machine[];
  readonly clients: SimClient[] = [];
  readonly byteChanges: ByteChanges;
  /** These hear of each quorum packet as it is written, inside the sender's turn. */
  readonly packetListeners = new Set<(packet: SentPacket) => void>();

  /** The first members are installed, and none is started. */
  constructor(
    readonly setup: Setup,
    readonly random: SimRandom,
  ) {
    this.network = new SimNetwork(this.scheduler, random.fork());
    this.network.onConnect = (dialer, acceptor) => this.connected(dialer, acceptor);
    this.byteChanges = new ByteChanges(this);
    this.proposals = new Proposals(setup, this.timeline);
    this.replicas = new ReplicaChecks(this.proposals, this.timeline, this.durability);
    const memberCount = setup.voters + setup.observers;
    this.machines = Array.from({ length: memberCount + setup.spares }, (_, index) => new Machine(this, index + 1));
    for (const machine of this.machines.slice(0, memberCount)) {
      machine.install(firstMemberLines(setup));
      if (setup.startZxid > 0n) machine.seedData(setup.startZxid);
    }
    this.sessions = new SessionChecks(this);
  }

  /** By the latest membership. */
  get members(): Machine[] {
    const { membership } = this.replicas;
    const { voters, observers } = this.setup;
    return this.machines.filter(({ id }) => membership?.members.has(id) ?? id <= voters + observers);
  }

  /** Of several that think they lead, that of the latest epoch. */
  get leader(): Machine | undefined {
    const epochOf = ({ replica }: Machine): number => replica?.database.currentEpoch ?? 0;
    return this.machines.filter(({ replica }) => replica?.writeProcessor).sort((a, b) => epochOf(b) - epochOf(a))[0];
  }

  /**
   * Whether servers that have never served are a quorum of this list. While the others cannot be reached, these cannot
   * tell their state from a first start with some members missing. That must work, so no system could do better.
   */
  couldFoundAnother(list: Membership, wiped?: Machine): boolean {
    return list.isQuorum(this.machines.filter((each) => !each.hasServed || each === wiped).map(({ id }) => id));
  }

  addClient(timeoutMs = 20 * this.setup.tickMs): SimClient {
    const client = new SimClient(this, this.clients.length + 1, timeoutMs);
    this.clients.push(client);
    return client;
  }

  /** Whether these servers all serve, and have applied all that is committed. */
  areLevel(machines: readonly Machine[]): boolean {
    const { proposals } = this;
    const isLevel = ({ name, replica }: Machine) =>
      proposals.entryOf(replica?.tree.lastZxid ?? 0n, name) === proposals.last;
    return machines.every((machine) => machine.isInQuorum && isLevel(machine));
  }

  describeServers(): string {
    return this.machines
      .map(({ name, mode, replica }) => `${name} ${mode} ${hex(replica?.tree.lastZxid ?? 0n)}`)
      .join(", ");
  }

  private connected(dialer: SimStream, acceptor: SimStream): void {
    const [from, to] = [dialer, acceptor].map((end) => this.machines.find(({ host }) => host === end.host));
    if (!from || !to) return;
    if (acceptor.local.port === QUORUM_PORT) this.checkQuorumLink(dialer, acceptor, from, to);
    if (!featuresBetween(from, to).frames) return;
    this.byteChanges.watch(dialer, from, to);
    this.byteChanges.watch(acceptor, to, from);
  }

  private checkQuorumLink(dialer: SimStream, acceptor: SimStream, learner: Machine, leader: Machine): void {
    const reports = this.sessions.link(learner, leader);
    const checks = new PeerLinkChecks(
      `${leader.name} with ${learner.name}`,
      featuresBetween(leader, learner),
      (name, isFromLeader) => {
        const [from, to] = isFromLeader ? [leader, learner] : [learner, leader];
        if (name === "ping" && !isFromLeader) reports.pinged();
        for (const listener of this.packetListeners) listener({ name, from, to });
      },
    );
    const { leaderRead, learnerRead } = this.confirmations.link(learner, leader);
    dialer.onRead = learnerRead;
    acceptor.onRead = (bytes) => {
      reports.wasRead(bytes);
      leaderRead();
    };
    acceptor.onWrite = (bytes) =>
      checks.fromLeader(bytes, (part, start, end) =>
        this.byteChanges.sending(part, acceptor, leader, learner, start, end),
      );
    dialer.onWrite = (bytes) => {
      reports.wrote(bytes);
      checks.fromLearner(bytes);
    };
  }
}
