/**
 * Hosts in Linux network namespaces, joined by a bridge in one more. Every command here names the namespace that it
 * changes, so the machine's own interfaces and firewall are never touched, and no packet has a way out.
 */

import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";

/** Tells a program that it has been started again in the hub, and how the namespaces' names begin. */
const PREFIX_VARIABLE = "ZABRA_TEST_NETWORK";

/** Linux's default table of neighbours has room for this many hosts that all talk to each other. */
export const MAX_HOSTS = 31;

/** Packets that `to` drops as they come from `from`. */
export interface Cut {
  readonly from: Host;
  readonly to: Host;
  /** 100 unless given. */
  readonly percent?: number;
}

export class Host {
  readonly namespace: string;
  /** Both are of the ranges kept for documentation. */
  readonly ipv4: string;
  readonly ipv6: string;

  /** The hub has the number 0. */
  constructor(
    prefix: string,
    readonly number: number,
  ) {
    this.namespace = `${prefix}-${number}`;
    this.ipv4 = `192.0.2.${number + 100}`;
    this.ipv6 = `2001:db8::${number + 100}`;
  }

  /** The command line that runs a program on this host. The program keeps the process id of the command. */
  wrap(command: string, args: readonly string[]) {
    return { command: "ip", args: ["netns", "exec", this.namespace, command, ...args] };
  }

  ip(...commands: string[]): void {
    execFileSync("ip", ["-netns", this.namespace, "-batch", "-"], { input: commands.join("\n") });
  }

  nft(script: string): string {
    const { command, args } = this.wrap("nft", [script]);
    return execFileSync(command, args, { encoding: "utf8" });
  }
}

export class Network {
  /** Where the program that was given this network runs. It is a host like the others. */
  readonly hub: Host;
  readonly hosts: readonly Host[];
  private filtering = new Set<Host>();

  constructor(prefix: string, hostCount: number) {
    this.hub = new Host(prefix, 0);
    this.hosts = Array.from({ length: hostCount }, (_, index) => new Host(prefix, index + 1));
  }

  /** Drops TCP packets silently, until `heal`. */
  cut(cuts: readonly Cut[]): void {
    for (const [to, own] of groupByReceiver(cuts)) {
      const rules = own.flatMap(({ from, percent = 100 }) => {
        const share = percent < 100 ? `numgen random mod 100 < ${percent}` : "";
        const sources = [`ip saddr ${from.ipv4}`, `ip6 saddr ${from.ipv6}`];
        return sources.map((source) => `${source} meta l4proto tcp ${share} counter drop;`);
      });
      to.nft(`table inet cuts { chain input { type filter hook input priority 0; ${rules.join(" ")} }; }`);
      this.filtering.add(to);
    }
  }

  /** Ends every cut, and returns how many packets they dropped. */
  heal(): number {
    let dropped = 0;
    for (const host of this.filtering) {
      for (const [, count] of host.nft("list table inet cuts").matchAll(/packets (\d+)/g)) dropped += Number(count);
      host.nft("delete table inet cuts");
    }
    this.filtering.clear();
    return dropped;
  }
}

/**
 * Makes the network, starts this program again in its hub, and there calls `work`. The namespaces are removed when
 * that ends. All of the program before this call runs twice.
 */
export async function inNetwork(hostCount: number, work: (network: Network) => Promise<void>): Promise<void> {
  const prefix = process.env[PREFIX_VARIABLE];
  if (prefix) return work(new Network(prefix, hostCount));
  if (process.getuid?.() !== 0) throw new Error("Network namespaces need Linux and root, with iproute2 and nftables");
  const ownPrefix = `zabra-${process.pid}`;
  const network = new Network(ownPrefix, hostCount);
  const made: string[] = [];
  try {
    for (const { namespace } of [network.hub, ...network.hosts]) {
      execFileSync("ip", ["netns", "add", namespace]);
      made.push(namespace);
    }
    wire(network);
    const { command, args } = network.hub.wrap(process.execPath, [...process.execArgv, ...process.argv.slice(1)]);
    const child = spawn(command, args, { stdio: "inherit", env: { ...process.env, [PREFIX_VARIABLE]: ownPrefix } });
    for (const signal of ["SIGINT", "SIGTERM"] as const) process.on(signal, () => child.kill(signal));
    process.exitCode = (await once(child, "exit"))[0] ?? 1;
  } finally {
    for (const namespace of made) execFileSync("ip", ["netns", "delete", namespace]);
  }
}

function wire({ hub, hosts }: Network): void {
  const bringUp = (host: Host): void =>
    host.ip(
      `address add ${host.ipv4}/24 dev eth0`,
      `address add ${host.ipv6}/64 dev eth0 nodad`,
      "link set eth0 up",
      "link set lo up",
    );
  hub.ip("link add eth0 type bridge");
  for (const host of hosts) {
    const port = `port${host.number}`;
    hub.ip(`link add ${port} type veth peer name eth0 netns ${host.namespace}`, `link set ${port} master eth0 up`);
    bringUp(host);
  }
  bringUp(hub);
}

function groupByReceiver(cuts: readonly Cut[]): Map<Host, Cut[]> {
  return new Map(cuts.map(({ to }) => [to, cuts.filter((cut) => cut.to === to)]));
}
