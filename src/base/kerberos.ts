/** The port to Kerberos. Only `Initiator.request` needs the KDC, so every other call returns at once. */

import type { Timer } from "./ports.ts";

/** The library refused a token, or could not get a ticket. The message holds no secret. */
export class KerberosError extends Error {
  override readonly name = "KerberosError";

  /** `mayPass`: the KDC did not answer or is unavailable, so the same request may succeed later. */
  constructor(
    message: string,
    readonly mayPass = false,
  ) {
    super(message);
  }
}

/** Where a principal's secret is. With neither file, it is in the user's default ticket cache. */
export interface KerberosLogin {
  /** A keytab needs it. A ticket cache names its own. */
  readonly principal?: string;
  /** An empty name means the default keytab, or `ticketCache` if that keytab lacks the principal. */
  readonly keytab?: string;
  /** An empty name means the user's default. */
  readonly ticketCache?: string;
}

/** The service that a ticket is asked for. */
export interface Service {
  /** `name/host`, with or without `@REALM`. The word `_HOST` stands for `host`. */
  readonly principal: string;
  readonly host: string;
  /** Whether to put the host's name from a reverse lookup in place of `host`. */
  readonly canonicalize: boolean;
}

/** The keys that two sides share after the first token. It needs no closing. Both methods throw KerberosError. */
export interface SecurityContext {
  /** Signs, and does not encrypt. */
  wrap(message: Buffer): Buffer;
  unwrap(token: Buffer): Buffer;
}

/** One side's state after the first token. */
export interface Established {
  /** The initiator's, in full. */
  readonly principal: string;
  readonly context: SecurityContext;
  /** For the other side. An acceptor's is empty unless the initiator asked for mutual authentication. */
  readonly token: Buffer;
}

export interface Acceptor {
  /** Reads the keytab anew. Throws KerberosError. */
  accept(token: Buffer): Established;
}

export interface Initiator {
  /** `done` is called once, never before this returns, and not after a cancel. */
  request(service: Service, timeoutMs: number, done: (result: Established | KerberosError) => void): Timer;
  /** The service refused our ticket. Its key may have changed, so the next request asks the KDC for another. */
  refused(service: Service): void;
}

/** `acceptor` and `initiator` throw KerberosError if the library is missing, or the keytab lacks the principal. */
export interface Kerberos {
  /** Tokens that were accepted are noted in the file `replayCache`, if one is given, and refused from then on. */
  acceptor(login: KerberosLogin, replayCache: string | undefined): Acceptor;
  initiator(login: KerberosLogin): Initiator;
  /** Empty if krb5.conf names none. */
  defaultRealm(): string;
  /** The latest answer of a reverse lookup, which runs in the background. Before the first, `host` itself. */
  canonicalName(host: string): string;
}
