/**
 * How the members of a locked ensemble ask each other for `srvr`, `cons` and `busy`. On a client port a member would be
 * a stranger. So it asks on the election port, where it proves what it must to vote: its certificate and the secret.
 */

import type { Socket } from "node:net";
import type { Network, Stream, Timer } from "../base/ports.ts";
import type { Subject } from "../core/admin/subject.ts";
import { ownerOf } from "../core/admin/views/access.ts";
import { answerWord } from "../core/admin/words.ts";
import type { PeerAuth } from "../core/auth/peer-auth.ts";
import type { Member } from "../core/config/member.ts";
import { SocketStream } from "./ports/socket-stream.ts";

/** The name by which a member asks for this in TLS's ALPN. */
export const MEMBER_PROTOCOL = "zabra-member";

/** A word is padded to this length, from which on it can be told from the start of a SASL exchange. */
const REQUEST_BYTES = 8;
const IDLE_MS = 10_000;
const NO_BYTES = Buffer.alloc(0);

export class MemberWords {
  /** `network` dials with the protocol above. */
  constructor(
    private readonly auth: PeerAuth,
    private readonly network: Network,
  ) {}

  answer(subject: Subject, socket: Socket): void {
    socket.setTimeout(IDLE_MS, () => socket.destroy());
    const stream = SocketStream.over(socket);
    let request: Buffer = NO_BYTES;
    const onData = (bytes: Buffer): void => {
      request = Buffer.concat([request, bytes]);
      if (request.length < REQUEST_BYTES) return;
      const call = {
        word: request.toString("latin1", 0, 4),
        rest: request.subarray(4),
        stream,
        end: () => stream.close(),
      };
      const handler = answerWord(
        { ...subject, ...ownerOf(subject.replica) },
        call,
        subject.replica.config.fourLetterWords,
      );
      stream.attach({ onData: ignore, onDrain: ignore, onClose: ignore, ...handler });
    };
    this.auth.asListener(stream, NO_BYTES, (rest) => {
      if (rest instanceof Error) return;
      stream.attach({ onData, onDrain: ignore, onClose: ignore });
      onData(rest);
    });
  }

  ask(
    { host, electionPort: port }: Member,
    word: string,
    timeoutMs: number,
    done: (answer: string | Error) => void,
  ): void {
    let stream: Stream | undefined;
    let step: Timer;
    const finish = (answer: string | Error): void => {
      clearTimeout(timeout);
      step.cancel();
      stream?.destroy();
      done(answer);
    };
    const timeout = setTimeout(() => finish(new Error(`no answer in ${timeoutMs} ms`)), timeoutMs);
    step = this.network.dial({ host, port }, timeoutMs, (link) => {
      if (link instanceof Error) return finish(link);
      stream = link;
      step = this.auth.asDialler(link, host, (rest) => {
        if (rest instanceof Error) return finish(rest);
        const chunks: Buffer[] = [];
        const onClose = (): void => finish(Buffer.concat(chunks).toString());
        link.attach({ onData: (bytes) => chunks.push(Buffer.from(bytes)), onDrain: ignore, onClose });
        link.write(Buffer.from(word.padEnd(REQUEST_BYTES)));
      });
    });
  }
}

function ignore(): void {}
