/** TLS on each of a server's ports. An upgrade for a port without TLS is the plain one. */

import type { Socket } from "node:net";
import { messageOf } from "../../base/assert.ts";
import type { Log, Stream } from "../../base/ports.ts";
import { RareWarnings } from "../../base/rare-warnings.ts";
import type { Config } from "../../core/config/config.ts";
import { isWildcard } from "../../core/config/hosts.ts";
import type { Member } from "../../core/config/member.ts";
import { OPERATOR_PROTOCOL } from "../control-socket.ts";
import { DASHBOARD_PROTOCOL } from "../http/exchange.ts";
import { MEMBER_PROTOCOL } from "../member-words.ts";
import { formatAddress, plainUpgrade, type Upgrade } from "../ports/network.ts";
import { SocketStream } from "../ports/socket-stream.ts";
import { usesClientTls, usesQuorumTls } from "../uses-tls.ts";
import { TlsContext } from "./context.ts";
import { Expiry } from "./expiry.ts";
import { acceptSecure, dialSecure, HungUp, ipOf, startsWithTls, streamOf } from "./handshake.ts";

/** On one port. It is the listen backlog, as every client comes back at once after an election. */
const MAX_HANDSHAKES = 16_384;

export interface TlsUpgrades {
  /** For `clientPort`. */
  readonly client: Upgrade;
  readonly secureClient: Upgrade;
  /** For the election and quorum ports. */
  readonly peerAccept: Upgrade;
  readonly peerDial: Upgrade;
  /** Takes the connections to a client port that ask for the operator's channel. */
  onOperator: Take;
  /** Takes those of `zabra dashboard`. */
  onDashboard: Take;
  /** Takes those to a port for members that ask for a four-letter word. */
  onMemberWord: Take;
  /** Dials for such a word. Undefined if members do not speak TLS. */
  readonly wordDial: Upgrade | undefined;
  readonly clientContext: TlsContext | undefined;
  readonly contexts: readonly TlsContext[];
  readonly expiry: Expiry;
  close(): void;
}

/** `subject` is that of the caller's verified certificate. */
type Take = (socket: Socket, ip: string, subject: string | undefined) => void;

interface Listening {
  /** A connection that chooses one of these protocols by ALPN is not the port's usual kind. */
  readonly others: ReadonlyMap<string, Take>;
  readonly context: TlsContext;
  readonly allowsPlain: boolean;
  readonly timeoutMs: number;
  /** Of handshakes from one address, which no other limit counts yet; 0 for none. */
  readonly maxPerAddress: number;
  /** The hosts that a certificate may name in place of its address. */
  memberHosts?(): string[];
  readonly expiry?: Expiry;
  refused(ip: string, cause: string): void;
  overLimit(ip: string): void;
}

/** `currentMembers` tells of those added after the start. Throws a FatalError that names a store that cannot be read. */
export function createTlsUpgrades(config: Config, log: Log, currentMembers: () => readonly Member[]): TlsUpgrades {
  const { clientTls, quorumTls, sslQuorum } = config.security;
  const clients = usesClientTls(config) ? new TlsContext(clientTls, "ssl", log) : undefined;
  const peers = usesQuorumTls(config) ? new TlsContext(quorumTls, "ssl.quorum", log) : undefined;
  const contexts = [clients, peers].filter((context) => context !== undefined);
  const expiry = new Expiry(contexts, log);
  const refusals = new RareWarnings(log, () => performance.now());
  const report = (message: string) => (peer: string, cause: string) => refusals.warn(message, { peer, cause });
  const limits = {
    timeoutMs: config.handshakeTimeoutMs,
    overLimit: (ip: string) => report("Refused a connection")(ip, "too many TLS handshakes are under way"),
  };
  const forClients = {
    ...limits,
    expiry,
    maxPerAddress: config.maxClientConnections,
    others: new Map<string, Take>([
      [OPERATOR_PROTOCOL, (...call) => upgrades.onOperator(...call)],
      [DASHBOARD_PROTOCOL, (...call) => upgrades.onDashboard(...call)],
    ]),
    refused: (client: string, cause: string) => log.warn("A client failed the TLS handshake", { client, cause }),
  };
  const memberHosts = (): string[] => currentMembers().flatMap(({ host }) => (isWildcard(host) ? [] : host));
  const forPeers = {
    ...limits,
    memberHosts,
    maxPerAddress: 0,
    others: new Map<string, Take>([[MEMBER_PROTOCOL, (...call) => upgrades.onMemberWord(...call)]]),
    refused: report("A peer failed the TLS handshake"),
  };
  const upgrades: TlsUpgrades = {
    onOperator: (socket) => socket.destroy(),
    onDashboard: (socket) => socket.destroy(),
    clientContext: clients,
    onMemberWord: (socket) => socket.destroy(),
    wordDial: peers && sslQuorum ? dialling(peers, () => undefined, MEMBER_PROTOCOL) : undefined,
    client:
      clients && clientTls.portUnification
        ? accepting({ ...forClients, context: clients, allowsPlain: true })
        : plainUpgrade,
    secureClient: clients
      ? accepting({ ...forClients, context: clients, allowsPlain: false })
      : (_, done) => done(new Error("client TLS is off")),
    peerAccept: peers
      ? accepting({ ...forPeers, context: peers, allowsPlain: quorumTls.portUnification })
      : plainUpgrade,
    peerDial: peers && sslQuorum ? dialling(peers, report("Could not reach a peer over TLS")) : plainUpgrade,
    contexts,
    expiry,
    close() {
      for (const context of contexts) context.close();
    },
  };
  return upgrades;
}

