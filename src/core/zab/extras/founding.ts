import type { Address, Ports, Timer } from "../../../base/ports.ts";
import type { Config } from "../../config/config.ts";
import { isLoopback, isWildcard } from "../../config/hosts.ts";
import type { Member } from "../../config/member.ts";
import type { Roster } from "../roster.ts";

/**
 * Decides whether an empty member may help to found an ensemble. It cannot tell a first start from the loss of its
 * volume, so it asks. A quorum must say that they have no history either, and every other listed member must be found
 * absent. One whose port is open and that does not answer may have a history: it may be loading its data, be paused,
 * or run standalone. So that one is waited for, also if it goes away again.
 */
export class Founding {
  isAllowed = false;
  private readonly empty = new Set<number>();
  private readonly present = new Set<number>();
  private readonly probes = new Map<number, Set<Timer>>();

  constructor(
    private readonly config: Config,
    private readonly ports: Ports,
    private readonly roster: Roster,
    private readonly onAllowed: () => void,
  ) {}

  /** Whom it waits for, as a sentence, unless that is simply a quorum. */
  get wait(): string | undefined {
    if (this.isAllowed || this.present.size === 0) return undefined;
    const servers = [...this.present].map((id) => `server ${id}`).join(" and ");
    return (
      `It has no data, and founds no ensemble until it has heard from ${servers}, where a port was open. ` +
      "If that is a standalone server, restart it with the same list of members."
    );
  }

  /** This member has no history. */
  heard(id: number): void {
    if (this.isAllowed || this.empty.has(id)) return;
    this.empty.add(id);
    this.present.delete(id);
    this.tryOthers();
  }

  /** It begins anew with each answer, so that nobody counts as absent for having been so long ago. */
  tryOthers(): void {
    this.stop();
    for (const member of this.roster.members) {
      const { id } = member;
      if (id !== this.roster.selfId && !this.empty.has(id) && !this.present.has(id)) this.probe(member);
    }
    this.decide();
  }

  stop(): void {
    for (const probes of this.probes.values()) for (const probe of probes) probe.cancel();
    this.probes.clear();
  }

  private probe(member: Member): void {
    if (this.probes.has(member.id)) return;
    const probes = new Set<Timer>();
    this.probes.set(member.id, probes);
    for (const address of this.addressesOf(member)) {
      const probe = this.ports.network.probe(address, this.config.connectTimeoutMs, (isOpen) => {
        probes.delete(probe);
        if (probes.size === 0) this.probes.delete(member.id);
        if (isOpen) this.present.add(member.id);
        this.decide();
      });
      probes.add(probe);
    }
  }

  /** A standalone ZooKeeper opens only its client port. Where no line names that, it is taken to be the same as ours. */
  private addressesOf({ host, electionPort, client }: Member): Address[] {
    const { clientAddress, secureClientAddress } = this.config;
    const addresses = [{ host, port: electionPort }];
    const port = client?.port ?? (clientAddress ?? secureClientAddress)?.port;
    const mayBeThisHost = host === this.roster.self.host || isLoopback(host) || isWildcard(host);
    const isOwnPort = port === clientAddress?.port || port === secureClientAddress?.port;
    if (port !== undefined && !(mayBeThisHost && isOwnPort)) addresses.push({ host, port });
    return addresses;
  }

  private decide(): void {
    const { roster } = this;
    if (this.isAllowed || this.probes.size > 0 || this.present.size > 0) return;
    if (!roster.isQuorum([roster.selfId, ...this.empty])) return;
    this.isAllowed = true;
    this.onAllowed();
  }
}
