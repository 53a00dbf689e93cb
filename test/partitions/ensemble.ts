import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { askWord } from "../../src/node/ask-word.ts";
import { type Launch, Member } from "../../src/testing/member.ts";
import { waitFor } from "../support/wait.ts";
import type { Host, Network } from "./network.ts";

const PORTS = { client: 2181, quorum: 2888, election: 3888, admin: 8080 };

/** How the members' addresses are written in zoo.cfg. */
export interface Addressing {
  readonly family: "ipv4" | "ipv6";
  /** What a member has in its own `server.N` line, where that is not the address that the others dial. */
  readonly ownAddress?: string;
  readonly settings?: readonly string[];
}

export const ADDRESSINGS: Readonly<Record<string, Addressing>> = {
  ipv4: { family: "ipv4" },
  ipv6: { family: "ipv6" },
  wildcard: { family: "ipv4", ownAddress: "0.0.0.0" },
  "ipv6-wildcard": { family: "ipv6", ownAddress: "[::]" },
  // As behind NAT, no interface has this address, so only the setting lets the member listen.
  quorumListenOnAllIPs: { family: "ipv4", ownAddress: "192.0.2.1", settings: ["quorumListenOnAllIPs=true"] },
};

export class HostedMember extends Member {
  readonly ip: string;
  /** As in zoo.cfg and connect strings. */
  readonly hostText: string;

  constructor(
    readonly host: Host,
    directory: string,
    { family }: Addressing,
  ) {
    super({ id: host.number, observer: false, directory, ports: PORTS });
    this.ip = host[family];
    this.hostText = family === "ipv6" ? `[${this.ip}]` : this.ip;
  }

  get connectString(): string {
    return `${this.hostText}:${PORTS.client}`;
  }

  override word(word: string, timeoutMs?: number): Promise<string> {
    return askWord({ host: this.ip, port: PORTS.client }, word, timeoutMs);
  }

  protected override launch(): Launch {
    const { command, args, env } = super.launch();
    return { ...this.host.wrap(command, args), env };
  }
}

/** One voter on each host. Writes their files, and starts nothing. */
export function prepareMembers(network: Network, directory: string, addressing: Addressing): HostedMember[] {
  const members = network.hosts.map((host) => new HostedMember(host, directory, addressing));
  for (const member of members) {
    const servers = members.map((other) => {
      const address = (other === member && addressing.ownAddress) || other.hostText;
      return `server.${other.id}=${address}:${PORTS.quorum}:${PORTS.election}`;
    });
    const settings = ["tickTime=500", "initLimit=10", "syncLimit=4", "snapCount=1000", "admin.enableServer=false"];
    const own = [`dataDir=${member.dataDir}`, `clientPort=${PORTS.client}`];
    mkdirSync(member.dataDir, { recursive: true });
    writeFileSync(join(member.dataDir, "myid"), `${member.id}\n`);
    writeFileSync(member.configFile, [...settings, ...own, ...(addressing.settings ?? []), ...servers, ""].join("\n"));
  }
  return members;
}

/** Waits until one leads and all the others follow. */
export function leaderOf(members: readonly HostedMember[]): Promise<HostedMember> {
  return waitFor(
    async () => {
      const ended = members.find(({ running }) => !running);
      if (ended) throw ended.failure("has ended");
      const modes = await Promise.all(members.map((member) => member.mode()));
      const others = modes.filter((mode) => mode !== "follower");
      if (others.join() !== "leader") throw new Error(`The members are: ${modes.join(", ")}`);
      return members[modes.indexOf("leader")];
    },
    "every member to serve",
    60_000,
  );
}
