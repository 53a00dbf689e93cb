import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { stringify } from "dot-properties";
import { FatalError } from "../base/assert.ts";
import { LOOPBACK, type PortReservation, reservePorts } from "./free-ports.ts";
import { type Member, type MemberPlan, type Mode, START_TIMEOUT_MS } from "./member.ts";
import { poll } from "./wait.ts";

/** Each is a process of some 60 MB. */
export const MAX_MEMBERS = 32;

/** Keys of zoo.cfg. Undefined leaves a key out. */
export type Settings = Readonly<Record<string, string | number | boolean | undefined>>;

export interface EnsemblePlan<M extends Member> {
  readonly servers: number;
  readonly observers: number;
  /** Without one, a temporary directory is made, and removed at `stop`. */
  readonly directory?: string;
  /** Client ports count up from here. Without it they are free ones. */
  readonly firstClientPort?: number;
  makeMember(plan: MemberPlan): M;
}

/** Server processes on this machine's loopback. Voters have the ids from 1, then come observers. One alone is standalone. */
export class LocalEnsemble<M extends Member> {
  readonly members: M[] = [];
  readonly directory: string;
  private readonly reservations: PortReservation[] = [];

  constructor(private readonly plan: EnsemblePlan<M>) {
    checkSize(plan.servers, plan.observers);
    this.directory = plan.directory ?? mkdtempSync(join(tmpdir(), "zabra-"));
  }

  get connectString(): string {
    return this.members.map((member) => member.address).join(",");
  }

  /** Gives every member its ports and its files. */
  async prepare(settingsOf: (member: M) => Settings): Promise<void> {
    const { servers, observers } = this.plan;
    for (let index = 0; index < servers + observers; index++) await this.addMember(index >= servers);
    for (const member of this.members) this.writeConfig(member, settingsOf(member));
  }

  /** Makes the next member, without a config file. */
  async addMember(observer: boolean): Promise<M> {
    const reservation = await reservePorts();
    this.reservations.push(reservation);
    const { firstClientPort, makeMember } = this.plan;
    const index = this.members.length;
    const client = firstClientPort === undefined ? reservation.ports.client : firstClientPort + index;
    const ports = { ...reservation.ports, client };
    const member = makeMember({ id: index + 1, observer, directory: this.directory, ports });
    this.members.push(member);
    return member;
  }

  writeConfig(member: M, settings: Settings): void {
    const peers = this.members.length === 1 ? [] : this.members;
    const all: Settings = {
      tickTime: 2000,
      initLimit: 10,
      syncLimit: 5,
      dataDir: member.dataDir,
      clientPort: member.ports.client,
      clientPortAddress: LOOPBACK,
      "admin.serverAddress": LOOPBACK,
      "admin.serverPort": member.ports.admin,
      "4lw.commands.whitelist": "*",
      peerType: member.observer ? "observer" : undefined,
      ...Object.fromEntries(peers.map((peer) => [`server.${peer.id}`, peerAddress(peer)])),
      ...settings,
    };
    const pairs = Object.entries(all).flatMap(([key, value]) => (value === undefined ? [] : [[key, String(value)]]));
    mkdirSync(member.dataDir, { recursive: true });
    writeFileSync(join(member.dataDir, "myid"), `${member.id}\n`);
    writeFileSync(member.configFile, `${stringify(pairs, { keySep: "=", lineWidth: null })}\n`);
  }

  member(id: number): M {
    const member = this.members[id - 1];
    if (!member) throw new RangeError(`There is no server ${id}: the ids are 1 to ${this.members.length}`);
    return member;
  }

  /** Starts every member that is down, and returns the leader once all serve. */
  async start(): Promise<M> {
    await Promise.all(this.members.filter((member) => !member.running).map((member) => member.start()));
    return this.waitForLeader();
  }

  /** Waits until one of these members leads or stands alone and the rest serve. By default, all that are awake. */
  waitForLeader(members = this.members.filter((member) => member.running && !member.paused)): Promise<M> {
    let modes: Mode[] = [];
    return poll(
      async () => {
        const dead = members.find((member) => !member.running);
        if (dead) throw dead.failure("has ended");
        modes = await Promise.all(members.map((member) => member.mode()));
        const others = members.filter((_, index) => modes[index] !== "follower" && modes[index] !== "observer");
        return others.length === 1 && (modes.includes("leader") || modes.includes("standalone")) && others[0];
      },
      START_TIMEOUT_MS,
      () => {
        const states = members.map((member, index) => member.failure(`is ${modes[index]}`).message);
        return new FatalError(["No leader came to serve.", ...states].join("\n"));
      },
    );
  }

  async stop(): Promise<void> {
    const temporary = this.plan.directory === undefined;
    await Promise.all(this.members.map((member) => (temporary ? member.kill() : member.stop())));
    for (const reservation of this.reservations.splice(0)) reservation.release();
    if (temporary) rmSync(this.directory, { recursive: true, force: true });
  }
}

/** The value of a member's `server.N` key. */
export function peerAddress(member: Member): string {
  return `${LOOPBACK}:${member.ports.quorum}:${member.ports.election}${member.observer ? ":observer" : ""}`;
}

function checkSize(servers: number, observers: number): void {
  if (!Number.isInteger(servers) || servers < 1) throw new FatalError("servers must be a whole number, 1 or more");
  if (!Number.isInteger(observers) || observers < 0) throw new FatalError("observers must be a whole number");
  if (servers + observers > MAX_MEMBERS) throw new FatalError(`A local ensemble has at most ${MAX_MEMBERS} members`);
  // ZooKeeper's rule, in QuorumPeerConfig.parseDynamicConfig.
  if (servers === 1 && observers > 0) throw new FatalError("Observers need 2 or more voting servers");
}
