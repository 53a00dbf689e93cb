import { messageOf } from "../base/assert.ts";
import type { Random } from "../base/ports.ts";
import { Code, Op } from "../protocol/codes.ts";
import { DigestMd5Client } from "../protocol/digest-md5.ts";
import type { Request } from "../protocol/requests.ts";
import { type Call, chore, encodeRequest, type Link } from "./link.ts";

/** The client's side of one SASL exchange. */
export interface SaslExchange {
  /** What is presented, for messages. */
  readonly credential: string;
  readonly opening: Buffer;
  /** The next token, or undefined once the server has proved itself and has taken ours. Throws to give up. */
  step(challenge: Buffer | null): Buffer | undefined;
  /** After a refusal: whether a new connection could fare better. */
  mayRetry?(): boolean;
}

export function passwordExchange(user: string, password: string, random: Random): SaslExchange {
  const client = new DigestMd5Client(user, password, random);
  return {
    credential: "the SASL user name or password",
    opening: Buffer.alloc(0),
    step(challenge) {
      if (!challenge) throw new Error("the server has no SASL users, or refused the user name or password");
      return client.step(challenge);
    },
  };
}

export interface Credentials {
  readonly startSasl: (() => SaslExchange) | undefined;
  /** Auth requests. The server forgets identities with each connection. */
  readonly packets: Request[];
}

/** Presents every credential on a new link. `done` gets the reason for a refusal, and is not called if the link drops. */
export function logIn(link: Link, credentials: Credentials, done: (refusal?: string) => void): void {
  const ask = (request: Request, onReply: Call["onReply"]): void => link.send(chore(encodeRequest(request), onReply));

  const sendPackets = (index: number): void => {
    const packet = credentials.packets[index];
    if (!packet) done();
    else
      ask(packet, (code) =>
        code === Code.Ok ? sendPackets(index + 1) : done("the server refused an entry of `auth`"),
      );
  };

  const sendToken = (exchange: SaslExchange, token: Buffer): void =>
    ask({ op: Op.sasl, token }, (code, body) => {
      const refused = (reason: string): void => (exchange.mayRetry?.() ? link.drop(reason) : done(reason));
      if (code !== Code.Ok) return refused(`the server refused ${exchange.credential}`);
      const challenge = body.buffer();
      let answer: Buffer | undefined;
      try {
        answer = exchange.step(challenge);
      } catch (error) {
        return refused(`SASL failed: ${messageOf(error)}`);
      }
      if (answer) sendToken(exchange, answer);
      else sendPackets(0);
    });

  let exchange: SaslExchange | undefined;
  try {
    exchange = credentials.startSasl?.();
  } catch (error) {
    done(`SASL failed: ${messageOf(error)}`);
    return;
  }
  if (exchange) sendToken(exchange, exchange.opening);
  else sendPackets(0);
}
