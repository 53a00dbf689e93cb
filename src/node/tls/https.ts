/** TLS in front of an HTTP server: the admin port, or the metrics' secure port. */

import type { Server, Socket } from "node:net";
import type { TLSSocket } from "node:tls";
import { messageOf } from "../../base/assert.ts";
import type { Log } from "../../base/ports.ts";
import { RareWarnings } from "../../base/rare-warnings.ts";
import type { TlsSettings } from "../../core/config/security-settings.ts";
import { type StorePrefix, TlsContext } from "./context.ts";
import { acceptSecure, HungUp, ipOf, startsWithTls } from "./handshake.ts";

const HANDSHAKE_TIMEOUT_MS = 10_000;

export interface Https {
  readonly tls: TlsSettings;
  /** Where its own are set, or else those of the client port. */
  readonly stores: StorePrefix | TlsContext;
}

/**
 * Makes the server take TLS, and plain HTTP too under `portUnification`, which node:https cannot do. Its limit on
 * connections also bounds the handshakes. Returns what ends them. Throws a FatalError for a store that cannot be read.
 */
export function secureServer(
  server: Server,
  { tls: settings, stores }: Https,
  log: Log,
  verified: (socket: TLSSocket, subject: string | undefined) => void,
): () => void {
  const context = typeof stores === "string" ? new TlsContext(settings, stores, log) : stores;
  const refusals = new RareWarnings(log, () => performance.now());
  const underWay = new Set<Socket>();
  const serveHttp = server.listeners("connection");

  const upgrade = async (socket: Socket): Promise<Socket> => {
    const isTls = await startsWithTls(socket, HANDSHAKE_TIMEOUT_MS);
    if (isTls === "silent") throw new HungUp();
    if (isTls) {
      const { secure, subject } = await acceptSecure(socket, ipOf(socket), { current: context.current, settings });
      verified(secure, subject);
      return secure;
    }
    if (!settings.portUnification) throw new Error("it does not use TLS");
    return socket;
  };
  server.removeAllListeners("connection").on("connection", async (socket: Socket) => {
    const client = socket.remoteAddress ?? "";
    const timeout = setTimeout(() => socket.destroy(), HANDSHAKE_TIMEOUT_MS);
    underWay.add(socket);
    try {
      const upgraded = await upgrade(socket);
      for (const serve of serveHttp) serve.call(server, upgraded);
    } catch (error) {
      socket.destroy();
      if (error instanceof HungUp) return;
      refusals.warn("An HTTP client failed the TLS handshake", { peer: client, cause: messageOf(error) });
    } finally {
      clearTimeout(timeout);
      underWay.delete(socket);
    }
  });
  return () => {
    if (context !== stores) context.close();
    for (const socket of underWay) socket.destroy();
  };
}
