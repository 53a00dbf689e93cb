/** The admin and metrics ports. Only a port that is on loads node:http, and only a request loads what answers it. */

import type { IncomingMessage, Server, ServerResponse } from "node:http";
import type { Socket } from "node:net";
import type { TLSSocket } from "node:tls";
import { messageOf } from "../../base/assert.ts";
import type { Address, Log } from "../../base/ports.ts";
import type { Subject } from "../../core/admin/subject.ts";
import { formatAddress, ListenError, listen } from "../ports/network.ts";
import type { Https } from "../tls/https.ts";
import type { TlsUpgrades } from "../tls/upgrades.ts";
import { type Handler, lazily, sendText } from "./exchange.ts";
import { Visitors } from "./visitors.ts";

const MAX_CONNECTIONS = 256;
const MAX_HEADER_BYTES = 16 * 1024;
const REQUEST_TIMEOUT_MS = 10_000;
const PROBES = ["/healthz", "/readyz"];

const CLIENT_ERRORS: Readonly<Record<string, readonly [status: string, cause: string]>> = {
  HPE_HEADER_OVERFLOW: [
    "431 Request Header Fields Too Large",
    `The request's address and headers are over ${MAX_HEADER_BYTES / 1024} KiB. In a browser, clear this host's cookies.`,
  ],
  ERR_HTTP_REQUEST_TIMEOUT: ["408 Request Timeout", "The request came too slowly"],
};

export interface HttpPorts {
  /** Serves the admin port's pages on a connection that `zabra dashboard` has made to a client port. */
  takeProxied(socket: Socket, subject: string | undefined): void;
  close(): void;
}

export async function openHttpPorts(
  subject: Subject,
  guard: (socket: Socket) => void,
  tls: TlsUpgrades | undefined,
): Promise<HttpPorts> {
  const { admin, metrics, security } = subject.replica.config;
  const { log } = subject.replica.ports;
  const visitors = new Visitors(subject);
  const closers: (() => void)[] = [];
  // An ensemble without requireGrants may be locked while it runs, and its ports must then be able to tell a user.
  const asForClients: Https | undefined =
    tls?.clientContext && security.clientTls.clientAuth !== "none"
      ? {
          tls: { ...security.clientTls, clientAuth: "want", portUnification: !security.requireGrants },
          stores: tls.clientContext,
        }
      : undefined;
  const serverOf = (handler: Handler): Server => {
    const server = createHttpServer(handler, visitors, admin.idleTimeoutMs, log);
    closers.push(() => server.close().closeAllConnections());
    return server;
  };
  const open = async (server: Server, address: Address, setting: string, https = asForClients): Promise<string> => {
    // Another authority's certificate may bear a client's subject, and must not pass for it.
    const knowsClients = asForClients && https?.tls.trustStore?.path === security.clientTls.trustStore?.path;
    const verified = (socket: TLSSocket, name: string | undefined): void => {
      if (!knowsClients) return;
      visitors.note(socket, name, false);
      tls?.expiry.watchClient(socket, name);
    };
    if (https) closers.push((await import("../tls/https.ts")).secureServer(server, https, log, verified));
    server.on("connection", guard);
    await listen(server, address, setting, log, MAX_CONNECTIONS);
    const scheme = https && (https !== asForClients || security.requireGrants) ? "https" : "http";
    return `${scheme}://${formatAddress({ ...address, host: address.host || "localhost" })}`;
  };

  const metricsHandler = lazily(async () => (await import("./metrics.ts")).metricsHandler(subject));
  const adminHandler = lazily(async () => (await import("./admin.ts")).adminHandler(subject));
  const openMetrics = async (address: Address, setting: string, https?: Https): Promise<void> => {
    const origin = await open(serverOf(metricsHandler), address, setting, https);
    log.info("Serving Prometheus metrics", { url: `${origin}/metrics` });
  };
  const { adminTls, metricsTls } = security;
  if (metrics.enabled && (metricsTls?.keepsPlainPort ?? true))
    await openMetrics(metrics.address, "metricsProvider.httpPort");
  if (metrics.enabled && metricsTls) {
    await openMetrics({ ...metrics.address, port: metricsTls.port }, "metricsProvider.httpsPort", {
      tls: metricsTls.tls,
      stores: "metricsProvider.ssl",
    });
  }
  try {
    if (admin.enabled) {
      const https: Https | undefined = adminTls && { tls: adminTls, stores: "ssl.quorum" };
      const origin = await open(serverOf(adminHandler), admin.address, "admin.serverPort", https);
      log.info("Serving the dashboard and admin commands", { url: `${origin}/` });
    }
  } catch (error) {
    if (admin.portIsExplicit || !(error instanceof ListenError && error.isInUse)) throw error;
    const advice = "Set admin.serverPort to a free one, or admin.enableServer=false";
    log.warn(`Running without the admin server, as its default port ${admin.address.port} is in use. ${advice}`);
  }
  const turnedOff: Handler = async (_url, _request, response) =>
    refuse(response, 404, "admin.enableServer=false turns the dashboard off");
  let forProxies: Server | undefined;
  return {
    takeProxied(socket, name) {
      forProxies ??= serverOf(admin.enabled ? adminHandler : turnedOff);
      if (visitors.note(socket, name, true)) forProxies.emit("connection", socket);
      else socket.destroy();
    },
    close() {
      visitors.close();
      for (const close of closers) close();
    },
  };
}

