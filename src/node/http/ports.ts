/** The admin and metrics ports. Only a port that is on loads node:http, and only a request loads what answers it. */

import type { IncomingMessage, Server, ServerResponse } from "node:http";
import { messageOf } from "../../base/assert.ts";
import type { Address, Log } from "../../base/ports.ts";
import type { Subject } from "../../core/admin/subject.ts";
import { formatAddress, ListenError, listen } from "../ports/network.ts";
import { type Handler, sendText } from "./exchange.ts";

const MAX_CONNECTIONS = 256;
const MAX_HEADER_BYTES = 16 * 1024;
const REQUEST_TIMEOUT_MS = 10_000;

export async function openHttpPorts(subject: Subject): Promise<{ close(): void }> {
  const { admin, metrics } = subject.replica.config;
  const { log } = subject.replica.ports;
  const servers: Server[] = [];
  const open = async (address: Address, setting: string, load: () => Promise<Handler>): Promise<void> => {
    const server = createHttpServer(load, admin.idleTimeoutMs, log);
    await listen(server, address, setting, log, MAX_CONNECTIONS);
    servers.push(server);
  };

  if (metrics.enabled) {
    await open(metrics.address, "metricsProvider.httpPort", async () =>
      (await import("./metrics.ts")).metricsHandler(subject),
    );
    log.info("Serving Prometheus metrics", { url: urlOf(metrics.address, "/metrics") });
  }
  try {
    if (admin.enabled) {
      await open(admin.address, "admin.serverPort", async () => (await import("./admin.ts")).adminHandler(subject));
      log.info("Serving the dashboard and admin commands", { url: urlOf(admin.address, "/") });
    }
  } catch (error) {
    if (admin.portIsExplicit || !(error instanceof ListenError && error.isInUse)) throw error;
    const advice = "Set admin.serverPort to a free one, or admin.enableServer=false";
    log.warn(`Running without the admin server, as its default port ${admin.address.port} is in use. ${advice}`);
  }
  return {
    close() {
      for (const server of servers) server.close().closeAllConnections();
    },
  };
}

function createHttpServer(load: () => Promise<Handler>, idleTimeoutMs: number, log: Log): Server {
  let handler: Promise<Handler> | undefined;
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
      handler ??= load();
      await (await handler)(url, request, response);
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
  server.maxConnections = MAX_CONNECTIONS;
  return server.setTimeout(idleTimeoutMs);
}

function refuse(response: ServerResponse, status: number, cause: string): void {
  sendText(response.setHeader("Connection", "close"), status, cause);
}

function urlOf({ host, port }: Address, path: string): string {
  return `http://${formatAddress({ host: host || "localhost", port })}${path}`;
}
