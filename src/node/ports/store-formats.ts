/** Reads PEM, JKS and PKCS12 stores. The content tells which: keytool writes PKCS12 even into a file named .jks. */

import { createPrivateKey, type KeyObject, X509Certificate } from "node:crypto";
import { createRequire } from "node:module";
import { FatalError, orFatal } from "../../base/assert.ts";

export interface StoreContent {
  /** The first, if there are several. */
  readonly key: KeyObject | undefined;
  readonly certificates: readonly X509Certificate[];
  /** Java does not trust a certificate for being in the chain of a key. */
  readonly trusted: readonly X509Certificate[];
}

export type StoreUse = "key" | "trust";

/** The two libraries are large, and a PEM store needs neither. */
const load = createRequire(import.meta.url);

const JKS_MAGIC = Buffer.from("feedfeed", "hex");
const DER_SEQUENCE = 0x30;
const JAVA_TRUST_ATTRIBUTE = "2.16.840.1.113894.746875.1.1";
/** The libraries' own words follow, and may speak only of an offset or a missing field. */
const UNREADABLE = "the password is wrong, or the store is damaged or uses an unknown cipher";

/** Throws a FatalError that leaves it to the caller to name the file. */
export function parseStore(bytes: Buffer, password: string, use: StoreUse): StoreContent {
  if (bytes.subarray(0, JKS_MAGIC.length).equals(JKS_MAGIC))
    return orFatal(UNREADABLE, () => parseJks(bytes, password, use));
  if (bytes.includes("-----BEGIN ")) return parsePem(bytes.toString(), password, use);
  if (bytes[0] === DER_SEQUENCE) return orFatal(UNREADABLE, () => parsePkcs12(bytes, password));
  throw new FatalError("it is not a PEM, JKS or PKCS12 store");
}

function parsePem(text: string, password: string, use: StoreUse): StoreContent {
  const lines = text.split("\n").map((line) => line.trim());
  const [, ...rests] = lines.join("\n").split("-----BEGIN ");
  const blocks = rests.map((rest) => {
    const block = /^-----BEGIN ([A-Z\d ]+)-----.*?-----END \1-----/s.exec(`-----BEGIN ${rest}`);
    if (!block) throw new FatalError("a PEM block has no END line");
    return block;
  });
  const certificates = blocks
    .filter(([, kind]) => kind === "CERTIFICATE")
    .map(([pem]) => orFatal("a certificate is damaged", () => new X509Certificate(pem)));
  const pem = use === "key" ? blocks.find(([, kind]) => kind?.endsWith("PRIVATE KEY"))?.[0] : undefined;
  try {
    const key = pem === undefined ? undefined : createPrivateKey({ key: pem, passphrase: password });
    return { key, certificates, trusted: certificates };
  } catch (cause) {
    throw new FatalError("the password is wrong, or the private key is damaged", { cause });
  }
}

function parseJks(bytes: Buffer, password: string, use: StoreUse): StoreContent {
  const jks: typeof import("jks-js") = load("jks-js");
  const entries = jks.parseJks(bytes, password);
  const own = use === "key" ? entries.find((entry) => "chain" in entry) : undefined;
  return {
    key: own && createPrivateKey(jks.decrypt(own.protectedPrivateKey, password)),
    certificates: own?.chain.map(({ value }) => new X509Certificate(value)) ?? [],
    trusted: entries.filter((entry) => "cert" in entry).map(({ cert }) => new X509Certificate(cert.value)),
  };
}

/** node-forge decodes what is RSA into `key` or `cert`, and leaves the rest in `asn1`. */
interface Bag {
  readonly type: string;
  readonly attributes: Readonly<Record<string, unknown>>;
  readonly key?: unknown;
  readonly cert?: unknown;
  readonly asn1?: unknown;
}

interface Forge {
  readonly asn1: { fromDer(bytes: string): unknown; toDer(value: unknown): { getBytes(): string } };
  readonly pkcs12: { pkcs12FromAsn1(value: unknown, password: string): { safeContents: { safeBags: Bag[] }[] } };
  readonly pki: {
    readonly oids: Record<string, string>;
    certificateToAsn1(certificate: unknown): unknown;
    privateKeyToAsn1(key: unknown): unknown;
    wrapRsaPrivateKey(key: unknown): unknown;
  };
}

/** Node's own reader trusts the key's chain, needs a key, and lacks the cipher of stores that Java 8 wrote. */
function parsePkcs12(bytes: Buffer, password: string): StoreContent {
  const { asn1, pkcs12, pki }: Forge = load("node-forge");
  // It drops attributes that it has no name for.
  pki.oids[JAVA_TRUST_ATTRIBUTE] = "trusted";
  const der = (value: unknown): Buffer => Buffer.from(asn1.toDer(value).getBytes(), "latin1");
  const certificateOf = (bag: Bag) => new X509Certificate(der(bag.asn1 ?? pki.certificateToAsn1(bag.cert)));
  const { safeContents } = pkcs12.pkcs12FromAsn1(asn1.fromDer(bytes.toString("latin1")), password);
  const bags = safeContents.flatMap(({ safeBags }) => safeBags);
  const certificates = bags.filter(({ type }) => type === pki.oids.certBag);
  const keyBag = bags.find(({ type }) => type !== pki.oids.certBag);
  const key = keyBag && der(keyBag.asn1 ?? pki.wrapRsaPrivateKey(pki.privateKeyToAsn1(keyBag.key)));
  return {
    key: key && createPrivateKey({ key, format: "der", type: "pkcs8" }),
    certificates: certificates.map(certificateOf),
    trusted: certificates.filter(({ attributes }) => !key || attributes.trusted).map(certificateOf),
  };
}