function createHttpServer(handler: Handler, visitors: Visitors, idleTimeoutMs: number, log: Log): Server {
  const answer = async (request: IncomingMessage, response: ServerResponse): Promise<void> => {
    const url = URL.parse(`http://zabra${request.url}`);
    if (request.method !== "GET" && request.method !== "HEAD") {
      refuse(response.setHeader("Allow", "GET, HEAD"), 405, "Only GET and HEAD are served");
    } else if (request.headers["transfer-encoding"] || Number(request.headers["content-length"]) > 0) {
      refuse(response, 413, "A request may have no body");
    } else if (!url || !request.url?.startsWith("/")) {
      refuse(response, 400, "The target must be a path");
    } else if (!response.socket) {
      // So the limit on connections also bounds the answers under way.
      refuse(response, 503, "Wait for one answer before the next request");
    } else {
      // A kubelet shows no certificate.
      const visit = PROBES.includes(url.pathname) ? visitors.anonymous : await visitors.visitOf(request.socket);
      if (visit) await handler(url, request, response, visit);
      else
        refuse(
          response,
          401,
          "This ensemble is locked. Show a user's certificate, or run zabra dashboard with a user's profile",
        );
    }
  };
  // An import would evaluate every export, and on Node 22 one of them loads a whole HTTP client.
  const server = process
    .getBuiltinModule("node:http")
    .createServer(
      { maxHeaderSize: MAX_HEADER_BYTES, requestTimeout: REQUEST_TIMEOUT_MS, keepAliveTimeout: idleTimeoutMs },
      (request, response) => {
        response.setHeader("X-Content-Type-Options", "nosniff").setHeader("Cache-Control", "no-store");
        answer(request, response).catch((error) => {
          if (response.destroyed) return;
          log.warn("An HTTP request failed", { cause: messageOf(error) });
          if (response.headersSent) response.destroy();
          else refuse(response, 500, "The request failed. The server's log has the cause");
        });
      },
    );
  // Node's own answer has no body, and so looks like that of a proxy.
  server.on("clientError", ({ code }: NodeJS.ErrnoException, socket) => {
    const [status, cause] = CLIENT_ERRORS[code ?? ""] ?? ["400 Bad Request", "The request is malformed"];
    const headers = `Connection: close\r\nContent-Type: text/plain\r\nContent-Length: ${cause.length + 1}`;
    if (socket.writable) socket.end(`HTTP/1.1 ${status}\r\n${headers}\r\n\r\n${cause}\n`, () => socket.destroy());
    else socket.destroy();
  });
  server.maxConnections = MAX_CONNECTIONS;
  return server.setTimeout(idleTimeoutMs);
}

function refuse(response: ServerResponse, status: number, cause: string): void {
  sendText(response.setHeader("Connection", "close"), status, cause);
}
