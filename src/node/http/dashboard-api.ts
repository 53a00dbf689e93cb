/** The routes under /dashboard/api/, and who may have those that show the tree. */

import type { IncomingMessage, ServerResponse } from "node:http";
import { setImmediate as nextTurn } from "node:timers/promises";
import { hex, type SessionId } from "../../base/zxid.ts";
import { changesView, deletionView, sessionEndView } from "../../core/admin/insight/recent-changes.ts";
import { usageView } from "../../core/admin/insight/usage.ts";
import { JSON_COMMANDS, mayRun } from "../../core/admin/json-commands.ts";
import type { Work } from "../../core/admin/output.ts";
import type { Subject } from "../../core/admin/subject.ts";
import { type Absence, absenceOf, isAdmitted, isConfined } from "../../core/admin/views/access.ts";
import type { ChangeView, CommandList, ConnectionView, SessionEnd } from "../../core/admin/views/answers.ts";
import { nodeView } from "../../core/admin/views/nodes.ts";
import { overview } from "../../core/admin/views/overview.ts";
import {
  ephemeralPage,
  isSessionInSight,
  parseSessionId,
  sessionPage,
  sessionRow,
  sessionView,
} from "../../core/admin/views/sessions.ts";
import { userList } from "../../core/admin/views/users.ts";
import { isLoopback, parseHost } from "../../core/config/hosts.ts";
import type { Replica } from "../../core/server/replica.ts";
import { readJournal, SessionClients } from "../session-journal.ts";
import { type Handler, send, sendText, type Visit } from "./exchange.ts";
import { Peers } from "./peers.ts";

const API = "/dashboard/api/";
/** They show nothing that a grant covers. */
const ABOUT_THE_SERVER = ["overview", "members", "commands"];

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
  protected: [403, "This path is protected by an ACL. The dashboard shows only what you could read as a client."],
  secret: [403, "This node can hold what it takes to log in, so it is never shown. Users has the rest of it."],
  ungranted: [403, "This path is outside your grants."],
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
type Route = (call: Call, visit: Visit, peers: Peers) => object | undefined | Promise<object | undefined>;
type Routes = Readonly<Record<string, Route>>;

export function dashboardApi(subject: Subject): Handler {
  const peers = new Peers(subject);
  return async (url, request, response, visit) => {
    const name = url.pathname.startsWith(API) ? url.pathname.slice(API.length) : "";
    const [open, guarded] = [OPEN_ROUTES, TREE_ROUTES].map((routes) =>
      Object.hasOwn(routes, name) ? routes[name] : undefined,
    );
    const route = open ?? guarded;
    if (!route) return sendText(response, 404, "Not found");
    const call = new Call(url.searchParams, response);
    try {
      if (visit.mayBeRevoked && !ABOUT_THE_SERVER.includes(name))
        throw new Refusal(503, "This server cannot tell your grants without a quorum.");
      if (guarded) checkTreeAccess(visit, request);
      const answer = await route(call, visit, peers);
      if (!answer) throw new Refusal(...ABSENCES[absenceOf(visit, call.text("path")) ?? "missing"]);
      response.setHeader("Server-Timing", `work;dur=${call.workMs.toFixed(1)}`);
      if (!Buffer.isBuffer(answer)) return send(response, 200, "application/json", JSON.stringify(answer));
      send(response.setHeader("Content-Disposition", "attachment"), 200, "application/octet-stream", answer);
    } catch (error) {
      if (!(error instanceof Refusal)) throw error;
      sendText(response, error.status, error.message);
    }
  };
}

const OPEN_ROUTES: Routes = {
  overview: (_, visit) => overview(visit, visit.isProxied),
  members: (_call, _visit, peers) => peers.members(),
  commands: (_, visit): CommandList => ({
    url: visit.replica.config.admin.commandUrl,
    commands: JSON_COMMANDS.filter((command) => mayRun(visit, command)),
  }),
  users: (_, visit) => userList(visit),
  async sessions(call, visit, peers) {
    const { connections, silent } = await peers.census();
    const page = await call.finish(sessionPage(visit, call.text("contains"), call.text("after"), connections));
    return { ...page, silent };
  },
  async session(call, visit, peers) {
    const session = call.timed(() => sessionRow(visit.replica, call.session));
    if (session.timeoutMs === undefined) throw new Refusal(404, "There is no such session.");
    await checkSessionAccess(visit, peers, call.session);
    return peers.located({ session }, [session]);
  },
  async "session-end"(call, visit): Promise<SessionEnd> {
    const { replica } = visit;
    const view = await call.finish(sessionEndView(replica, call.session));
    if (!view.found) return view;
    const operator = replica.clients.endedByOperators.get(call.session);
    // Whose session it was is no longer known for sure, so a user is not told where it came from.
    const client = isConfined(visit) ? null : await pastClientOf(replica, hex(call.session), view.found.timeMs);
    return { ...view, found: { ...view.found, operator, client } };
  },
};

