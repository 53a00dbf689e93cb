import { generateKeyPairSync, type KeyObject, randomBytes, X509Certificate } from "node:crypto";
import { FatalError } from "../../base/assert.ts";
import type { Profile } from "../../client/profile.ts";
import { chainOf, isExpired, keyPem, readKeyStore } from "../ports/stores.ts";
import { subjectOf } from "../tls/subject.ts";
import {
  allowsAuthorities,
  authorityClaims,
  type Claims,
  claimsOf,
  DAY_MS,
  holderClaims,
  type Subject,
  signCertificate,
} from "./certificates.ts";

export const CERTIFICATE_DAYS = 365;
const AUTHORITY_DAYS = 3650;

export interface Issued {
  /** A new private key, its certificate, and the authority's chain. */
  readonly pem: string;
  /** As an `x509` identity has it. */
  readonly subject: string;
}

/**
 * The key that signs an ensemble's certificates. While it takes over from another, its chain starts with a cross
 * certificate, in which the old authority vouches for it. So whoever still trusts only the old one takes the new
 * certificates, and members and clients can be given theirs in any order.
 */
export class Authority {
  /** Its own, and not the cross certificate. */
  readonly certificate: X509Certificate;
  readonly chain: readonly X509Certificate[];
  /** The old authority, until it is retired. */
  readonly predecessor: X509Certificate | undefined;
  /** False if the old one may not sign a cross certificate. Members must then trust this one before it is used. */
  readonly isVouchedFor: boolean;

  private constructor(
    private readonly key: KeyObject,
    private readonly certificates: readonly X509Certificate[],
  ) {
    this.chain = chainOf(key, certificates);
    this.certificate = certificates.findLast((each) => each.checkPrivateKey(key)) as X509Certificate;
    this.isVouchedFor = this.certificate !== this.chain[0];
    this.predecessor = this.isVouchedFor ? this.chain[1] : certificates.find((each) => !this.hasInChain(each));
  }

  static create(): Authority {
    const key = newKey();
    const claims = authorityClaims({ CN: `Zabra authority ${randomBytes(4).toString("hex")}` });
    return new Authority(key, [signCertificate(claims, key, Date.now() + AUTHORITY_DAYS * DAY_MS, key)]);
  }

  /** From a key store of any kind. */
  static read(file: string, password = ""): Authority {
    const { key, certificates } = readKeyStore(file, "the authority", password);
    const authority = new Authority(key, certificates);
    if (!authority.certificate.ca) throw new FatalError(`${file}: its certificate is not an authority's (CA:TRUE)`);
    return authority;
  }

  /** All that `read` needs, with the key. */
  get pem(): string {
    return keyPem(this.key) + this.certificates.join("");
  }

  /** What a client must trust. */
  get trustPem(): string {
    return this.chain.join("");
  }

  /** With hosts it is a member's certificate, and without them a client's. */
  issue(subject: Subject, hosts: readonly string[] = [], days = CERTIFICATE_DAYS): Issued {
    return this.issueFor(holderClaims(subject, hosts), days);
  }

  /** Its predecessor's certificates count too. */
  hasIssued(certificate: X509Certificate): boolean {
    const issuers = [this.certificate, this.predecessor];
    return !certificate.ca && issuers.some((issuer) => issuer && certificate.verify(issuer.publicKey));
  }

  /** A new key, and a certificate that says the same as the old. It may have expired, but it must be one of ours. */
  renew(old: X509Certificate, days = CERTIFICATE_DAYS): Issued {
    if (!this.hasIssued(old)) throw new FatalError(`This authority did not issue the certificate ${subjectOf(old)}`);
    return this.issueFor(claimsOf(old), days);
  }

  /** `next`, with this authority as its predecessor. */
  succeededBy(next: Authority): Authority {
    const { certificate } = next;
    if (certificate.checkPrivateKey(this.key)) {
      if (certificate.subject === this.certificate.subject) return next;
      throw new FatalError("An authority of another name needs another key");
    }
    if (!allowsAuthorities(this.certificate)) {
      // Profiles trust the whole chain, so a root in common lets old and new ones accept every member.
      if (next.chain.some((each) => this.hasInChain(each)))
        return new Authority(next.key, [...next.chain, ...this.chain]);
      throw new FatalError(
        "The present authority may not vouch for another (pathlen:0). Give --authority one under the same root. " +
          "That root's certificate must be in its file, and in the present profiles",
      );
    }
    const endMs = Date.parse(certificate.validTo);
    const cross = signCertificate(claimsOf(certificate), certificate.publicKey, endMs, this.key, this.certificate);
    return new Authority(next.key, [cross, ...next.chain, ...this.chain]);
  }

  withoutPredecessor(): Authority {
    return new Authority(
      this.key,
      chainOf(this.key, this.certificates.slice(this.certificates.indexOf(this.certificate))),
    );
  }

  private hasInChain({ raw }: X509Certificate): boolean {
    return this.chain.some((each) => each.raw.equals(raw));
  }

  private issueFor(claims: Claims, days: number): Issued {
    const { certificate } = this;
    if (isExpired(certificate)) throw new FatalError(`The authority expired on ${certificate.validTo}`);
    const key = newKey();
    const endMs = Math.min(Date.now() + days * DAY_MS, Date.parse(certificate.validTo));
    const issued = signCertificate(claims, key, endMs, this.key, certificate);
    return { pem: keyPem(key) + issued + this.trustPem, subject: subjectOf(issued) };
  }
}

/** Throws a FatalError unless the profile is an operator's, and has its own authority beside it. */
export function authorityOf({ file, authorityFile, tls }: Profile): Authority {
  if (authorityFile === undefined) throw new FatalError(`${file} names no authority. Use an operator's profile`);
  const authority = Authority.read(authorityFile);
  if (typeof tls === "object" && tls.cert && authority.hasIssued(new X509Certificate(String(tls.cert))))
    return authority;
  throw new FatalError(`${authorityFile} is not the authority of ${file}. One is an old copy, or another ensemble's`);
}

function newKey(): KeyObject {
  return generateKeyPairSync("ec", { namedCurve: "P-256" }).privateKey;
}
