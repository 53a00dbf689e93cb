/** `quorum.auth.*`: DIGEST-MD5 or Kerberos between servers, in ZooKeeper's QuorumAuthPackets (magic, status, token). */

import { assert } from "../../base/assert.ts";
import type { Initiator } from "../../base/kerberos.ts";
import type { Ports, Stream, Timer } from "../../base/ports.ts";
import { RareWarnings } from "../../base/rare-warnings.ts";
import { DigestMd5Client, DigestMd5Server, QUORUM_URI, SaslError } from "../../protocol/digest-md5.ts";
import { GssapiClient, GssapiServer, MAX_GSSAPI_TOKEN_BYTES } from "../../protocol/gssapi.ts";
import { DecodeError, Reader, Writer } from "../../protocol/jute.ts";
import type { Config } from "../config/config.ts";
import type { Member } from "../config/member.ts";
import type { Credentials } from "./credentials.ts";
import type { Login } from "./login-sections.ts";
import { checkMember } from "./principals.ts";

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
  /** Sends the first token, for a side that speaks first. It may have to wait for one, so it can be cancelled. */
  open?(fail: (cause: string) => void): Timer;
  /** Returns true when the exchange has succeeded. */
  receive(status: number, token: Buffer): boolean;
  /** Tells of a failure. `isSilent`: the other side has sent nothing and is gone. */
  report(cause: string, isSilent: boolean): void;
}

type Dialler = Pick<Side, "open" | "receive">;

/** Each method returns a way to abandon the exchange, for a caller that closes the stream before `done`. */
export class PeerAuth {
  private readonly refusals: RareWarnings;

  /** `currentMembers` tells of those that were added after the start. */
  constructor(
    private readonly config: Config,
    private readonly credentials: Credentials,
    private readonly ports: Ports,
    private readonly currentMembers = (): Iterable<Member> => [],
  ) {
    this.refusals = new RareWarnings(ports.log, () => ports.clock.monotonicMs());
  }

  /** `host` is as the peer's `server.N` line has it. */
  asDialler(stream: Stream, host: string, done: Done): Timer {
    if (!this.config.security.quorumSasl.learnerRequired) {
      done(NO_BYTES);
      return NOTHING_TO_CANCEL;
    }
    const { own } = this.credentials;
    assert(own, "quorum SASL is on without a login");
    return this.run(stream, NO_BYTES, done, {
      mayBeSkipped: false,
      ...("password" in own ? this.withPassword(stream, own) : this.withTicket(stream, own, host)),
      report: (cause) => {
        this.refusals.warn("Could not authenticate to a peer", {
          peer: `${stream.remote.host}:${stream.remote.port}`,
          cause,
        });
      },
    });
  }

  asListener(stream: Stream, alreadyRead: Buffer, done: Done): Timer {
    const { enabled, serverRequired } = this.config.security.quorumSasl;
    if (!enabled) {
      done(alreadyRead);
      return NOTHING_TO_CANCEL;
    }
    const server = this.newServer();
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
        if (!isSilent) this.refusals.warn("A peer failed to authenticate", { peer: stream.remote.host, cause });
      },
    });
  }

  private withPassword(stream: Stream, { user, password }: Login): Dialler {
    const client = new DigestMd5Client(user, password, this.ports.random, QUORUM_URI);
    return {
      open() {
        send(stream, Status.inProgress, NO_BYTES);
        return NOTHING_TO_CANCEL;
      },
      receive(status, token) {
        if (status === Status.error) throw new SaslError(`it refused the password of user ${user}`);
        const response = client.step(token);
        expectStatus(status, response ? Status.inProgress : Status.success);
        if (response) send(stream, Status.inProgress, response);
        return client.complete;
      },
    };
  }

  private withTicket(stream: Stream, initiator: Initiator, host: string): Dialler {
    const { peerPrincipal: principal, canonicalizeHosts: canonicalize } = this.config.security.kerberos;
    const service = { principal, host, canonicalize };
    let client: GssapiClient | undefined;
    return {
      // Shorter than the caller's patience, so that the log blames the KDC. A late ticket serves the next dial.
      open: (fail) =>
        initiator.request(service, this.config.connectTimeoutMs / 2, (ticket) => {
          if (ticket instanceof Error) return fail(ticket.message);
          client = new GssapiClient(ticket);
          send(stream, Status.inProgress, client.opening);
        }),
      receive(status, token) {
        if (!client) throw new SaslError("it spoke out of turn");
        if (status === Status.error) {
          if (client.isAnswered) throw new SaslError("it does not take our Kerberos principal for a member's");
          initiator.refused(service);
          throw new SaslError(`it refused our Kerberos ticket for ${principal}`);
        }
        expectStatus(status, client.isAnswered ? Status.success : Status.inProgress);
        if (client.isAnswered) return true;
        send(stream, Status.inProgress, client.step(token));
        return false;
      },
    };
  }

  private newServer(): DigestMd5Server | GssapiServer {
    const { peers } = this.credentials;
    assert(peers, "quorum SASL is on without passwords or a keytab");
    if (!("acceptor" in peers)) return new DigestMd5Server(peers, this.ports.random, QUORUM_URI);
    return new GssapiServer(peers.acceptor, (principal, actsAs) => {
      // As in ZooKeeper, a host stays known until a restart, so that a member that was removed can be added again.
      const members = [...(this.config.membership?.members.values() ?? []), ...this.currentMembers()];
      const hosts = members.map(({ host }) => peers.nameOf(host));
      checkMember(principal, actsAs, hosts, peers.names);
      return principal;
    });
  }

  private run(stream: Stream, alreadyRead: Buffer, done: Done, side: Side): Timer {
    let unread: Buffer = NO_BYTES;
    let hasBegun = false;
    let isOver = false;
    const cancel = (): void => {
      isOver = true;
      deadline.cancel();
      opening?.cancel();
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
        if (length > MAX_GSSAPI_TOKEN_BYTES) throw new SaslError(`the token is over ${MAX_GSSAPI_TOKEN_BYTES} bytes`);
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
    const opening = side.open?.(fail);
    stream.attach({ onData, onDrain: () => undefined, onClose: () => fail("it hung up during the SASL exchange") });
    onData(alreadyRead);
    return { cancel };
  }
}

function expectStatus(status: number, expected: number): void {
  if (status !== expected) throw new SaslError("its status is out of turn");
}

function send(stream: Stream, status: number, token: Buffer | null): void {
  stream.write(new Writer().long(MAGIC).int(status).buffer(token).written());
}