const TREE_ROUTES: Routes = {
  "ephemeral-page": ephemerals,
  ephemerals: async (call, visit, peers) => (await ephemerals(call, visit, peers)).paths,
  async node(call, visit, peers) {
    const node = await call.finish(nodeView(visit, call.text("path"), call.text("contains"), call.text("after")));
    return node && peers.located(node, [node.owner, ...node.children.map((child) => child.owner)]);
  },
  usage: (call, visit) => call.finish(usageView(visit, call.text("path"))),
  async changes(call, visit, peers) {
    const view = await call.finish(changesView(visit, call.text("path")));
    return view && { ...view, changes: await Promise.all(view.changes.map((each) => withClient(each, visit, peers))) };
  },
  async deletion(call, visit, peers) {
    const view = await call.finish(deletionView(visit, call.text("path")));
    if (!view?.found) return view;
    const last = await withClient(view.found.last, visit, peers);
    const client = last.client ?? (await pastClientOf(visit.replica, last.session, last.timeMs));
    return { ...view, found: { ...view.found, last: { ...last, client } } };
  },
  busiest: (_, visit, peers) => peers.busiest(visit),
  data(call, visit) {
    const path = call.text("path");
    return absenceOf(visit, path) ? undefined : Buffer.from(visit.replica.tree.data(path) ?? []);
  },
};

async function ephemerals(call: Call, visit: Visit, peers: Peers): Promise<ReturnType<typeof ephemeralPage>> {
  await checkSessionAccess(visit, peers, call.session);
  return call.timed(() => ephemeralPage(visit, call.session, Math.max(0, Number.parseInt(call.text("skip"), 10) || 0)));
}

async function withClient(change: ChangeView, { replica }: Visit, peers: Peers): Promise<ChangeView> {
  const { connection } = sessionView(replica, BigInt.asIntN(64, BigInt(change.session)));
  const found = connection ?? (await peers.census()).connections.get(change.session);
  return { ...change, client: found ? clientText(found) : null };
}

/** Only the session's last line is parsed, since a whole journal would hold up the server. */
async function pastClientOf({ config }: Replica, session: string, timeMs: number): Promise<string | null> {
  const journal = await readJournal(config.dataDir);
  const at = journal.lastIndexOf(` ${session} `);
  const line = at < 0 ? "" : journal.slice(journal.lastIndexOf("\n", at) + 1, journal.indexOf("\n", at) + 1);
  const note = new SessionClients([line]).at(session, timeMs);
  return note ? clientText(note) : null;
}

function clientText({ client, user }: Pick<ConnectionView, "client" | "user">): string {
  return user ? `${user}, ${client}` : client;
}

async function checkSessionAccess(visit: Visit, peers: Peers, id: SessionId): Promise<void> {
  if (isConfined(visit) && !isSessionInSight(visit, id, (await peers.census()).connections))
    throw new Refusal(403, "This session is not connected as your user.");
}

function checkTreeAccess(visit: Visit, request: IncomingMessage): void {
  const { config, clients } = visit.replica;
  const { treeBrowser, treeBrowserIsExplicit } = config.admin;
  // The default guards against callers who have not said who they are.
  const isKnown = !treeBrowserIsExplicit && visit.caller?.length;
  if (!treeBrowser && !isKnown) {
    throw new Refusal(
      403,
      "The tree browser is off. admin.treeBrowser=true turns it on for all who can reach this port.",
    );
  }
  // A web page can point a name of its own at 127.0.0.1 (DNS rebinding), but the browser still sends that name.
  const host = parseHost(request.headers.host?.replace(/:\d+$/, "") ?? "");
  if (!treeBrowserIsExplicit && !isKnown && !(host && isLoopback(host))) {
    throw new Refusal(
      403,
      "The tree browser answers only at a loopback address, unless admin.treeBrowser=true is set.",
    );
  }
  if (!isAdmitted(visit)) throw new Refusal(403, "This server admits no anonymous client, so it shows no node.");
  // Without a leader the tree may hold txns that were never committed.
  if (!clients.route.isServing) throw new Refusal(503, "This server is not serving clients.");
}
