import type { LookupAddress } from "node:dns";
import { lookup } from "node:dns/promises";
import type { LookupFunction } from "node:net";
import type { Random } from "../base/ports.ts";

type Resolve = (host: string) => Promise<LookupAddress[]>;

/**
 * Spreads one client's connections over all the addresses of a name. Left alone, Node takes the first address that
 * accepts, so every client would land on one server, and would return to it even when it has no quorum.
 */
export class Names {
  /** Each name's latest addresses, the one whose turn is next first. */
  private readonly turns = new Map<string, LookupAddress[]>();

  constructor(
    private readonly random: Random,
    private readonly resolve: Resolve = (host) => lookup(host, { all: true }),
  ) {}

  /** A server with an IPv4 and an IPv6 address counts once. */
  readonly serversBehind = (host: string): number => {
    const addresses = this.turns.get(host) ?? [];
    const ipv4 = addresses.filter(({ family }) => family === 4).length;
    return Math.max(1, ipv4, addresses.length - ipv4);
  };

  /** For `net.connect`, which keeps the name for TLS and goes on to the later addresses if the first refuses. */
  readonly lookup: LookupFunction = (host, options, done) => {
    this.resolve(host).then(
      (found) => {
        const addresses = this.takeTurn(host, found);
        const [first] = addresses as [LookupAddress];
        if (options.all) done(null, addresses);
        else done(null, first.address, first.family);
      },
      (error) => done(error, []),
    );
  };

  private takeTurn(host: string, found: readonly LookupAddress[]): LookupAddress[] {
    const among = (list: readonly LookupAddress[], one: LookupAddress) => list.some((it) => it.address === one.address);
    const queue = (this.turns.get(host) ?? []).filter((known) => among(found, known));
    for (const address of found) {
      if (!among(queue, address)) queue.splice(Math.floor(this.random.fraction() * (queue.length + 1)), 0, address);
    }
    // The family that the system prefers goes first, and each family takes turns on its own.
    const isPreferred = ({ family }: LookupAddress) => family === found[0]?.family;
    const families = [queue.filter(isPreferred), queue.filter((address) => !isPreferred(address))];
    this.turns.set(
      host,
      families.flatMap((family) => [...family.slice(1), ...family.slice(0, 1)]),
    );
    return families.flat();
  }
}
