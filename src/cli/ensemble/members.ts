/** Finds all of an ensemble's members from any that the user names. */

import { lookup } from "node:dns/promises";
import { messageOf } from "../../base/assert.ts";
import type { Address } from "../../base/ports.ts";
import { type ConnectOptions, connect } from "../../client/connect.ts";
import { addressText } from "../../client/connect-string.ts";
import { type MemberAddress, memberAddresses } from "../../core/admin/insight/standing.ts";
import { Membership } from "../../core/config/membership.ts";
import { leads, type SurveyedMember, surveyOne, withLag } from "../../node/survey.ts";

const CONNECT_TIMEOUT_MS = 3000;
/** A session costs the ensemble two txns, so `top` does not open one for each report. */
const CONFIG_LIFETIME_MS = 30_000;

export interface Found {
  readonly address: Address;
  readonly status: SurveyedMember;
}

export interface Members {
  /** Those that were named come first. */
  readonly found: readonly Found[];
  /** Members that could not be asked, for want of a client port. */
  readonly unlocated: readonly MemberAddress[];
  /** Why there may be members that are in neither list. */
  readonly whyUnlisted: string | undefined;
}

export class MemberFinder {
  private config: { readonly members: readonly MemberAddress[]; readonly readAt: number } | undefined;

  constructor(
    private readonly addresses: readonly Address[],
    private readonly options: ConnectOptions,
  ) {}

  async find(): Promise<Members> {
    const { addresses } = this;
    const ask = async (address: Address) => ({ address, status: await surveyOne(address, this.options.tls) });
    const named = await Promise.all(addresses.map(ask));
    const namedIds = named.flatMap(({ status }) => status.standing?.id ?? []);
    const listed = await this.membershipOf(named);
    const others = typeof listed === "string" ? [] : listed.filter(({ id }) => !namedIds.includes(id));
    const namedPlaces = (await Promise.all(addresses.map(placesOf))).flat();
    const discovered = await Promise.all(
      others.map(async ({ host, port }) => {
        if (port === undefined || (await placesOf({ host, port })).some((place) => namedPlaces.includes(place)))
          return [];
        return [await ask({ host, port })];
      }),
    );
    const all = [...named, ...discovered.flat()];
    const lagged = withLag(all.map(({ status }) => status));
    // A named server that did not say who it is may be any of those without a port.
    const unlocated = others.filter(({ port }) => port === undefined);
    return {
      found: all.map(({ address, status }, index) => ({ address, status: lagged[index] ?? status })),
      unlocated: unlocated.length > named.length - namedIds.length ? unlocated : [],
      whyUnlisted: typeof listed === "string" ? listed : undefined,
    };
  }

  /**
   * Text says why there is no list. The best word is the leader's. ZooKeeper, and a Zabra server that requires a login,
   * tell their members only to a session.
   */
  private async membershipOf(named: readonly Found[]): Promise<readonly MemberAddress[] | string> {
    const rank = ({ status }: Found): number => (leads(status) ? 0 : status.role === "looking" ? 2 : 1);
    const ranked = named.filter(({ status }) => status.role !== "down").sort((a, b) => rank(a) - rank(b));
    const told = ranked.map(({ status }) => status.standing?.members).find((members) => members?.length);
    const [best] = ranked;
    if (told || !best || best.status.role === "standalone") return told ?? [];
    if (this.config && performance.now() - this.config.readAt < CONFIG_LIFETIME_MS) return this.config.members;
    const { address, status } = best;
    const start = `${status.server} names its members only to a session`;
    if (status.role === "looking") return `${start}, and has no quorum to open one`;
    try {
      const zk = await connect(addressText(address), { ...this.options, connectTimeoutMs: CONNECT_TIMEOUT_MS });
      const { data } = await zk.getConfig().finally(() => zk.close());
      const members = [...Membership.parse(`${data}`).members.values()];
      // A line names the port at which we asked, unless the members have a plain port beside their secure one.
      const namesOtherPorts = this.options.tls && members.every(({ client }) => client?.port !== address.port);
      const reachable = namesOtherPorts ? members.map((member) => ({ ...member, client: undefined })) : members;
      this.config = { members: memberAddresses(reachable, address.port), readAt: performance.now() };
      return this.config.members;
    } catch (error) {
      return `${start}, which failed (${messageOf(error)}). It may need --auth or --client-configuration`;
    }
  }
}

/** So that a member is not listed twice, by its name and by its IP address. */
async function placesOf({ host, port }: Address): Promise<string[]> {
  const resolved = await lookup(host, { all: true }).catch(() => []);
  return [host, ...resolved.map(({ address }) => address)].map((name) => `${name} ${port}`);
}
