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
  /** Undefined if it does not say, and no member has its address. */
  readonly id: number | undefined;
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
  /** As the best of the named servers has it. */
  readonly membership: Membership | undefined;
}

interface Listing {
  readonly members: readonly MemberAddress[];
  readonly membership?: Membership;
}

export class MemberFinder {
  private config: (Listing & { readonly readAt: number }) | undefined;

  /** With `mayHaveLeft`, a named server that is no member is left out. */
  constructor(
    readonly addresses: readonly Address[],
    readonly options: ConnectOptions,
    private readonly mayHaveLeft = false,
  ) {}

  /** One that asks these servers too. */
  with(others: readonly Address[]): MemberFinder {
    const byText = new Map([...others, ...this.addresses].map((address) => [addressText(address), address]));
    return new MemberFinder([...byText.values()], this.options, true);
  }

  async find(): Promise<Members> {
    const ask = async (address: Address, id?: number): Promise<Found> => {
      const status = await surveyOne(address, this.options.tls);
      return { id: status.standing?.id ?? id, address, status };
    };
    const answers = await Promise.all(this.addresses.map((address) => ask(address)));
    const listing = await this.listingOf(answers);
    const { members, membership }: Listing = typeof listing === "string" ? { members: [] } : listing;
    const places = await Promise.all(members.map(({ host, port = 0 }) => placesOf({ host, port })));
    const idAt = async (address: Address): Promise<number | undefined> => {
      const own = await placesOf(address);
      return members.find((_, index) => places[index]?.some((place) => own.includes(place)))?.id;
    };
    const known = await Promise.all(
      answers.map(async (each) => ({ ...each, id: each.id ?? (await idAt(each.address)) })),
    );
    // A second leader is never hidden, since its list may be the true one.
    const hasLeft = ({ id = -1, status }: Found) =>
      this.mayHaveLeft && membership && !membership.members.has(id) && !leads(status);
    const named = known.filter((each) => !hasLeft(each));
    const others = members.filter(({ id }) => named.every((each) => each.id !== id));
    const discovered = others.flatMap(({ id, host, port }) => (port === undefined ? [] : ask({ host, port }, id)));
    const all = [...named, ...(await Promise.all(discovered))];
    const lagged = withLag(all.map(({ status }) => status));
    // A named server that did not say who it is may be any of those without a port.
    const unlocated = others.filter(({ port }) => port === undefined);
    return {
      found: all.map((each, index) => ({ ...each, status: lagged[index] ?? each.status })),
      unlocated: unlocated.length > named.filter(({ id }) => id === undefined).length ? unlocated : [],
      whyUnlisted: typeof listing === "string" ? listing : undefined,
      membership,
    };
  }

  /**
   * Text says why there is no list. The best word is the leader's. ZooKeeper, and a Zabra server that requires a login,
   * tell their members only to a session.
   */
  private async listingOf(named: readonly Found[]): Promise<Listing | string> {
    const rank = ({ status }: Found): number => (leads(status) ? 0 : status.role === "looking" ? 2 : 1);
    const ranked = named.filter(({ status }) => status.role !== "down").sort((a, b) => rank(a) - rank(b));
    const told = ranked.find(({ status }) => status.standing?.members.length)?.status.standing;
    if (told) return { ...told, membership: told.membership ? Membership.parse(told.membership) : undefined };
    const [best] = ranked;
    if (!best || best.status.role === "standalone") return { members: [] };
    if (this.config && performance.now() - this.config.readAt < CONFIG_LIFETIME_MS) return this.config;
    const { address, status } = best;
    const start = `${status.server} names its members only to a session`;
    if (status.role === "looking") return `${start}, and has no quorum to open one`;
    try {
      const zk = await connect(addressText(address), { ...this.options, connectTimeoutMs: CONNECT_TIMEOUT_MS });
      const { data } = await zk.getConfig().finally(() => zk.close());
      const membership = Membership.parse(`${data}`);
      const members = [...membership.members.values()];
      // A line names the port at which we asked, unless the members have a plain port beside their secure one.
      const namesOtherPorts = this.options.tls && members.every(({ client }) => client?.port !== address.port);
      const reachable = namesOtherPorts ? members.map((member) => ({ ...member, client: undefined })) : members;
      this.config = { members: memberAddresses(reachable, address.port), membership, readAt: performance.now() };
      return this.config;
    } catch (error) {
      return `${start}, which failed (${messageOf(error)}). It may need --profile, --auth or --client-configuration`;
    }
  }
}

/** So that a member is not listed twice, by its name and by its IP address. */
async function placesOf({ host, port }: Address): Promise<string[]> {
  const resolved = await lookup(host, { all: true }).catch(() => []);
  return [host, ...resolved.map(({ address }) => address)].map((name) => `${name} ${port}`);
}
