/** What the dashboard learns by asking the other members, Zabra or ZooKeeper, on their client ports. */

import {
  clientAddresses,
  type MemberView,
  memberViews,
  ownReport,
  type Report,
} from "../../core/admin/views/members.ts";
import type { SessionView } from "../../core/admin/views/sessions.ts";
import type { Replica } from "../../core/server/replica.ts";
import { askWord } from "../ask-word.ts";
import { type MemberStatus, survey, withLag } from "../survey.ts";

/** However many dashboards are open, a member is asked no more often than this. */
const SURVEY_KEPT_MS = 500;
const CONNECTIONS_KEPT_MS = 2000;
const CONNECTIONS_TIMEOUT_MS = 1000;

const CONS_LINE = /^ [^/\n]*\/(\S+)\[\w+\]\(.*?,sid=(0x[\da-f]+),/gm;

export class Peers {
  readonly members = shared(SURVEY_KEPT_MS, () => this.survey());
  private readonly connections = shared(CONNECTIONS_KEPT_MS, () => this.askConnections());

  constructor(private readonly replica: Replica) {}

  /** Fills in the sessions that are connected to other members, where those have `cons` in their whitelist. */
  async locate(sessions: readonly (SessionView | undefined)[]): Promise<void> {
    const elsewhere = sessions.flatMap((session) => (session && !session.connection ? session : []));
    if (elsewhere.length === 0) return;
    const connections = await this.connections();
    for (const session of elsewhere) session.connection = connections.get(session.id);
  }

  private async survey(): Promise<MemberView[]> {
    const { replica } = this;
    const addresses = clientAddresses(replica);
    const own = ownReport(replica);
    const others = await survey([...addresses.values()]);
    const role = own.role === "follower" || own.role === "observer" ? own.role : "looking";
    const self: MemberStatus = { ...own, role: own.role === "leader" ? own.role : role, server: "", connections: null };
    const [lagged, ...statuses] = withLag([self, ...others]);
    const ids = [...addresses.keys()];
    const reports = new Map<number, Report>([
      [replica.config.serverId, { ...own, lag: own.lag ?? lagged?.lag ?? null }],
    ]);
    for (const [index, status] of statuses.entries()) reports.set(ids[index] ?? -1, status);
    return memberViews(replica, reports);
  }

  private async askConnections(): Promise<Map<string, SessionView["connection"]>> {
    const connections = new Map<string, SessionView["connection"]>();
    await Promise.all(
      [...clientAddresses(this.replica)].map(async ([server, address]) => {
        const answer = await askWord(address, "cons", CONNECTIONS_TIMEOUT_MS).catch(() => "");
        for (const [, client = "", id = ""] of answer.matchAll(CONS_LINE)) connections.set(id, { server, client });
      }),
    );
    return connections;
  }
}

/** Callers share one result while it is on its way, and for a time after. */
function shared<Result>(keptMs: number, get: () => Promise<Result>): () => Promise<Result> {
  let result: Promise<Result> | undefined;
  const forget = (): void => {
    result = undefined;
  };
  return () => {
    result ??= get().finally(() => setTimeout(forget, keptMs).unref());
    return result;
  };
}
