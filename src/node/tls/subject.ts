/** A certificate's subject as Java's X500Principal.getName writes it, because stored `x509` ACLs hold that text. */

import type { X509Certificate } from "node:crypto";

interface Element {
  readonly tag: number;
  readonly content: Buffer;
  readonly whole: Buffer;
}

/** RFC 2253 names only these. Any other attribute, even an e-mail address, is written as its number and its bytes. */
const KEYWORDS: Readonly<Record<string, string>> = {
  "2.5.4.3": "CN",
  "2.5.4.6": "C",
  "2.5.4.7": "L",
  "2.5.4.8": "ST",
  "2.5.4.9": "STREET",
  "2.5.4.10": "O",
  "2.5.4.11": "OU",
  "0.9.2342.19200300.100.1.1": "UID",
  "0.9.2342.19200300.100.1.25": "DC",
};

/** By tag: UTF8String, PrintableString, T61String, IA5String, GeneralString and BMPString. */
const ENCODINGS = { 12: "utf-8", 19: "latin1", 20: "latin1", 22: "latin1", 27: "latin1", 30: "utf-16be" };
const DECODERS = new Map(
  Object.entries(ENCODINGS).map(([tag, encoding]) => [Number(tag), new TextDecoder(encoding, { ignoreBOM: true })]),
);

const VERSION_TAG = 0xa0;
/** After the serial number, algorithm, issuer and validity. */
const SUBJECT_INDEX = 4;

/** Throws unless the certificate is in DER, which OpenSSL does not insist on. */
export function subjectOf(certificate: X509Certificate): string {
  const [signed] = childrenOf(split(certificate.raw)[0]);
  const subject = childrenOf(signed).filter(({ tag }) => tag !== VERSION_TAG)[SUBJECT_INDEX];
  const names = childrenOf(subject).map((name) => childrenOf(name).map(formatAttribute).join("+"));
  return names.reverse().join(",");
}

function formatAttribute(attribute: Element): string {
  const [type, value] = childrenOf(attribute);
  if (!type || !value) throw malformed();
  const oid = formatOid(type.content);
  const keyword = KEYWORDS[oid];
  const decoder = DECODERS.get(value.tag);
  if (!keyword || !decoder) return `${keyword ?? oid}=#${value.whole.toString("hex")}`;
  const text = decoder.decode(value.content);
  const escaped = text.replace(/[,=+<>#;"\\]|(?<=^[ \r]*)[ \r]|[ \r](?=[ \r]*$)/g, "\\$&");
  return `${keyword}=${escaped.replaceAll("\0", "\\00")}`;
}

function formatOid(bytes: Buffer): string {
  const arcs: bigint[] = [];
  let arc = 0n;
  for (const byte of bytes) {
    arc = (arc << 7n) | BigInt(byte & 0x7f);
    if (byte & 0x80) continue;
    arcs.push(arc);
    arc = 0n;
  }
  const [firstTwo = 0n, ...rest] = arcs;
  const first = firstTwo < 80n ? firstTwo / 40n : 2n;
  return [first, firstTwo - 40n * first, ...rest].join(".");
}

function childrenOf(element: Element | undefined): Element[] {
  if (!element) throw malformed();
  return split(element.content);
}

function split(bytes: Buffer): Element[] {
  const elements: Element[] = [];
  for (let at = 0; at < bytes.length; ) {
    const first = bytes.readUInt8(at + 1);
    const start = at + 2 + (first < 0x80 ? 0 : first - 0x80);
    const end = start + (first < 0x80 ? first : bytes.readUIntBE(at + 2, first - 0x80));
    if (end > bytes.length) throw malformed();
    elements.push({ tag: bytes.readUInt8(at), content: bytes.subarray(start, end), whole: bytes.subarray(at, end) });
    at = end;
  }
  return elements;
}

function malformed(): Error {
  return new Error("the certificate's subject is malformed");
}
