import { lookup, lookupService } from "node:dns/promises";

/** As InetAddress.getCanonicalHostName: the address's reverse name, if that leads back to the address. */
export async function lookUpName(host: string): Promise<string> {
  try {
    const { address } = await lookup(host, { verbatim: false });
    const { hostname } = await lookupService(address, 0);
    const addresses = await lookup(hostname, { all: true });
    return addresses.some((each) => each.address === address) ? hostname : host;
  } catch {
    return host;
  }
}
