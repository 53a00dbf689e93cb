/** What the dashboard learns by asking the other members, Zabra or ZooKeeper. */

import { addUp, confinedTo, measureActivity } from "../../core/admin/insight/activity.ts";
import { NEEDS_CERTIFICATE, type Subject } from "../../core/admin/subject.ts";
import { isConfined, type Viewer } from "../../core/admin/views/access.ts";
import type {
  Activity,
  Busiest,
  ConnectionView,
  Located,
  MemberView,
  SessionView,
  SilentMember,
} from "../../core/admin/views/answers.ts";
import { clientAddresses, type MemberStatus, memberViews, ownReport } from "../../core/admin/views/members.ts";
import { listablePartOf } from "../../core/admin/views/public-paths.ts";
import type { Elsewhere } from "../../core/admin/views/sessions.ts";
import { type Ask, askerAt } from "../ask-word.ts";
import { askActivity } from "../busiest.ts";
import { refusalIn, surveyBy, withLag } from "../survey.ts";

/** However many dashboards are open, a member is asked no more often than this. */
const SURVEY_KEPT_MS = 500;
const CONNECTIONS_KEPT_MS = 2000;
/** A longer list costs its member more, and is asked for less often. */
const KEPT_MS_PER_CONNECTION = 1;
const CONNECTIONS_TIMEOUT_MS = 1000;

const NO_PORT = "its server line names no plain client port to ask at";
const CONS_LINE = /^ [^/\n]*\/(\S+)\[\w+\]\(.*?,sid=(0x[\da-f]+),.*?(?:,user=([^,\n]*))?\)$/gm;

/** The clients of the other members, as far as those told. */
interface Census {
  readonly connections: Elsewhere;
  readonly silent: readonly SilentMember[];
}

export class Peers {
  readonly members = shared(
    () => this.survey(),
    () => SURVEY_KEPT_MS,
  );
  readonly census = shared(
    () => this.takeCensus(),
    ({ connections }) => Math.max(CONNECTIONS_KEPT_MS, connections.size * KEPT_MS_PER_CONNECTION),
  );

  constructor(private readonly subject: Subject) {}

  /** Fills in those of an answer's sessions that are connected to other members, and says which did not tell. */
  async located<Answer>(answer: Answer, sessions: readonly (SessionView | undefined)[]): Promise<Located<Answer>> {
    const elsewhere = sessions.flatMap((session) => (session && !session.connection ? session : []));
    if (elsewhere.length === 0) return { ...answer, silent: [] };
    const { connections, silent } = await this.census();
    for (const session of elsewhere) session.connection = connections.get(session.id);
    return { ...answer, silent };
  }

  /** This member and the others, with the paths that the viewer may see. */
  async busiest(viewer: Viewer): Promise<Busiest> {
    const { serverId } = this.subject.replica.config;
    const shown = (path: string): string => (this.asksAsMember ? listablePartOf(viewer, path, "reading") : path);
    const cut = (whole: Activity): Activity => ({
      ...whole,
      clients: whole.clients.map((load) => ({ ...load, path: load.path && shown(load.path) })),
      paths: whole.paths.map((load) => ({ ...load, path: shown(load.path) })),
    });
    const answers = await Promise.all([
      new Promise<Activity>((resolve) => measureActivity(viewer, resolve)).then((answer) => ({
        server: serverId,
        answer,
      })),
      ...this.others().map(async ([server, ask]) => {
        const answer = ask ? await askActivity(ask, await surveyBy(`${server}`, ask)) : NO_PORT;
        return { server, answer: typeof answer === "string" ? answer : cut(answer) };
      }),
    ]);
    const all = answers.flatMap(({ answer }) => (typeof answer === "string" ? [] : answer));
    return {
      ...addUp(isConfined(viewer) ? all.map((each) => confinedTo(viewer, each)) : all),
      silent: answers.flatMap(({ server, answer }) => (typeof answer === "string" ? { server, cause: answer } : [])),
    };
  }

