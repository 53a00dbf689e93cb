import { readdir, readFile } from "node:fs/promises";
import type { IncomingMessage } from "node:http";
import { setImmediate as nextTurn } from "node:timers/promises";
import type { Work } from "../../core/admin/output.ts";
import type { Subject } from "../../core/admin/subject.ts";
import { admitsAnonymous, nodeView, readableEphemerals } from "../../core/admin/views/nodes.ts";
import { overview } from "../../core/admin/views/overview.ts";
import { sessionPage } from "../../core/admin/views/sessions.ts";
import { isLoopback, parseHost } from "../../core/config/hosts.ts";
import type { Replica } from "../../core/server/replica.ts";
import { ICON, pageHtml } from "../../dashboard/page.ts";
import { STYLE } from "../../dashboard/style.ts";
import { type Handler, send, sendText } from "./exchange.ts";
import { Peers } from "./peers.ts";

const SCRIPTS = new URL("../../dashboard/", import.meta.url);
const API = "/dashboard/api/";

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

class Refusal {
  constructor(
    readonly status: number,
    readonly cause: string,
  ) {}
}

export async function dashboardHandler(subject: Subject): Promise<Handler> {
  const files = new Map<string, readonly [type: string, body: string]>([
    ["/", ["text/html", pageHtml(subject.replica.config.admin.commandUrl)]],
    ["/dashboard/style.css", ["text/css", STYLE]],
    ["/dashboard/icon.svg", ["image/svg+xml", ICON]],
  ]);
  for (const name of await readdir(SCRIPTS)) {
    if (name.endsWith(".js"))
      files.set(`/dashboard/${name}`, ["text/javascript", await readFile(new URL(name, SCRIPTS), "utf8")]);
  }
  const peers = new Peers(subject.replica);

  return async (url, request, response) => {
    response
      .setHeader("Content-Security-Policy", CONTENT_SECURITY_POLICY)
      .setHeader("Cross-Origin-Resource-Policy", "same-origin");
    const file = files.get(url.pathname);
    if (file) return send(response, 200, `${file[0]}; charset=utf-8`, file[1]);
    const answer = await answerApi(subject, peers, url, request);
    if (answer instanceof Refusal) sendText(response, answer.status, answer.cause);
    else send(response, 200, "application/json", JSON.stringify(answer));
  };
}

async function answerApi(subject: Subject, peers: Peers, url: URL, request: IncomingMessage): Promise<object> {
  const { replica } = subject;
  const query = (name: string): string => url.searchParams.get(name) ?? "";
  switch (url.pathname) {
    case `${API}overview`:
      return overview(subject);
    case `${API}members`:
      return peers.members();
    case `${API}sessions`: {
      const page = await finish(sessionPage(replica, query("contains"), query("after")));
      await peers.locate(page.sessions);
      return page;
    }
    case `${API}ephemerals`:
      if (!/^0x[\da-f]{1,16}$/.test(query("session"))) return new Refusal(400, "That is not a session id");
      return treeRefusal(replica, request) ?? readableEphemerals(replica, BigInt.asIntN(64, BigInt(query("session"))));
    case `${API}node`: {
      const refusal = treeRefusal(replica, request);
      if (refusal) return refusal;
      const node = await finish(nodeView(replica, query("path"), query("contains"), query("after")));
      if (!node) return new Refusal(404, "There is no such node, or an anonymous client may not read it.");
      await peers.locate([node.owner, ...node.children.map((child) => child.owner)]);
      return node;
    }
    default:
      return new Refusal(404, "Not found");
  }
}

function treeRefusal({ config, clients }: Replica, request: IncomingMessage): Refusal | undefined {
  const { treeBrowser, treeBrowserIsExplicit } = config.admin;
  if (!treeBrowser)
    return new Refusal(
      403,
      "The tree browser is off. admin.treeBrowser=true turns it on for all who can reach this port.",
    );
  // A web page can point a name of its own at 127.0.0.1 (DNS rebinding), but the browser still sends that name.
  const host = parseHost(request.headers.host?.replace(/:\d+$/, "") ?? "");
  if (!treeBrowserIsExplicit && !(host && isLoopback(host))) {
    return new Refusal(
      403,
      "The tree browser answers only at a loopback address, unless admin.treeBrowser=true is set.",
    );
  }
  if (!admitsAnonymous(config)) return new Refusal(403, "This server admits no anonymous client, so it shows no node.");
  // Without a leader the tree may hold txns that were never committed.
  return clients.route.isServing ? undefined : new Refusal(503, "This server is not serving clients.");
}

/** Gives the event loop a turn at every pause. */
async function finish<Result>(work: Work<Result>): Promise<Result> {
  for (let step = work.next(); ; step = work.next()) {
    if (step.done) return step.value;
    await nextTurn();
  }
}
