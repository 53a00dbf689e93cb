import type { IncomingMessage, ServerResponse } from "node:http";
import type { Subject } from "../../core/admin/subject.ts";

/** The name by which `zabra dashboard` asks a client port for the admin port's pages, in TLS's ALPN. */
export const DASHBOARD_PROTOCOL = "zabra-dashboard";

/** The subject, with the identity of the caller's certificate. */
export interface Visit extends Subject {
  /** It came through `zabra dashboard`. */
  readonly isProxied: boolean;
  /** The caller is a user, and this member may have missed a change of its grants. It then has no identity here. */
  readonly mayBeRevoked?: true;
}

export type Handler = (url: URL, request: IncomingMessage, response: ServerResponse, visit: Visit) => Promise<void>;

export function send(response: ServerResponse, status: number, type: string, body: string | Buffer): void {
  response.statusCode = status;
  response.setHeader("Content-Type", type).end(body);
}

export function sendText(response: ServerResponse, status: number, line: string): void {
  send(response, status, "text/plain; charset=utf-8", `${line}\n`);
}

/** Loads the handler at its first request. */
export function lazily(load: () => Promise<Handler>): Handler {
  let handler: Promise<Handler> | undefined;
  return async (...exchange) => {
    handler ??= load();
    await (await handler)(...exchange);
  };
}
