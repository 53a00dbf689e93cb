import type { MemberView } from "../core/admin/views/members.ts";
import type { Overview } from "../core/admin/views/overview.ts";
import { browser, type Child, element, show } from "./dom.ts";
import { badge, bytes, count, duration, NONE, table, time } from "./parts.ts";

const SHOWN_ELECTIONS = 8;

export function showOverview(server: Overview): void {
  browser.document.title = `Zabra · server ${server.serverId} · ${server.mode}`;
  const about = element("span.faint", `up ${duration(server.uptimeMs)} · version ${server.version}`);
  show("identity", element("b", `server ${server.serverId}`), badge(server.mode), about);
  const figures = {
    "Last zxid": server.zxid,
    Nodes: count(server.nodes),
    Data: bytes(server.dataBytes),
    Sessions: count(server.sessions),
    "Connections here": count(server.connections),
    "Watches here": count(server.watches),
    "Free disk": server.freeDiskBytes === undefined ? NONE : bytes(server.freeDiskBytes),
  };
  show(
    "figures",
    ...Object.entries(figures).map(([name, value]) => element("div", element("dt", name), element("dd", value))),
  );
  const elections = server.elections
    .slice(0, SHOWN_ELECTIONS)
    .map(({ atMs, epoch, leader, durationMs, cause }) => [
      element("time", time(atMs)),
      `${epoch}`,
      `${leader}`,
      duration(durationMs),
      cause,
    ]);
  const none = server.mode === "standalone" ? "A standalone server holds no elections." : "None has been completed.";
  show("elections", table(["When", "#Epoch", "#Leader", "#Took", "Cause"], elections, none));
  show("alarm", alarmOf(server));
}

export function showMembers(members: readonly MemberView[]): void {
  const rows = members.map(({ id, host, isSelf, role, epoch, zxid, lag, note }) => [
    element("span", element("b", `${id}`), " ", element("span.faint", isSelf ? `${host} (this one)` : host)),
    element("span", badge(role), note && element("div.faint", note === "ECONNREFUSED" ? "connection refused" : note)),
    `${epoch ?? NONE}`,
    element("code", zxid ?? NONE),
    lag === null ? NONE : count(lag),
  ]);
  show("members", table(["Server", "Role", "#Epoch", "#Zxid", "#Lag"], rows));
}

function alarmOf({ mode, digestMismatches }: Overview): Child {
  if (mode === "looking" || mode === "read-only") return "This server has no quorum, and is looking for a leader.";
  return digestMismatches > 0 && "This server's tree has differed from its leader's. Its log has the first txn.";
}
