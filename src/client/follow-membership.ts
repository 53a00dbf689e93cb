import type { Address } from "../base/ports.ts";
import type { Client } from "./client.ts";
import { addressText } from "./connect-string.ts";
import { retrying } from "./retrying.ts";

/** `server.N=host:quorumPort:electionPort:role;clientHost:clientPort`, as both kinds of server write it. */
const MEMBER = /^server\.\d+=(\[[^\]]+\]|[^:]+):[^;\n]*(?:;(?:(.+):)?(\d+))?$/gm;
const EVERY_INTERFACE = /^(0\.0\.0\.0|\[?[0:]+\]?)$/;

/**
 * The members' addresses for clients. Where the membership names plain ports, a client that uses TLS gives its own
 * `securePort`.
 */
export function clientAddressesOf(config: string, securePort?: number): Address[] {
  return [...config.matchAll(MEMBER)].flatMap(([, peerHost = "", clientHost, clientPort]) => {
    const host = clientHost === undefined || EVERY_INTERFACE.test(clientHost) ? peerHost : clientHost;
    const port = securePort ?? Number(clientPort);
    return port ? [{ host: host.replace(/^\[|\]$/g, ""), port }] : [];
  });
}

/**
 * Keeps the client's servers at the `seeds` and the present members. The seeds stay, because the members' own
 * addresses may be out of this client's reach. Resolves after the first reading.
 */
export async function followMembership(
  zk: Client,
  seeds: readonly Address[],
  mayListOtherPorts: boolean,
): Promise<void> {
  let listsOtherPorts = mayListOtherPorts;
  const onChange = () => void followMembership(zk, seeds, listsOtherPorts).catch(() => {});
  const { data } = await retrying(() => zk.getConfig({ onChange }));
  const listed = clientAddressesOf(data.toString());
  // A seed's port in the list shows that the list has our kind of port, which stays so when that seed has left.
  listsOtherPorts &&= !listed.some(({ port }) => seeds.some((seed) => seed.port === port));
  const members = listsOtherPorts ? clientAddressesOf(data.toString(), seeds[0]?.port) : listed;
  zk.setServers([...new Set([...seeds, ...members].map(addressText))].join());
}
