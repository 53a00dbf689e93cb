/** The admin and metrics ports. Only a port that is on loads node:http, and only a request loads what answers it. */

import type { IncomingMessage, Server, ServerResponse } from "node:http";
import type { Socket } from "node:net";
import { messageOf } from "../../base/assert.ts";
import type { Address, Log } from "../../base/ports.ts";
import type { Subject } from "../../core/admin/subject.ts";
import type { TlsSettings } from "../../core/config/security-settings.ts";
import { formatAddress, ListenError, listen } from "../ports/network.ts";
import type { StorePrefix } from "../tls/context.ts";
import { type Handler, lazily, sendText } from "./exchange.ts";

const MAX_CONNECTIONS = 256;
const MAX_HEADER_BYTES = 16 * 1024;
const REQUEST_TIMEOUT_MS = 10_000;

const CLIENT_ERRORS: Readonly<Record<string, readonly [status: string, cause: string]>> = {
  HPE_HEADER_OVERFLOW: [
    "431 Request Header Fields Too Large",
    `The request's address and headers are over ${MAX_HEADER_BYTES / 1024} KiB. In a browser, clear this host's cookies.`,
  ],
  ERR_HTTP_REQUEST_TIMEOUT: ["408 Request Timeout", "The request came too slowly"],
};

interface Https {
  readonly tls: TlsSettings;
  readonly prefix: StorePrefix;
}

export async function openHttpPorts(subject: Subject, guard: (socket: Socket) => void): Promise<{ close(): void }> {
  const { admin, metrics, security } = subject.replica.config;
  const { log } = subject.replica.ports;
  const closers: (() => void)[] = [];
  const open = async (address: Address, setting: string, handler: Handler, https?: Https): Promise<void> => {
    const server = createHttpServer(handler, admin.idleTimeoutMs, log);
    if (https) closers.push((await import("../tls/https.ts")).secureServer(server, https.tls, https.prefix, log));
    server.on("connection", guard);
    await listen(server, address, setting, log, MAX_CONNECTIONS);
    closers.push(() => server.close().closeAllConnections());
  };

  const metricsHandler = lazily(async () => (await import("./metrics.ts")).metricsHandler(subject));
  const adminHandler = lazily(async () => (await import("./admin.ts")).adminHandler(subject));
  const openMetrics = async (address: Address, setting: string, https?: Https): Promise<void> => {
    await open(address, setting, metricsHandler, https);
    log.info("Serving Prometheus metrics", { url: urlOf(address, "/metrics", https) });
  };
  const { adminTls, metricsTls } = security;
  if (metrics.enabled && (metricsTls?.keepsPlainPort ?? true))
    await openMetrics(metrics.address, "metricsProvider.httpPort");
  if (metrics.enabled && metricsTls) {
    const { port, tls } = metricsTls;
    await openMetrics({ ...metrics.address, port }, "metricsProvider.httpsPort", {
      tls,
      prefix: "metricsProvider.ssl",
    });
  }
  try {
    if (admin.enabled) {
      const https: Https | undefined = adminTls && { tls: adminTls, prefix: "ssl.quorum" };
      await open(admin.address, "admin.serverPort", adminHandler, https);
      log.info("Serving the dashboard and admin commands", { url: urlOf(admin.address, "/", https) });
    }
  } catch (error) {
    if (admin.portIsExplicit || !(error instanceof ListenError && error.isInUse)) throw error;
    const advice = "Set admin.serverPort to a free one, or admin.enableServer=false";
    log.warn(`Running without the admin server, as its default port ${admin.address.port} is in use. ${advice}`);
  }
  return {
    close() {
      for (const close of closers) close();
    },
  };
}

function createHttpServer(handler: Handler, idleTimeoutMs: number, log: Log): Server {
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
      await handler(url, request, response);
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

function urlOf({ host, port }: Address, path: string, https: Https | undefined): string {
  return `${https ? "https" : "http"}://${formatAddress({ host: host || "localhost", port })}${path}`;
}