function accepting(port: Listening): Upgrade {
  const underWay = new Map<string, number>();
  let total = 0;
  const count = (ip: string, change: 1 | -1): void => {
    const now = (underWay.get(ip) ?? 0) + change;
    if (now > 0) underWay.set(ip, now);
    else underWay.delete(ip);
    total += change;
  };
  return (socket, done) => {
    const ip = ipOf(socket);
    if (total >= MAX_HANDSHAKES || (port.maxPerAddress > 0 && (underWay.get(ip) ?? 0) >= port.maxPerAddress)) {
      port.overLimit(ip);
      done(new Error("too many handshakes"));
      return;
    }
    count(ip, 1);
    const timeout = setTimeout(() => socket.destroy(), port.timeoutMs);
    settle(accept(socket, ip, port), (result) => {
      clearTimeout(timeout);
      count(ip, -1);
      if (result instanceof Error && !(result instanceof HungUp)) port.refused(ip, result.message);
      if (result) done(result);
    });
  };
}

/** Undefined if the connection was of another protocol. */
async function accept(socket: Socket, ip: string, port: Listening): Promise<Stream | undefined> {
  const { context, allowsPlain, timeoutMs, others } = port;
  socket.allowHalfOpen = true;
  const isTls = await startsWithTls(socket, allowsPlain ? context.settings.handshakeDetectionTimeoutMs : timeoutMs);
  if (isTls === true) {
    const verified = await acceptSecure(socket, ip, context, port.memberHosts?.() ?? [], [...others.keys()]);
    port.expiry?.watchClient(verified.secure, verified.subject);
    const take = others.get(verified.secure.alpnProtocol || "");
    return take ? void take(verified.secure, ip, verified.subject) : streamOf(verified);
  }
  if (allowsPlain) return SocketStream.over(socket);
  throw isTls === "silent" ? new HungUp() : new Error("it does not use TLS");
}

/** The dial's own timeout bounds the handshake. */
function dialling(context: TlsContext, failed: (peer: string, cause: string) => void, protocol?: string): Upgrade {
  const dial = async (socket: Socket, dialled: string | undefined): Promise<Stream> => {
    const verified = await dialSecure(socket, { ip: ipOf(socket), dialled }, context, protocol);
    if (!protocol || verified.secure.alpnProtocol === protocol) return streamOf(verified);
    throw new Error("it is ZooKeeper or an older Zabra, which cannot be asked over TLS");
  };
  return (socket, done, dialled) => {
    settle(dial(socket, dialled?.host), (result) => {
      if (result instanceof Error && !(result instanceof HungUp) && dialled)
        failed(formatAddress(dialled), result.message);
      done(result);
    });
  };
}

/** What `done` throws is not taken for a failed handshake: it stops the process, like any broken invariant. */
function settle<Result>(stream: Promise<Result>, done: (result: Result | Error) => void): void {
  stream.then(done, (error) => done(error instanceof Error ? error : new Error(messageOf(error))));
}
