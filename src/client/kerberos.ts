/** Kerberos for a client. The ticket is fetched as part of dialling, so no session waits at a server for the KDC. */

import { type Established, type Initiator, KerberosError, type Service } from "../base/kerberos.ts";
import { nodeKerberos } from "../node/ports/kerberos/kerberos.ts";
import { plainUpgrade, type Upgrade } from "../node/ports/network.ts";
import { GssapiClient } from "../protocol/gssapi.ts";
import { errorOf } from "./errors.ts";
import type { SaslExchange } from "./login.ts";
import type { KerberosOptions } from "./types.ts";

/** The dial's own limit is usually the shorter. */
const TICKET_TIMEOUT_MS = 60_000;

/** For one session, which dials one server at a time. */
export class KerberosLogins {
  private readonly initiator: Initiator;
  private latest: { service: Service; ticket: Established | KerberosError } | undefined;
  private hasHadTicket = false;
  /** The hosts that refused the last ticket that they were shown. */
  private readonly refusing = new Set<string>();

  constructor(private readonly options: KerberosOptions) {
    const { principal, keytab, ticketCache } = options;
    try {
      this.initiator = nodeKerberos.initiator({ principal, keytab, ticketCache });
    } catch (error) {
      throw error instanceof KerberosError ? errorOf("AuthFailed", { reason: error.message }) : error;
    }
  }

  /** Fetches a ticket for the server that has been reached, and then goes on with `next`. */
  before(next: Upgrade = plainUpgrade): Upgrade {
    const { service: principal = "zookeeper/_HOST", canonicalizeHost: canonicalize = true } = this.options;
    return (socket, done, dialled) => {
      const service = { principal, host: dialled?.host ?? "", canonicalize };
      const request = this.initiator.request(service, TICKET_TIMEOUT_MS, (ticket) => {
        if (socket.destroyed) return done(new Error("the connection closed before there was a Kerberos ticket"));
        // A login that has worked may work again before the session expires, as after a new `kinit`.
        if (ticket instanceof KerberosError && (ticket.mayPass || this.hasHadTicket)) return done(ticket);
        this.hasHadTicket ||= !(ticket instanceof KerberosError);
        this.latest = { service, ticket };
        next(socket, done, dialled);
      });
      socket.once("close", () => request.cancel());
    };
  }

  readonly start = (): SaslExchange => {
    if (!this.latest) throw new Error("no Kerberos ticket was fetched");
    const { service, ticket } = this.latest;
    if (ticket instanceof KerberosError) throw ticket;
    const client = new GssapiClient(ticket);
    return {
      credential: `the Kerberos ticket of ${ticket.principal}`,
      opening: client.opening,
      step: (challenge) => {
        if (client.isAnswered && !challenge?.length) return void this.refusing.delete(service.host);
        if (!challenge) throw new Error("the server does not take Kerberos, or refused the ticket");
        return client.step(challenge);
      },
      // A ticket that was kept may be for a key that the server no longer has, so a new one gets one try.
      mayRetry: () => {
        if (client.isAnswered || this.options.keytab === undefined || this.refusing.has(service.host)) return false;
        this.refusing.add(service.host);
        this.initiator.refused(service);
        return true;
      },
    };
  };
}