  /** A plain client port will do where there is one that is open, and ZooKeeper answers there too. */
  private get asksAsMember(): boolean {
    const { replica, machine } = this.subject;
    return machine.askMember !== undefined && (!replica.config.clientAddress || replica.tree.grants !== undefined);
  }

  /** Each other member, and the way to ask it if there is one. */
  private others(): [id: number, ask: Ask | undefined][] {
    const { replica, machine } = this.subject;
    const addresses = clientAddresses(replica);
    const members = [...(replica.roster?.committed.members.values() ?? [])];
    return members
      .filter(({ id }) => id !== replica.config.serverId)
      .map((member) => {
        const asMember: Ask = (word, timeoutMs) =>
          new Promise((resolve, reject) =>
            machine.askMember?.(member, word, timeoutMs, (answer) =>
              typeof answer === "string" ? resolve(answer) : reject(answer.cause ?? answer),
            ),
          );
        const address = addresses.get(member.id);
        return [member.id, this.asksAsMember ? asMember : address && askerAt(address)];
      });
  }

  private async survey(): Promise<MemberView[]> {
    const { replica } = this.subject;
    const askers = new Map(this.others().flatMap(([id, ask]) => (ask ? [[id, ask]] : [])));
    const own = ownReport(replica);
    const others = await Promise.all([...askers].map(([id, ask]) => surveyBy(`${id}`, ask)));
    const [lagged, ...statuses] = withLag([own, ...others]);
    const ids = [...askers.keys()];
    const reports = new Map<number, MemberStatus>([
      [replica.config.serverId, { ...own, lag: own.lag ?? lagged?.lag ?? null }],
    ]);
    for (const [index, status] of statuses.entries()) reports.set(ids[index] ?? -1, reportOf(status));
    return memberViews(replica, reports);
  }

  private async takeCensus(): Promise<Census> {
    const connections = new Map<string, ConnectionView>();
    const silent = await Promise.all(
      this.others().map(async ([server, ask]) => {
        const answer = await askConnections(ask);
        if (typeof answer !== "string") return { server, cause: answer.cause };
        for (const [, client = "", id = "", user] of answer.matchAll(CONS_LINE))
          connections.set(id, { server, client, user: user && decodeURIComponent(user) });
        return [];
      }),
    );
    return { connections, silent: silent.flat() };
  }
}

async function askConnections(ask: Ask | undefined): Promise<string | { cause: string }> {
  if (!ask) return { cause: NO_PORT };
  const answer = await ask("cons", CONNECTIONS_TIMEOUT_MS).catch(() => "");
  if (answer.includes("not in the whitelist")) return { cause: "its 4lw.commands.whitelist does not allow cons" };
  if (answer.includes("not currently serving")) return { cause: "it is not serving" };
  // A list without a connection is one empty line.
  return /^\s/.test(answer) ? answer : { cause: refusalIn(answer) ?? "it does not answer on a plain client port" };
}

/** What takes a connection and will not answer us, as a TLS port does not, may be a healthy member. */
function reportOf({ role, epoch, zxid, lag, note, trouble }: MemberStatus): MemberStatus {
  // The rest of what it has told was meant for a member.
  const status = { role, epoch, zxid, lag, note, trouble };
  if (status.note === "ECONNREFUSED") return { ...status, note: "connection refused" };
  return ["TLS", NEEDS_CERTIFICATE].some((sign) => status.note?.includes(sign))
    ? { ...status, role: "unknown" }
    : status;
}

/** Callers share one result while it is on its way, and for a time after. */
function shared<Result>(get: () => Promise<Result>, keptMs: (result: Result) => number): () => Promise<Result> {
  let pending: Promise<Result> | undefined;
  const forget = (): void => {
    pending = undefined;
  };
  return () => {
    if (!pending) {
      pending = get();
      pending.then((result) => setTimeout(forget, keptMs(result)).unref(), forget);
    }
    return pending;
  };
}
