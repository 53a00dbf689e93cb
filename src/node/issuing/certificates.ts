/** X.509 certificates. The library encodes them, and node:crypto makes the keys and the signatures. */

import { createHash, createPublicKey, type KeyObject, randomBytes, sign, X509Certificate } from "node:crypto";
import { isIP } from "node:net";
import { AsnConvert, OctetString } from "@peculiar/asn1-schema";
import * as x509 from "@peculiar/asn1-x509";
import { FatalError } from "../../base/assert.ts";

export const DAY_MS = 86_400_000;

const ATTRIBUTES = { CN: "2.5.4.3", OU: "2.5.4.11" } as const;

/** By the kind of the signer's key. All hash with SHA-256, and RSA's has ASN.1's NULL for its parameters. */
const SIGNATURES: Readonly<Record<string, Partial<x509.AlgorithmIdentifier>>> = {
  ec: { algorithm: "1.2.840.10045.4.3.2" },
  rsa: { algorithm: "1.2.840.113549.1.1.11", parameters: null },
};

/** It is printed as `CN=name,OU=unit`. */
export interface Subject {
  readonly CN: string;
  readonly OU?: string;
}

/** What a certificate says of its holder, apart from the key. */
export interface Claims {
  readonly subject: x509.Name;
  readonly extensions: readonly x509.Extension[];
}

export function authorityClaims(subject: Subject): Claims {
  return claims(subject, true, x509.KeyUsageFlags.keyCertSign | x509.KeyUsageFlags.cRLSign);
}

/** Without hosts it is a client's, and no TLS library takes it from a server. */
export function holderClaims(subject: Subject, hosts: readonly string[]): Claims {
  const names = hosts.map((host) => (isIP(host) ? { iPAddress: host } : { dNSName: host }));
  const uses = [x509.id_kp_clientAuth, ...(hosts.length > 0 ? [x509.id_kp_serverAuth] : [])];
  // Where there is no alternative name, the common name counts as a host's, and a user could be named after a member.
  const alternatives = names.length > 0 ? names : [{ uniformResourceIdentifier: "urn:zabra:client" }];
  return claims(subject, false, x509.KeyUsageFlags.digitalSignature, [
    extension(x509.id_ce_extKeyUsage, new x509.ExtendedKeyUsage(uses)),
    extension(
      x509.id_ce_subjectAltName,
      new x509.SubjectAlternativeName(alternatives.map((name) => new x509.GeneralName(name))),
    ),
  ]);
}

/** For a new certificate that says the same. What the old issuer said of itself is left out. */
export function claimsOf(certificate: X509Certificate): Claims {
  const { subject, extensions = [] } = contentOf(certificate);
  const kept = [x509.id_ce_basicConstraints, x509.id_ce_keyUsage, x509.id_ce_extKeyUsage, x509.id_ce_subjectAltName];
  // Certificates name their authority by the id of its key.
  if (certificate.ca) kept.push(x509.id_ce_subjectKeyIdentifier, x509.id_ce_nameConstraints);
  return { subject, extensions: extensions.filter(({ extnID }) => kept.includes(extnID)) };
}

/** Whether the authority may vouch for another. */
export function allowsAuthorities(certificate: X509Certificate): boolean {
  return (
    findExtension(contentOf(certificate), x509.id_ce_basicConstraints, x509.BasicConstraints)?.pathLenConstraint !== 0
  );
}

/** Without the signer's certificate, the result is a root. */
export function signCertificate(
  { subject, extensions }: Claims,
  holderKey: KeyObject,
  endMs: number,
  signerKey: KeyObject,
  signer?: X509Certificate,
): X509Certificate {
  const algorithm = SIGNATURES[signerKey.asymmetricKeyType ?? ""];
  if (!algorithm) throw new FatalError("The authority's key must be an RSA or EC key");
  const publicKey = holderKey.type === "public" ? holderKey : createPublicKey(holderKey);
  const keyInfo = publicKey.export({ type: "spki", format: "der" });
  const all = [...extensions];
  if (!all.some(({ extnID }) => extnID === x509.id_ce_subjectKeyIdentifier)) {
    const keyId = createHash("sha256").update(keyInfo).digest().subarray(0, 20);
    all.push(extension(x509.id_ce_subjectKeyIdentifier, new x509.SubjectKeyIdentifier(keyId)));
  }
  const issuer = signer && contentOf(signer);
  const issuerId = issuer && findExtension(issuer, x509.id_ce_subjectKeyIdentifier, x509.SubjectKeyIdentifier);
  if (issuerId) {
    const value = new x509.AuthorityKeyIdentifier({ keyIdentifier: new x509.KeyIdentifier(issuerId.buffer) });
    all.push(extension(x509.id_ce_authorityKeyIdentifier, value));
  }
  const signature = new x509.AlgorithmIdentifier(algorithm);
  const tbsCertificate = new x509.TBSCertificate({
    version: x509.Version.v3,
    // The first byte keeps the number positive.
    serialNumber: Uint8Array.of(1, ...randomBytes(16)).buffer,
    signature,
    issuer: issuer?.subject ?? subject,
    // Another machine's clock may be behind ours.
    validity: new x509.Validity({ notBefore: wholeSeconds(Date.now() - DAY_MS), notAfter: wholeSeconds(endMs) }),
    subject,
    subjectPublicKeyInfo: AsnConvert.parse(keyInfo, x509.SubjectPublicKeyInfo),
    extensions: new x509.Extensions(all),
  });
  const signatureValue = Uint8Array.from(sign("sha256", der(tbsCertificate), signerKey)).buffer;
  return new X509Certificate(
    der(new x509.Certificate({ tbsCertificate, signatureAlgorithm: signature, signatureValue })),
  );
}

function claims(subject: Subject, isAuthority: boolean, usage: number, more: readonly x509.Extension[] = []): Claims {
  const parts = (["OU", "CN"] as const).flatMap((name) => {
    const value = new x509.AttributeValue({ utf8String: subject[name] });
    const attribute = new x509.AttributeTypeAndValue({ type: ATTRIBUTES[name], value });
    return subject[name] === undefined ? [] : [new x509.RelativeDistinguishedName([attribute])];
  });
  const extensions = [
    extension(x509.id_ce_basicConstraints, new x509.BasicConstraints({ cA: isAuthority }), true),
    extension(x509.id_ce_keyUsage, new x509.KeyUsage(usage), true),
    ...more,
  ];
  return { subject: new x509.Name(parts), extensions };
}

function extension(extnID: string, value: unknown, critical = false): x509.Extension {
  return new x509.Extension({ extnID, critical, extnValue: new OctetString(AsnConvert.serialize(value)) });
}

function findExtension<Value>(
  { extensions }: x509.TBSCertificate,
  id: string,
  type: new () => Value,
): Value | undefined {
  const found = extensions?.find(({ extnID }) => extnID === id);
  return found && AsnConvert.parse(found.extnValue, type);
}

function contentOf(certificate: X509Certificate): x509.TBSCertificate {
  return AsnConvert.parse(certificate.raw, x509.Certificate).tbsCertificate;
}

function der(value: unknown): Buffer {
  return Buffer.from(AsnConvert.serialize(value));
}

/** RFC 5280 allows no fractions. */
function wholeSeconds(ms: number): Date {
  return new Date(ms - (ms % 1000));
}
