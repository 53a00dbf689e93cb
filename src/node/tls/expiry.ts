import type { X509Certificate } from "node:crypto";
import type { TLSSocket } from "node:tls";
import type { Log } from "../../base/ports.ts";
import { type CertificateEnds, EXPIRY_NOTICE_MS } from "../../core/auth/expiry.ts";
import type { TlsContext } from "./context.ts";

interface Client {
  readonly socket: TLSSocket;
  readonly subject: string;
  readonly endMs: number;
  isLogged?: true;
}

/** Knows when the certificates end that a server depends on: its own, and those of its connected clients. */
export class Expiry {
  private readonly clients = new Set<Client>();

  constructor(
    private readonly contexts: readonly TlsContext[],
    private readonly log: Log,
  ) {}

  /** A connection outlives its certificate, so its client would notice nothing until it next connects. */
  watchClient(socket: TLSSocket, subject: string | undefined): void {
    const certificate = socket.getPeerX509Certificate();
    if (!certificate || subject === undefined || socket.destroyed) return;
    const endMs = endOf(certificate);
    // One that is made for so short a time is renewed by a machine.
    const isBrief = endMs - Date.parse(certificate.validFrom) < EXPIRY_NOTICE_MS;
    const client = { socket, subject, endMs: isBrief ? Infinity : endMs };
    this.clients.add(client);
    socket.once("close", () => this.clients.delete(client));
  }

  /** Those whose certificates end with this authority. */
  clientsOf({ publicKey }: X509Certificate): Client[] {
    return [...this.clients].filter(({ socket }) => socket.getPeerX509Certificate()?.verify(publicKey));
  }

  /** Only the log names a client, since every user may see these. */
  readonly ends = (): CertificateEnds => {
    const now = Date.now();
    let client = Infinity;
    for (const each of this.clients) {
      // It may have been renewed since the client connected, and the notice must not stay for ever.
      if (each.endMs < now) continue;
      client = Math.min(client, each.endMs);
      if (each.isLogged || each.endMs - now > EXPIRY_NOTICE_MS) continue;
      each.isLogged = true;
      this.log.warn("A client's certificate expires soon", {
        subject: each.subject,
        at: new Date(each.endMs).toISOString(),
      });
    }
    const stores = this.contexts.map(({ stores }) => stores);
    return {
      member: Math.min(...stores.map(({ certificate }) => endOf(certificate))),
      authority: Math.min(...stores.flatMap(({ authorities }) => authorities.map(endOf))),
      client,
    };
  };
}

function endOf({ validTo }: X509Certificate): number {
  return Date.parse(validTo);
}
