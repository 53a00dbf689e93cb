import type { X509Certificate } from "node:crypto";
import { lookup, lookupService } from "node:dns/promises";
import { isIP } from "node:net";

/** Of the names in one certificate, so that a handshake asks the resolver a bounded number of times. */
const MAX_LOOKUPS = 16;

export interface RemoteHost {
  readonly ip: string;
  /** What we dialled, if we did. */
  readonly dialled: string | undefined;
  /** The hosts of the `server.N` lines, if it dialled one of our ports for members. */
  readonly members?: readonly string[];
}

/**
 * ZooKeeper's rule (ZKTrustManager) is that the certificate names the address, or else the host's name. A member's name
 * is in its `server.N` line, so it needs no lookup, and may come from any address.
 */
export async function namesHost(
  certificate: X509Certificate,
  { ip, dialled, members = [] }: RemoteHost,
  allowLookup: boolean,
): Promise<boolean> {
  if ([ip, ...members].some((host) => names(certificate, host))) return true;
  if (dialled !== undefined && isIP(dialled) === 0) return names(certificate, dialled);
  if (!allowLookup) return false;
  const reverse = await lookupService(ip, 0).catch(() => undefined);
  // A server that waits to be added is in no line yet, and its address may have no reverse name.
  const own = certificate.subjectAltName?.match(/(?<=(?:^|, )DNS:)[\w.-]+(?=,|$)/g) ?? [];
  for (const name of [reverse?.hostname ?? [], own.slice(0, MAX_LOOKUPS)].flat()) {
    if (!names(certificate, name)) continue;
    // Whoever owns an address chooses its reverse name, so the name must lead back to it.
    const addresses = await lookup(name, { all: true }).catch(() => []);
    if (addresses.some(({ address }) => address === ip)) return true;
  }
  return false;
}

/** The common name counts only in a certificate without alternative names. */
export function names(certificate: X509Certificate, host: string): boolean {
  if (certificate.subjectAltName === undefined) return certificate.checkHost(host, { subject: "always" }) !== undefined;
  return (isIP(host) ? certificate.checkIP(host) : certificate.checkHost(host, { subject: "never" })) !== undefined;
}
