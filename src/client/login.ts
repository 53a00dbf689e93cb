import { messageOf } from "../base/assert.ts";
import { Code, Op } from "../protocol/codes.ts";
import type { Reader } from "../protocol/jute.ts";
import type { Request } from "../protocol/requests.ts";
import { encodeRequest, type Link } from "./link.ts";

/** The client's side of one SASL exchange: the next token, or undefined once the server has proved itself. */
export interface SaslExchange {
  step(challenge: Buffer): Buffer | undefined;
}

export interface Credentials {
  readonly startSasl: (() => SaslExchange) | undefined;
  /** Auth requests. The server forgets identities with each connection. */
  readonly packets: Request[];
}

/** Presents every credential on a new link. `done` gets the reason for a refusal, and is not called if the link drops. */
export function logIn(link: Link, credentials: Credentials, done: (refusal?: string) => void): void {
  const ask = (request: Request, what: string, next: (body: Reader) => void): void =>
    link.send({
      bytes: encodeRequest(request),
      retries: 0,
      onReply: (code, body) => (code === Code.Ok ? next(body) : done(`the server refused ${what}`)),
      onFailure() {},
    });

  const sendPackets = (index: number): void => {
    const packet = credentials.packets[index];
    if (packet) ask(packet, "an entry of `auth`", () => sendPackets(index + 1));
    else done();
  };

  const sendToken = (exchange: SaslExchange, token: Buffer): void =>
    ask({ op: Op.sasl, token }, "the SASL user name or password", (body) => {
      const challenge = body.buffer();
      let answer: Buffer | undefined;
      try {
        if (!challenge) throw new Error("the server has no SASL users, or refused the user name or password");
        answer = exchange.step(challenge);
      } catch (error) {
        return done(`SASL failed: ${messageOf(error)}`);
      }
      if (answer) sendToken(exchange, answer);
      else sendPackets(0);
    });

  if (credentials.startSasl) sendToken(credentials.startSasl(), Buffer.alloc(0));
  else sendPackets(0);
}
