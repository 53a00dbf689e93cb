import { lookup } from "node:dns/promises";
import { once } from "node:events";
import { connect, createServer, isIP, type LookupFunction, type Server, type Socket } from "node:net";
import { FatalError, messageOf } from "../../base/assert.ts";
import type { Address, Log, PeerNetwork, Stream, Timer } from "../../base/ports.ts";
import { SocketStream } from "./socket-stream.ts";

/** Every client comes back at once after an election. The kernel cuts this to net.core.somaxconn. */
const LISTEN_BACKLOG = 16_384;

/** Java binds each of these to both IPv4 and IPv6. */
const EVERY_INTERFACE = new Set(["", "0.0.0.0", "::"]);

/** Makes a Stream of a connected socket that nothing has read from. `done` is called at most once. */
export type Upgrade = (socket: Socket, done: (result: Stream | Error) => void, dialled?: Address) => void;

export const plainUpgrade: Upgrade = (socket, done) => done(SocketStream.plain(socket));

export class NodeNetwork implements PeerNetwork {
  /** Node keeps no cache of names, so each dial asks anew: through `lookup`, or else the system's resolver. */
  constructor(
    private readonly upgrade: Upgrade = plainUpgrade,
    private readonly lookup?: LookupFunction,
  ) {}

  dial(address: Address, timeoutMs: number, done: (result: Stream | Error) => void): Timer {
    const socket = connect({ host: address.host, port: address.port, noDelay: true, lookup: this.lookup });
    let settled = false;
    const cancel = (): void => {
      if (settled) return;
      settled = true;
      clearTimeout(timeout);
      socket.destroy();
    };
    const finish = (result: Stream | Error): void => {
      if (settled) {
        if (!(result instanceof Error)) result.destroy();
        return;
      }
      if (result instanceof Error) cancel();
      settled = true;
      clearTimeout(timeout);
      done(result);
    };
    const timeout = setTimeout(() => finish(new Error(`no connection within ${timeoutMs} ms`)), timeoutMs);
    socket.on("error", (error) => finish(ownError(error)));
    socket.on("connect", () => this.upgrade(socket, finish, address));
    return { cancel };
  }

  probe(address: Address, timeoutMs: number, done: (isOpen: boolean) => void): Timer {
    return new NodeNetwork(plainUpgrade, this.lookup).dial(address, timeoutMs, (result) => {
      if (!(result instanceof Error)) result.destroy();
      done(!(result instanceof Error));
    });
  }
}

/**
 * A socket's error as one that passes `instanceof Error`, which Node's own do not inside a sandbox such as Jest's.
 * A name with several addresses fails with an AggregateError, whose message is empty.
 */
export function ownError(error: Error & { errors?: Error[] }): Error {
  const cause = error.errors?.[0] ?? error;
  return new Error(cause.message, { cause });
}

export function createStreamServer(upgrade: Upgrade, accept: (stream: Stream) => void): Server {
  return createServer({ noDelay: true, pauseOnConnect: true }, (socket) => {
    upgrade(socket, (result) => (result instanceof Error ? socket.destroy() : accept(result)));
  });
}

/** The address is taken, or is not this machine's, or its name does not resolve. */
export class ListenError extends FatalError {
  readonly unresolved: boolean;
  readonly isInUse: boolean;

  constructor(address: Address, setting: string, cause: NodeJS.ErrnoException) {
    const reason = cause.code === "EADDRINUSE" ? "the port is in use" : cause.message;
    super(`Cannot listen on ${formatAddress(address)} (${setting}): ${reason}`);
    this.unresolved = cause.syscall === "getaddrinfo";
    this.isInUse = cause.code === "EADDRINUSE";
  }
}

/** `setting` names the key that the address came from. */
export async function listen(
  server: Server,
  address: Address,
  setting: string,
  log: Log,
  backlog = LISTEN_BACKLOG,
): Promise<void> {
  try {
    // IPv4 first, as in Java, so that `localhost` means 127.0.0.1.
    const resolved = EVERY_INTERFACE.has(address.host) ? undefined : await lookup(address.host, { verbatim: false });
    await once(server.listen({ host: resolved?.address, port: address.port, backlog }), "listening");
  } catch (error) {
    throw new ListenError(address, setting, error as NodeJS.ErrnoException);
  }
  server.on("error", (error) => log.warn("Could not accept a connection", { setting, cause: messageOf(error) }));
}

export function formatAddress({ host, port }: Address): string {
  return isIP(host) === 6 ? `[${host}]:${port}` : `${host || "*"}:${port}`;
}
