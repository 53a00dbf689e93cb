/** Finds all of an ensemble's members from any that the user names. */

import { lookup } from "node:dns/promises";
import { FatalError, messageOf } from "../base/assert.ts";
import type { Address } from "../base/ports.ts";
import { type ConnectOptions, connect } from "../client/connect.ts";
import { addressText, parseConnectString } from "../client/connect-string.ts";
import { type MemberAddress, memberAddresses } from "../core/admin/insight/standing.ts";
import { Membership } from "../core/config/membership.ts";
import { leads, type MemberStatus, surveyOne, withLag } from "../node/survey.ts";

const CONNECT_TIMEOUT_MS = 3000;

export interface Found {
  readonly address: Address;
  readonly status: MemberStatus;
}

export interface Members {
  /** Those that were named come first. */
  readonly found: readonly Found[];
  /** Members that could not be asked, for want of a client port. */
  readonly unlocated: readonly MemberAddress[];
}

export function addressesOf(connectString: string): Address[] {
  try {
    return parseConnectString(connectString).addresses;
  } catch (error) {
    throw new FatalError(messageOf(error));
  }
}

export async function findMembers(addresses: readonly Address[], options: ConnectOptions): Promise<Members> {
  const ask = async (address: Address): Promise<Found> => ({ address, status: await surveyOne(address, options.tls) });
  const named = await Promise.all(addresses.map(ask));
  const namedIds = named.flatMap(({ status }) => status.standing?.id ?? []);
  const others = (await membershipOf(named, options)).filter(({ id }) => !namedIds.includes(id));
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
  };
}

/** The best word is the leader's. ZooKeeper tells its members only to a session, so one is opened only if needed. */
async function membershipOf(named: readonly Found[], options: ConnectOptions): Promise<readonly MemberAddress[]> {
  const rank = ({ status }: Found): number => (leads(status) ? 0 : status.role === "looking" ? 2 : 1);
  const ranked = named.filter(({ status }) => status.role !== "down").sort((a, b) => rank(a) - rank(b));
  const told = ranked.map(({ status }) => status.standing?.members).find((members) => members?.length);
  const [best] = ranked;
  if (told || !best || rank(best) !== 1) return told ?? [];
  try {
    const zk = await connect(addressText(best.address), { ...options, connectTimeoutMs: CONNECT_TIMEOUT_MS });
    const { data } = await zk.getConfig().finally(() => zk.close());
    return memberAddresses([...Membership.parse(`${data}`).members.values()], best.address.port);
  } catch (error) {
    console.error(`Cannot find the other members: ${messageOf(error)}`);
    return [];
  }
}

/** So that a member is not listed twice, by its name and by its IP address. */
async function placesOf({ host, port }: Address): Promise<string[]> {
  const resolved = await lookup(host, { all: true }).catch(() => []);
  return [host, ...resolved.map(({ address }) => address)].map((name) => `${name} ${port}`);
}
