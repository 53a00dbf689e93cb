/** The routes under /dashboard/api/, and who may have those that show the tree. */

import type { IncomingMessage, ServerResponse } from "node:http";
import { setImmediate as nextTurn } from "node:timers/promises";
import type { SessionId } from "../../base/zxid.ts";
import { changesView, deletionView, sessionEndView } from "../../core/admin/insight/recent-changes.ts";
import { usageView } from "../../core/admin/insight/usage.ts";
import { JSON_COMMANDS } from "../../core/admin/json-commands.ts";
import type { Work } from "../../core/admin/output.ts";
import type { Subject } from "../../core/admin/subject.ts";
import { type Absence, absenceOf, admitsAnonymous } from "../../core/admin/views/access.ts";
import type { CommandList } from "../../core/admin/views/answers.ts";
import { nodeView } from "../../core/admin/views/nodes.ts";
import { overview } from "../../core/admin/views/overview.ts";
import { ephemeralPage, parseSessionId, sessionPage, sessionRow } from "../../core/admin/views/sessions.ts";
import { isLoopback, parseHost } from "../../core/config/hosts.ts";
import type { Replica } from "../../core/server/replica.ts";
import { type Handler, send, sendText } from "./exchange.ts";
import { Peers } from "./peers.ts";

const API = "/dashboard/api/";

class Refusal extends Error {
  constructor(
    readonly status: number,
    cause: string,
  ) {
    super(cause);
  }
}

const ABSENCES: Readonly<Record<Absence, readonly [status: number, cause: string]>> = {
  malformed: [404, "That is not a path. One starts with a slash, does not end with one, and has no empty name."],
  missing: [404, "There is no such node."],
  protected: [403, "This path is protected by an ACL. The dashboard shows only what an anonymous client may read."],
};

/** One request. It counts the time spent on it, by which the page spaces its requests. */
class Call {
  workMs = 0;

  constructor(
    readonly query: URLSearchParams,
    private readonly response: ServerResponse,
  ) {}

  text(name: string): string {
    return this.query.get(name) ?? "";
  }

  get session(): SessionId {
    const id = parseSessionId(this.text("session"));
    if (id === undefined) throw new Refusal(400, "That is not a session id");
    return id;
  }

  timed<Result>(step: () => Result): Result {
    const startMs = performance.now();
    const result = step();
    this.workMs += performance.now() - startMs;
    return result;
  }

  /** Gives the event loop a turn at every pause, and gives up once nobody waits for the answer. */
  async finish<Result>(work: Work<Result>): Promise<Result> {
    for (;;) {
      const step = this.timed(() => work.next());
      if (step.done) return step.value;
      await nextTurn();
      if (this.response.destroyed) throw new Error("The request was given up");
    }
  }
}

/** Undefined is for a `path` that cannot be shown. */
type Route = (call: Call) => object | undefined | Promise<object | undefined>;

export function dashboardApi(subject: Subject): Handler {
  const { replica } = subject;
  const peers = new Peers(subject);
  const open = new Map(Object.entries(openRoutes(subject, peers)));
  const guarded = new Map(Object.entries(treeRoutes(subject, peers)));

  return async (url, request, response) => {
    const name = url.pathname.startsWith(API) ? url.pathname.slice(API.length) : "";
    const route = open.get(name) ?? guarded.get(name);
    if (!route) return sendText(response, 404, "Not found");
    const call = new Call(url.searchParams, response);
    try {
      if (guarded.has(name)) checkTreeAccess(replica, request);
      const answer = await route(call);
      if (!answer) throw new Refusal(...ABSENCES[absenceOf(subject, call.text("path")) ?? "missing"]);
      response.setHeader("Server-Timing", `work;dur=${call.workMs.toFixed(1)}`);
      if (!Buffer.isBuffer(answer)) return send(response, 200, "application/json", JSON.stringify(answer));
      send(response.setHeader("Content-Disposition", "attachment"), 200, "application/octet-stream", answer);
    } catch (error) {
      if (!(error instanceof Refusal)) throw error;
      sendText(response, error.status, error.message);
    }
  };
}

function openRoutes(subject: Subject, peers: Peers): Record<string, Route> {
  const { replica } = subject;
  return {
    overview: () => overview(subject),
    members: () => peers.members(),
    commands: (): CommandList => ({ url: replica.config.admin.commandUrl, commands: JSON_COMMANDS }),
    async sessions(call) {
      const { connections, silent } = await peers.census();
      const page = await call.finish(sessionPage(replica, call.text("contains"), call.text("after"), connections));
      return { ...page, silent };
    },
    "session-end": (call) => call.finish(sessionEndView(replica, call.session)),
    session(call) {
      const session = call.timed(() => sessionRow(replica, call.session));
      if (session.timeoutMs === undefined) throw new Refusal(404, "There is no such session.");
      return peers.located({ session }, [session]);
    },
  };
}

function treeRoutes(subject: Subject, peers: Peers): Record<string, Route> {
  const { replica } = subject;
  const ephemerals = (call: Call) =>
    call.timed(() => ephemeralPage(subject, call.session, Math.max(0, Number.parseInt(call.text("skip"), 10) || 0)));
  return {
    "ephemeral-page": ephemerals,
    ephemerals: (call) => ephemerals(call).paths,
    async node(call) {
      const node = await call.finish(nodeView(subject, call.text("path"), call.text("contains"), call.text("after")));
      return node && peers.located(node, [node.owner, ...node.children.map((child) => child.owner)]);
    },
    usage: (call) => call.finish(usageView(subject, call.text("path"))),
    async changes(call) {
      const view = await call.finish(changesView(subject, call.text("path")));
      if (!view?.changes.some(({ client }) => client === null)) return view;
      const { connections } = await peers.census();
      const changes = view.changes.map((change) => ({
        ...change,
        client: change.client ?? connections.get(change.session)?.client ?? null,
      }));
      return { ...view, changes };
    },
    deletion: (call) => call.finish(deletionView(subject, call.text("path"))),
    busiest: () => peers.busiest(subject),
    data(call) {
      const path = call.text("path");
      return absenceOf(subject, path) ? undefined : Buffer.from(replica.tree.data(path) ?? []);
    },
  };
}

function checkTreeAccess({ config, clients }: Replica, request: IncomingMessage): void {
  const { treeBrowser, treeBrowserIsExplicit } = config.admin;
  if (!treeBrowser) {
    throw new Refusal(
      403,
      "The tree browser is off. admin.treeBrowser=true turns it on for all who can reach this port.",
    );
  }
  // A web page can point a name of its own at 127.0.0.1 (DNS rebinding), but the browser still sends that name.
  const host = parseHost(request.headers.host?.replace(/:\d+$/, "") ?? "");
  if (!treeBrowserIsExplicit && !(host && isLoopback(host))) {
    throw new Refusal(
      403,
      "The tree browser answers only at a loopback address, unless admin.treeBrowser=true is set.",
    );
  }
  if (!admitsAnonymous(config)) throw new Refusal(403, "This server admits no anonymous client, so it shows no node.");
  // Without a leader the tree may hold txns that were never committed.
  if (!clients.route.isServing) throw new Refusal(503, "This server is not serving clients.");
}
