/**
 * SASL GSSAPI (RFC 4752), for authentication only. The client opens with its Kerberos ticket. The server then offers
 * "no security layer", and the client takes it, each in a token that is signed with the ticket's key.
 */

import { type Acceptor, type Established, KerberosError } from "../base/kerberos.ts";
import { SaslError } from "./digest-md5.ts";

/** Active Directory puts a user's groups into the ticket, which may then have 48,000 bytes. */
export const MAX_GSSAPI_TOKEN_BYTES = 64 * 1024;

const NO_LAYER = 1;
/** The layer, and three bytes for the size of its buffers. */
const LAYER_FIELD = Buffer.from([NO_LAYER, 0, 0, 0]);

export class GssapiClient {
  /** The server has proved that it holds the service's key. It has yet to give its verdict. */
  isAnswered = false;

  constructor(private readonly ticket: Established) {}

  get opening(): Buffer {
    return this.ticket.token;
  }

  /** Answers the server's one challenge. Throws SaslError. */
  step(challenge: Buffer): Buffer {
    if (this.isAnswered) throw new SaslError("the exchange is already over");
    const { context, principal } = this.ticket;
    const offer = asSasl(() => context.unwrap(challenge));
    if (offer.length !== LAYER_FIELD.length || (offer.readUInt8() & NO_LAYER) === 0) {
      throw new SaslError("the server insists on a SASL security layer");
    }
    this.isAnswered = true;
    return asSasl(() => context.wrap(Buffer.concat([LAYER_FIELD, Buffer.from(principal)])));
  }
}

/** Gives the user that a principal is, or throws SaslError. `actsAs` is what the client asked for, and may be empty. */
export type Authorize = (principal: string, actsAs: string) => string;

export class GssapiServer {
  /** Set once the client has proved who it is, and is authorized. */
  user: string | undefined;
  private next: ((token: Buffer) => Buffer | null) | undefined = (token) => this.accept(token);

  constructor(
    private readonly acceptor: Acceptor,
    private readonly authorize: Authorize,
  ) {}

  /** The last answer is null: Java's client takes even an empty token for a sign of more to come. Throws SaslError. */
  step(token: Buffer): Buffer | null {
    const { next } = this;
    this.next = undefined;
    if (!next) throw new SaslError("the exchange is already over");
    if (token.length > MAX_GSSAPI_TOKEN_BYTES) throw new SaslError(`the token is over ${MAX_GSSAPI_TOKEN_BYTES} bytes`);
    return asSasl(() => next(token));
  }

  private accept(token: Buffer): Buffer {
    if (token.length === 0) throw new SaslError("the mechanism is not GSSAPI: this server takes only Kerberos");
    const client = this.acceptor.accept(token);
    if (client.token.length === 0) return this.offer(client);
    // The client asked us to prove who we are, and acknowledges the proof with an empty token.
    this.next = () => this.offer(client);
    return client.token;
  }

  private offer(client: Established): Buffer {
    const offer = client.context.wrap(LAYER_FIELD);
    this.next = (token) => this.finish(client, token);
    return offer;
  }

  private finish({ context, principal }: Established, token: Buffer): null {
    const choice = context.unwrap(token);
    if (choice.length < LAYER_FIELD.length || choice[0] !== NO_LAYER) {
      throw new SaslError("it asks for a SASL security layer, and none is offered");
    }
    this.user = this.authorize(principal, choice.toString("utf8", LAYER_FIELD.length));
    return null;
  }
}

function asSasl<Result>(action: () => Result): Result {
  try {
    return action();
  } catch (cause) {
    throw cause instanceof KerberosError ? new SaslError(cause.message, { cause }) : cause;
  }
}
