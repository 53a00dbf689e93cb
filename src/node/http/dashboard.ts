import { readFile } from "node:fs/promises";
import type { Subject } from "../../core/admin/subject.ts";
import { dashboardApi } from "./dashboard-api.ts";
import { type Handler, send } from "./exchange.ts";

const BUILT = new URL("../../dashboard/", import.meta.url);

const FILES: ReadonlyMap<string, readonly [name: string, type: string]> = new Map([
  ["/", ["index.html", "text/html"]],
  ["/dashboard/app.js", ["app.js", "text/javascript"]],
  ["/dashboard/style.css", ["style.css", "text/css"]],
  ["/dashboard/icon.svg", ["icon.svg", "image/svg+xml"]],
]);

/** Nothing from elsewhere, nothing inline, and no way to turn text into markup. */
const CONTENT_SECURITY_POLICY = [
  "default-src 'none'",
  "script-src 'self'",
  "style-src 'self'",
  "img-src 'self'",
  "connect-src 'self'",
  "base-uri 'none'",
  "form-action 'none'",
  "frame-ancestors 'none'",
  "require-trusted-types-for 'script'",
].join("; ");

export async function dashboardHandler(subject: Subject): Promise<Handler> {
  // Read once, so that the page does not depend on the disk in an incident.
  const bodies = new Map<string, Buffer>();
  for (const [name] of FILES.values()) bodies.set(name, await readFile(new URL(name, BUILT)));
  const api = dashboardApi(subject);

  return async (url, request, response, visit) => {
    response
      .setHeader("Content-Security-Policy", CONTENT_SECURITY_POLICY)
      .setHeader("Cross-Origin-Resource-Policy", "same-origin");
    const [name = "", type] = FILES.get(url.pathname) ?? [];
    const body = bodies.get(name);
    if (body) send(response, 200, `${type}; charset=utf-8`, body);
    else await api(url, request, response, visit);
  };
}
