import { randomBytes } from "node:crypto";
import type { IncomingMessage, ServerResponse } from "node:http";
import { isSameSecret } from "../../base/secrets.ts";
import { sendText } from "../../node/http/exchange.ts";

const COOKIE = "zabra-dashboard";

/**
 * Lets in the one browser that first opens `entryPath`, and only for requests of the dashboard's own page.
 *
 * It takes both a cookie and a prefix of the path. A browser sends a host's cookies to all its ports, other users'
 * too, but only under the cookie's path. And the address alone, passed on or seen on a screen, opens nothing.
 */
export class Gate {
  readonly entryPath = `/enter/${randomText(24)}`;
  private readonly prefix = `/${randomText(12)}/`;
  private readonly key = randomText(24);
  private isEntered = false;

  /** The address within the dashboard. Undefined if the request has been answered here. */
  admit({ url = "", method, headers, socket }: IncomingMessage, response: ServerResponse): string | undefined {
    const refuse = (cause: string): undefined => void sendText(response, 401, cause);
    const host = `127.0.0.1:${socket.localPort}`;
    // Another site can point a name of its own at this address.
    if (headers.host !== host) return refuse(`The dashboard answers only at ${host}.`);
    if (!this.isEntered && isSameSecret(url, this.entryPath)) {
      this.isEntered = true;
      const cookie = `${COOKIE}=${this.key}; Path=${this.prefix}; HttpOnly; SameSite=Lax`;
      return void response.writeHead(303, { "Set-Cookie": cookie, Location: this.prefix }).end();
    }
    const hasKey = headers.cookie?.split(/;\s*/).some((cookie) => isSameSecret(cookie, `${COOKIE}=${this.key}`));
    if (!hasKey || !isSameSecret(url.slice(0, this.prefix.length), this.prefix)) {
      return refuse("This browser is not logged in, and a link to log in works only once. Run zabra dashboard again.");
    }
    const path = url.slice(this.prefix.length - 1);
    // Another port of this host is the same site to a cookie, but not the same origin.
    const isOwn =
      method === "GET"
        ? path === "/" || ["same-origin", "none"].includes(`${headers["sec-fetch-site"]}`)
        : headers.origin === `http://${host}`;
    return isOwn ? path : refuse("Only the dashboard's own page may ask for this.");
  }
}

function randomText(bytes: number): string {
  return randomBytes(bytes).toString("base64url");
}
