import type { IncomingMessage, ServerResponse } from "node:http";

export type Handler = (url: URL, request: IncomingMessage, response: ServerResponse) => Promise<void>;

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
  return async (url, request, response) => {
    handler ??= load();
    await (await handler)(url, request, response);
  };
}
