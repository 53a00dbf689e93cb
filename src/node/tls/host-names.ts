import type { X509Certificate } from "node:crypto";
import { lookup, lookupService } from "node:dns/promises";
import { isIP } from "node:net";

export interface RemoteHost {
  readonly ip: string;
  /** What we dialled, if we did. */
  readonly dialled: string | undefined;
}

/** ZooKeeper's rule (ZKTrustManager): the certificate names the address, or else the host's name. */
export async function namesHost(
  certificate: X509Certificate,
  { ip, dialled }: RemoteHost,
  allowReverseLookup: boolean,
): Promise<boolean> {
  if (names(certificate, ip)) return true;
  if (dialled !== undefined && isIP(dialled) === 0) return names(certificate, dialled);
  if (!allowReverseLookup) return false;
  try {
    const { hostname } = await lookupService(ip, 0);
    // Whoever owns an address chooses its reverse name, so the name must lead back to it.
    return (
      names(certificate, hostname) && (await lookup(hostname, { all: true })).some(({ address }) => address === ip)
    );
  } catch {
    return false;
  }
}

/** The common name counts only in a certificate without alternative names. */
function names(certificate: X509Certificate, host: string): boolean {
  if (certificate.subjectAltName === undefined) return certificate.checkHost(host, { subject: "always" }) !== undefined;
  return (isIP(host) ? certificate.checkIP(host) : certificate.checkHost(host, { subject: "never" })) !== undefined;
}
