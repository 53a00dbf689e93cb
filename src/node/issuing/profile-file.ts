import type { X509Certificate } from "node:crypto";
import { realpathSync } from "node:fs";
import { basename } from "node:path";
import { FatalError, orFatal } from "../../base/assert.ts";
import { readTextFile, replaceTextFile } from "../../core/config/files.ts";
import { propertyLine } from "../../core/config/properties.ts";
import { nodeDisk } from "../ports/disk.ts";
import { chainOf, readKeyStore } from "../ports/stores.ts";
import type { Authority } from "./authority.ts";

export interface ProfileContent {
  readonly servers: string;
  /** From `Authority.issue`, or `Authority.trustPem` for a client that has a password. */
  readonly pem: string;
  readonly sasl?: { readonly user: string; readonly password: string };
  /** In an operator's profile: the authority's file, from the profile's folder. */
  readonly authority?: string;
}

/**
 * A profile is one file, so that it is copied and replaced in one step. It is its own key store and trust store:
 * readers of PEM skip the properties, and readers of properties take the PEM lines for keys that mean nothing.
 */
export function writeProfile(file: string, { servers, pem, sasl, authority }: ProfileContent): void {
  const name = basename(file);
  const stores = pem.includes("PRIVATE KEY") ? ["keyStore", "trustStore"] : ["trustStore"];
  const lines = propertyLines({
    "zabra.servers": servers,
    "zabra.thisFile": name,
    "zabra.authority": authority,
    "zabra.sasl.user": sasl?.user,
    "zabra.sasl.password": sasl?.password,
    "zookeeper.client.secure": true,
    "zookeeper.clientCnxnSocket": "org.apache.zookeeper.ClientCnxnSocketNetty",
    ...Object.fromEntries(
      stores.flatMap((store) => [
        [`zookeeper.ssl.${store}.location`, name],
        [`zookeeper.ssl.${store}.type`, "PEM"],
      ]),
    ),
  });
  replaceTextFile(nodeDisk, file, `# A Zabra profile. Keep it secret.\n${lines}\n${pem}`);
}

/**
 * Replaces the PEM of a profile or of a member's key store. The file must hold the key of its certificate, or anyone
 * could hand in a copy of an operator's certificate to be renewed.
 */
export function renewFile(file: string, authority: Authority, days: number): void {
  const text = readTextFile(nodeDisk, file);
  const rest = text.replace(/^[ \t]*-----BEGIN .*?-----END [^-]*-----\s*/gms, "");
  let pem = authority.trustPem;
  if (text.includes("PRIVATE KEY-----")) {
    const { key, certificates } = readKeyStore(file, "to be renewed");
    pem = orFatal(file, () => authority.renew(chainOf(key, certificates)[0] as X509Certificate, days)).pem;
  } else if (rest === text || !text.includes("zabra.servers")) {
    throw new FatalError(`${file} is neither a profile nor a key store that Zabra wrote`);
  }
  rewriteFile(file, rest + pem);
}

/** Follows a symbolic link, or the file behind it would keep keys that no longer work. */
export function rewriteFile(file: string, text: string): void {
  replaceTextFile(nodeDisk, realpathSync(file), text);
}

/** Undefined leaves a key out. */
export function propertyLines(values: Readonly<Record<string, string | number | boolean | undefined>>): string {
  return Object.entries(values)
    .map(([key, value]) => (value === undefined ? "" : `${propertyLine(key, String(value))}\n`))
    .join("");
}
