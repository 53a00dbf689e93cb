/** Certificates and PEM stores for tests, made with Node alone. */

import { generateKeyPairSync, type KeyObject, randomBytes, sign, X509Certificate } from "node:crypto";
import { renameSync, writeFileSync } from "node:fs";

export interface CertificateOptions {
  /** Signs itself if there is none. */
  issuer?: Certificate;
  authority?: boolean;
  /** Host names and IPv4 addresses. The default is this machine's loopback; empty leaves the extension out. */
  names?: string[];
  expired?: boolean;
  /** Its extended key usage is serverAuth alone. */
  serverOnly?: boolean;
  /** Of an authority: pathlen:0. */
  signsOnlyLeaves?: boolean;
}

export interface Certificate {
  /** In PEM, followed by its issuers but for the root. */
  cert: string;
  key: string;
  privateKey: KeyObject;
  subject: Buffer;
  isRoot: boolean;
}

const DAY_MS = 86_400_000;
const ATTRIBUTES = { CN: "550403", O: "55040a", OU: "55040b", emailAddress: "2a864886f70d010901" };

/** `subject` is a common name, or attributes in the order of encoding, which is the reverse of RFC 2253's. */
export function makeCertificate(
  subject: string | Partial<Record<keyof typeof ATTRIBUTES, string>>,
  {
    issuer,
    authority = false,
    names = ["localhost", "127.0.0.1"],
    expired = false,
    serverOnly,
    signsOnlyLeaves,
  }: CertificateOptions = {},
): Certificate {
  const { publicKey, privateKey } = generateKeyPairSync("ec", { namedCurve: "P-256" });
  const attributes = Object.entries(typeof subject === "string" ? { CN: subject } : subject);
  const name = sequence(
    ...attributes.map(([type, value]) => {
      const id = oid(ATTRIBUTES[type as keyof typeof ATTRIBUTES]);
      return der(0x31, sequence(id, der(type === "emailAddress" ? 0x16 : 0x0c, Buffer.from(value))));
    }),
  );
  const ecdsaWithSha256 = sequence(oid("2a8648ce3d040302"));
  const pathLength = signsOnlyLeaves ? [der(2, Buffer.of(0))] : [];
  const extensions = [extension("551d13", authority ? sequence(der(1, Buffer.of(0xff)), ...pathLength) : sequence())];
  if (!authority && names.length > 0) extensions.push(extension("551d11", sequence(...names.map(alternativeName))));
  if (serverOnly) extensions.push(extension("551d25", sequence(oid("2b06010505070301"))));
  const signed = sequence(
    der(0xa0, der(2, Buffer.of(2))),
    der(2, Buffer.of(1), randomBytes(8)),
    ecdsaWithSha256,
    issuer?.subject ?? name,
    sequence(time(-2 * DAY_MS), time(expired ? -DAY_MS : 365 * DAY_MS)),
    name,
    publicKey.export({ type: "spki", format: "der" }),
    der(0xa3, sequence(...extensions)),
  );
  const signature = der(3, Buffer.of(0), sign("sha256", signed, issuer?.privateKey ?? privateKey));
  const own = new X509Certificate(sequence(signed, ecdsaWithSha256, signature)).toString();
  return {
    cert: issuer && !issuer.isRoot ? own + issuer.cert : own,
    key: privateKey.export({ type: "pkcs8", format: "pem" }).toString(),
    privateKey,
    subject: name,
    isRoot: !issuer,
  };
}

export function makeAuthority(name: string, issuer?: Certificate) {
  return makeCertificate(name, { authority: true, issuer });
}

/** Writes `stem`-key.pem and `stem`-trust.pem, each at one stroke, and returns their zoo.cfg keys. */
export function writeStores(stem: string, prefix: string, own: Certificate, trusted: Certificate[]) {
  const files = { keyStore: `${stem}-key.pem`, trustStore: `${stem}-trust.pem` };
  replace(files.keyStore, own.key + own.cert);
  replace(files.trustStore, trusted.map(({ cert }) => cert).join(""));
  return { [`${prefix}.keyStore.location`]: files.keyStore, [`${prefix}.trustStore.location`]: files.trustStore };
}

function replace(file: string, text: string) {
  writeFileSync(`${file}.tmp`, text);
  renameSync(`${file}.tmp`, file);
}

function der(tag: number, ...parts: Buffer[]) {
  const { length } = Buffer.concat(parts);
  const size = length < 0x80 ? [length] : length < 0x100 ? [0x81, length] : [0x82, length >> 8, length & 0xff];
  return Buffer.concat([Buffer.of(tag, ...size), ...parts]);
}

function sequence(...parts: Buffer[]) {
  return der(0x30, ...parts);
}

function oid(hex: string) {
  return der(6, Buffer.from(hex, "hex"));
}

function extension(type: string, value: Buffer) {
  return sequence(oid(type), der(4, value));
}

function alternativeName(name: string) {
  return /^[\d.]+$/.test(name) ? der(0x87, Buffer.from(name.split(".").map(Number))) : der(0x82, Buffer.from(name));
}

function time(fromNowMs: number) {
  return der(0x17, Buffer.from(new Date(Date.now() + fromNowMs).toISOString().replace(/^\d\d|[-:T]|\.\d+/g, "")));
}
