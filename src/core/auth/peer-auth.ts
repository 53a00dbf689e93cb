/** `quorum.auth.*`: DIGEST-MD5 between servers, in ZooKeeper's QuorumAuthPackets (magic, status, token). */

import { assert } from "../../base/assert.ts";
import type { Ports, Stream, Timer } from "../../base/ports.ts";
import { DigestMd5Client, DigestMd5Server, MAX_TOKEN_BYTES, QUORUM_URI, SaslError } from "../../protocol/digest-md5.ts";
import { DecodeError, Reader, Writer } from "../../protocol/jute.ts";
import type { Config } from "../config/config.ts";
import type { Credentials } from "./credentials.ts";
import { PeerRefusals } from "./peer-refusals.ts";

const MAGIC = BigInt.asIntN(64, -0xa0db_cafe_cafe_1234n);
const MAGIC_BYTES = 8;
const HEADER_BYTES = 16;
const Status = { inProgress: 0, success: 1, error: -1 } as const;
const NO_BYTES = Buffer.alloc(0);
const NOTHING_TO_CANCEL: Timer = { cancel: () => undefined };

/** Gets the bytes that were read beyond the exchange, and must attach its own handler; or an Error, once all is closed. */
type Done = (rest: Buffer | Error) => void;

/** One side of an exchange. It throws SaslError to refuse. */
interface Side {
  readonly mayBeSkipped: boolean;
  /** Returns true when the exchange has succeeded. */
  receive(status: number, token: Buffer): boolean;
  /** Tells of a failure. `isSilent`: the other side has sent nothing and is gone. */
  report(cause: string, isSilent: boolean): void;
}

/** Each method returns a way to abandon the exchange, for a caller that closes the stream before `done`. */
export class PeerAuth {
  private readonly config: Config;
  private readonly credentials: Credentials;
  private readonly ports: Ports;
  private readonly refusals: PeerRefusals;

  constructor(config: Config, credentials: Credentials, ports: Ports) {
    this.config = config;
    this.credentials = credentials;
    this.ports = ports;
    this.refusals = new PeerRefusals(ports.log);
  }

  asDialler(stream: Stream, done: Done): Timer {
    if (!this.config.security.quorumSasl.learnerRequired) {
      done(NO_BYTES);
      return NOTHING_TO_CANCEL;
    }
    const { own } = this.credentials;
    assert(own, "quorum SASL is on without a login");
    const client = new DigestMd5Client(own.user, own.password, this.ports.random, QUORUM_URI);
    send(stream, Status.inProgress, NO_BYTES);
    return this.run(stream, NO_BYTES, done, {
      mayBeSkipped: false,
      receive(status, token) {
        if (status === Status.error) throw new SaslError(`it refused the password of user ${own.user}`);
        const response = client.step(token);
        if (status !== (response ? Status.inProgress : Status.success))
          throw new SaslError("its status is out of turn");
        if (response) send(stream, Status.inProgress, response);
        return client.complete;
      },
      report: (cause) => {
        this.report("Could not authenticate to a peer", `${stream.remote.host}:${stream.remote.port}`, cause);
      },
    });
  }

  asListener(stream: Stream, alreadyRead: Buffer, done: Done): Timer {
    const { enabled, serverRequired } = this.config.security.quorumSasl;
    if (!enabled) {
      done(alreadyRead);
      return NOTHING_TO_CANCEL;
    }
    const { peers } = this.credentials;
    assert(peers, "quorum SASL is on without passwords");
    const server = new DigestMd5Server(peers, this.ports.random, QUORUM_URI);
    return this.run(stream, alreadyRead, done, {
      mayBeSkipped: !serverRequired,
      receive(_, token) {
        try {
          const challenge = server.step(token);
          send(stream, server.user === undefined ? Status.inProgress : Status.success, challenge);
          return server.user !== undefined;
        } catch (error) {
          send(stream, Status.error, NO_BYTES);
          throw error;
        }
      },
      report: (cause, isSilent) => {
        if (!isSilent) this.report("A peer failed to authenticate", stream.remote.host, cause);
      },
    });
  }

  private run(stream: Stream, alreadyRead: Buffer, done: Done, side: Side): Timer {
    let unread: Buffer = NO_BYTES;
    let hasBegun = false;
    let isOver = false;
    const cancel = (): void => {
      isOver = true;
      deadline.cancel();
    };
    const fail = (cause: string): void => {
      if (isOver) return;
      cancel();
      // Not destroyed, so that a packet that tells of the refusal still leaves.
      stream.close();
      side.report(cause, !hasBegun && unread.length === 0);
      done(new SaslError(cause));
    };
    const advance = (): boolean => {
      while (unread.length >= MAGIC_BYTES) {
        if (unread.readBigInt64BE() !== MAGIC) {
          if (side.mayBeSkipped && !hasBegun) return true;
          throw new SaslError("it does not use SASL");
        }
        if (unread.length < HEADER_BYTES) break;
        const packet = new Reader(unread);
        packet.skip(MAGIC_BYTES);
        const status = packet.int();
        const length = Math.max(packet.length(), 0);
        if (length > MAX_TOKEN_BYTES) throw new SaslError(`the token is over ${MAX_TOKEN_BYTES} bytes`);
        if (packet.remaining < length) break;
        const token = unread.subarray(packet.skip(length), packet.offset);
        unread = unread.subarray(packet.offset);
        hasBegun = true;
        if (side.receive(status, token)) return true;
      }
      return false;
    };
    const onData = (bytes: Buffer): void => {
      if (isOver) return;
      unread = Buffer.concat([unread, bytes]);
      try {
        if (!advance()) return;
      } catch (error) {
        if (!(error instanceof SaslError || error instanceof DecodeError)) throw error;
        fail(error.message);
        return;
      }
      cancel();
      done(unread);
    };
    const timeoutMs = this.config.initLimit * this.config.tickMs;
    const deadline = this.ports.clock.after(timeoutMs, () => fail(`the exchange took over ${timeoutMs} ms`));
    stream.attach({ onData, onDrain: () => undefined, onClose: () => fail("it hung up during the SASL exchange") });
    onData(alreadyRead);
    return { cancel };
  }

  private report(message: string, peer: string, cause: string): void {
    this.refusals.report(message, peer, cause, this.ports.clock.monotonicMs());
  }
}

function send(stream: Stream, status: number, token: Buffer): void {
  stream.write(new Writer().long(MAGIC).int(status).buffer(token).written());
}
