import { createRequire } from "node:module";
import type { IPv6 } from "ipaddr.js";
import type { Address } from "../../base/ports.ts";

const load = createRequire(import.meta.url);

/** Loading the library is a twentieth of a start, so only a host with a colon does that. */
function parseIPv6(host: string): IPv6 | undefined {
  const parser: typeof IPv6 | undefined = host.includes(":") ? load("ipaddr.js").IPv6 : undefined;
  return parser?.isValid(host) ? parser.parse(host) : undefined;
}

/** One spelling for each host, so that they can be compared. Undefined if the text is no name or address. */
export function parseHost(text: string): string | undefined {
  const host = text.replace(/^\[(.*)\]$/, "$1");
  const ip = parseIPv6(host);
  if (ip) return (ip.isIPv4MappedAddress() ? ip.toIPv4Address() : ip).toString();
  return /^[\w.-]+$/.test(host) ? host : undefined;
}

/** The first number of an IPv4 address. */
function networkOf(host: string): string | undefined {
  return /^(\d+)(\.(25[0-5]|(2[0-4]|1\d|[1-9]?)\d)){3}$/.exec(host)?.[1];
}

export function isWildcard(host: string): boolean {
  return host === "" || networkOf(host) === "0" || parseIPv6(host)?.range() === "unspecified";
}

export function isLoopback(host: string): boolean {
  return host.toLowerCase() === "localhost" || networkOf(host) === "127" || parseIPv6(host)?.range() === "loopback";
}

/** Java listens on IPv4 and IPv6 alike for either wildcard, which is what the empty host asks of Node. */
export function listeningAddress({ host, port }: Address): Address {
  return { host: isWildcard(host) ? "" : host, port };
}

/** `host:port` as Java prints it: IPv6 in brackets with all eight groups. */
export function javaAddressText({ host, port }: Address): string {
  const ip = parseIPv6(host);
  return ip ? `[${ip.toNormalizedString()}]:${port}` : `${host}:${port}`;
}
