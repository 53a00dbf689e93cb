/** The steps from a TCP socket to a stream whose other end is verified. Each ends when the socket is destroyed. */

import { isIP, type Socket } from "node:net";
import { connect, TLSSocket } from "node:tls";
import type { Stream } from "../../base/ports.ts";
import { SocketStream } from "../ports/socket-stream.ts";
import type { TlsContext } from "./context.ts";
import { names, namesHost, type RemoteHost } from "./host-names.ts";
import { subjectOf } from "./subject.ts";

/** No plain message starts with this byte: it would be a length of over 350 MB. */
const TLS_HANDSHAKE_RECORD = 0x16;

/** The other side left without a word, as a probe does. */
export class HungUp extends Error {
  constructor() {
    super("it hung up during the TLS handshake");
  }
}

/** The other side's certificate does not lead to our trust store. */
export class Untrusted extends Error {
  /** The fault's `code` is OpenSSL's, such as CERT_HAS_EXPIRED. */
  constructor(
    subject: string,
    readonly fault: NodeJS.ErrnoException,
  ) {
    super(`its certificate ${subject} is not trusted: ${fault.message}`);
  }
}

type Keys = Pick<TlsContext, "current" | "settings">;

interface Verified {
  readonly secure: TLSSocket;
  /** Of the other side's certificate, if it showed one. */
  readonly subject: string | undefined;
}

/** Node fills in `authorized` only under a tls.Server, which cannot say which TCP socket a failure belongs to. */
interface WithVerdict {
  readonly ssl: { verifyError(): Error | null };
}

/** Leaves the bytes unread. A side that stays silent is taken not to use TLS. */
export async function startsWithTls(socket: Socket, timeoutMs: number): Promise<boolean | "silent"> {
  const timeout = setTimeout(() => socket.emit("readable"), timeoutMs);
  await next(socket, "readable").finally(() => clearTimeout(timeout));
  const bytes: Buffer | null = socket.read();
  if (bytes === null) return "silent";
  socket.unshift(bytes);
  return bytes[0] === TLS_HANDSHAKE_RECORD;
}

export function streamOf({ secure, subject }: Verified): Stream {
  if (!secure.readable) throw new HungUp();
  return SocketStream.over(secure, subject);
}

export async function acceptSecure(
  socket: Socket,
  ip: string,
  context: Keys,
  members?: readonly string[],
  ownProtocols: readonly string[] = [],
): Promise<Verified> {
  const { clientAuth, verifyClientHostname, trustStore } = context.settings;
  const secure = new TLSSocket(socket, {
    isServer: true,
    secureContext: context.current,
    requestCert: clientAuth !== "none",
    // Here this only fails the handshake of a side that shows no certificate.
    rejectUnauthorized: clientAuth === "need",
    // Node fails the handshake unless we choose something, which would lock out a proxy that offers names of its own.
    ...(ownProtocols.length > 0 && {
      ALPNCallback: ({ protocols }) => ownProtocols.find((own) => protocols.includes(own)) ?? protocols[0],
    }),
  });
  await next(secure, "secure");
  if (clientAuth !== "need" && !secure.getPeerX509Certificate()) return { secure, subject: undefined };
  const verified = await verify(
    secure,
    context,
    verifyClientHostname ? { ip, dialled: undefined, members } : undefined,
  );
  // Without a trust store the public authorities count, and they sign for anyone who owns a host.
  const certificate = !trustStore && members && secure.getPeerX509Certificate();
  if (certificate && !members.some((host) => names(certificate, host))) {
    const advice = "Without ssl.quorum.trustStore.location, only members are let in";
    throw new Error(`its certificate ${verified.subject} names the host of no server.N line. ${advice}`);
  }
  return verified;
}

export async function dialSecure(
  socket: Socket,
  remote: RemoteHost,
  context: Keys,
  protocol?: string,
): Promise<Verified> {
  const secure = connect({
    socket,
    ALPNProtocols: protocol ? [protocol] : undefined,
    secureContext: context.current,
    servername: isIP(remote.dialled ?? remote.ip) ? undefined : remote.dialled,
    // `verify` does both checks, by ZooKeeper's rules, before anything is sent or read.
    rejectUnauthorized: false,
    checkServerIdentity: () => undefined,
  });
  await next(secure, "secureConnect");
  return verify(secure, context, context.settings.verifyServerHostname ? remote : undefined);
}

async function verify(secure: TLSSocket, context: Keys, host: RemoteHost | undefined): Promise<Verified> {
  if (!secure.readable) throw new HungUp();
  const fault = (secure as unknown as WithVerdict).ssl.verifyError();
  const certificate = secure.getPeerX509Certificate();
  if (!certificate) throw new Error("it showed no certificate");
  const subject = subjectOf(certificate);
  if (fault) throw new Untrusted(subject, fault);
  if (host && !(await namesHost(certificate, host, context.settings.allowReverseDnsLookup))) {
    const others = host.members?.length ? ", nor the host of any server.N line" : "";
    throw new Error(`its certificate ${subject} does not name its host ${host.dialled ?? host.ip}${others}`);
  }
  return { secure, subject };
}

function next(socket: Socket, event: string): Promise<void> {
  return new Promise((resolve, reject) => {
    const hangUp = () => reject(new HungUp());
    socket.once(event, resolve).once("end", hangUp).once("close", hangUp);
    socket.on("error", (error: NodeJS.ErrnoException & { reason?: string }) => {
      if (error.code === "ECONNRESET" || error.code === "EPIPE") hangUp();
      else reject(new Error(error.reason ?? error.message));
    });
  });
}

export function ipOf(socket: Socket): string {
  return (socket.remoteAddress ?? "0.0.0.0").replace(/^::ffff:(?=\d+\.)|%.*/g, "");
}
