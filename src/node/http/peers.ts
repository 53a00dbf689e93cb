/** What the dashboard learns by asking the other members, Zabra or ZooKeeper, on their client ports. */

import type { Address } from "../../base/ports.ts";
import type { ConnectionView, Located, MemberView, SessionView, SilentMember } from "../../core/admin/views/answers.ts";
import { clientAddresses, type MemberStatus, memberViews, ownReport } from "../../core/admin/views/members.ts";
import type { Elsewhere } from "../../core/admin/views/sessions.ts";
import type { Replica } from "../../core/server/replica.ts";
import { askWord } from "../ask-word.ts";
import { surveyOne, withLag } from "../survey.ts";

/** However many dashboards are open, a member is asked no more often than this. */
const SURVEY_KEPT_MS = 500;
const CONNECTIONS_KEPT_MS = 2000;
/** A longer list costs its member more, and is asked for less often. */
const KEPT_MS_PER_CONNECTION = 1;
const CONNECTIONS_TIMEOUT_MS = 1000;

const CONS_LINE = /^ [^/\n]*\/(\S+)\[\w+\]\(.*?,sid=(0x[\da-f]+),/gm;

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

  constructor(private readonly replica: Replica) {}

  /** Fills in those of an answer's sessions that are connected to other members, and says which did not tell. */
  async located<Answer>(answer: Answer, sessions: readonly (SessionView | undefined)[]): Promise<Located<Answer>> {
    const elsewhere = sessions.flatMap((session) => (session && !session.connection ? session : []));
    if (elsewhere.length === 0) return { ...answer, silent: [] };
    const { connections, silent } = await this.census();
    for (const session of elsewhere) session.connection = connections.get(session.id);
    return { ...answer, silent };
  }

  private async survey(): Promise<MemberView[]> {
    const { replica } = this;
    const addresses = clientAddresses(replica);
    const own = ownReport(replica);
    const others = await Promise.all([...addresses.values()].map((address) => surveyOne(address)));
    const [lagged, ...statuses] = withLag([own, ...others]);
    const ids = [...addresses.keys()];
    const reports = new Map<number, MemberStatus>([
      [replica.config.serverId, { ...own, lag: own.lag ?? lagged?.lag ?? null }],
    ]);
    for (const [index, status] of statuses.entries()) reports.set(ids[index] ?? -1, reportOf(status));
    return memberViews(replica, reports);
  }

  private async takeCensus(): Promise<Census> {
    const { roster, config } = this.replica;
    const addresses = clientAddresses(this.replica);
    const others = [...(roster?.committed.members.keys() ?? [])].filter((id) => id !== config.serverId);
    const connections = new Map<string, ConnectionView>();
    const silent = await Promise.all(
      others.map(async (server) => {
        const answer = await askConnections(addresses.get(server));
        if (typeof answer !== "string") return { server, cause: answer.cause };
        for (const [, client = "", id = ""] of answer.matchAll(CONS_LINE)) connections.set(id, { server, client });
        return [];
      }),
    );
    return { connections, silent: silent.flat() };
  }
}

async function askConnections(address: Address | undefined): Promise<string | { cause: string }> {
  if (!address) return { cause: "its server line names no plain client port to ask at" };
  const answer = await askWord(address, "cons", CONNECTIONS_TIMEOUT_MS).catch(() => "");
  if (answer.includes("not in the whitelist")) return { cause: "its 4lw.commands.whitelist does not allow cons" };
  if (answer.includes("not currently serving")) return { cause: "it is not serving" };
  // The list has at least the connection that asks.
  return answer.startsWith(" ") ? answer : { cause: "it does not answer on a plain client port" };
}

/** What takes a connection and does not speak plain text, as a TLS port does, may be a healthy member. */
function reportOf(status: MemberStatus): MemberStatus {
  if (status.note === "ECONNREFUSED") return { ...status, note: "connection refused" };
  return status.note?.includes("TLS") ? { ...status, role: "unknown" } : status;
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
