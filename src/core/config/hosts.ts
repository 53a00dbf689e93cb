import ipaddr from "ipaddr.js";
import type { Address } from "../../base/ports.ts";

/** One spelling for each host, so that they can be compared. Undefined if the text is no name or address. */
export function parseHost(text: string): string | undefined {
  const host = text.replace(/^\[(.*)\]$/, "$1");
  if (ipaddr.IPv6.isValid(host)) return ipaddr.process(host).toString();
  return /^[\w.-]+$/.test(host) ? host : undefined;
}

function rangeOf(host: string): string | undefined {
  // ipaddr.js throws and catches an error for each name that it is asked about, which is slow.
  const isIPv4 = /^[\d.]+$/.test(host) && ipaddr.IPv4.isValidFourPartDecimal(host);
  return isIPv4 || ipaddr.IPv6.isValid(host) ? ipaddr.parse(host).range() : undefined;
}

export function isWildcard(host: string): boolean {
  return host === "" || rangeOf(host) === "unspecified";
}

export function isLoopback(host: string): boolean {
  return host.toLowerCase() === "localhost" || rangeOf(host) === "loopback";
}

/** Java listens on IPv4 and IPv6 alike for either wildcard, which is what the empty host asks of Node. */
export function listeningAddress({ host, port }: Address): Address {
  return { host: isWildcard(host) ? "" : host, port };
}

/** `host:port` as Java prints it: IPv6 in brackets with all eight groups. */
export function javaAddressText({ host, port }: Address): string {
  return ipaddr.IPv6.isValid(host) ? `[${ipaddr.IPv6.parse(host).toNormalizedString()}]:${port}` : `${host}:${port}`;
}
