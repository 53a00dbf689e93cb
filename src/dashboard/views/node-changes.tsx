import type { ChangeView, RecentChanges } from "../../core/admin/views/answers.ts";
import { nameOf } from "../../protocol/paths.ts";
import { time } from "../format.ts";
import { api, useLive } from "../live.ts";
import { LiveCard } from "../parts/frame.tsx";
import { Name, SessionLink } from "../parts/links.tsx";
import { type Column, Table } from "../parts/table.tsx";

const EVERY_MS = 2000;

const VERBS: Readonly<Record<ChangeView["op"], string>> = {
  create: "created",
  set: "set",
  setAcl: "set the ACL of",
  delete: "deleted",
};

export function NodeChanges({ path }: { path: string }) {
  const live = useLive<RecentChanges>(api("changes", { path }), { everyMs: EVERY_MS });
  return (
    <LiveCard title="Recent changes" id="changes" live={live}>
      {({ changes, sinceMs, isCut }) => (
        <div>
          <p class="note">
            {isCut ? `Only the newest ${changes.length} changes` : "The changes"} of this node and its children
            {sinceMs !== undefined && `, back to ${time(sinceMs)}`}. <code>zabra history</code> finds older ones.
          </p>
          <Table columns={columnsOf(path)} items={changes} keyOf={keysOf(changes)} ifEmpty="None." />
        </div>
      )}
    </LiveCard>
  );
}

/** A multi may change one node twice, so a change is known by its place within its txn. */
function keysOf(changes: readonly ChangeView[]): (change: ChangeView) => string {
  return (change) =>
    `${change.zxid} ${changes.indexOf(change) - changes.findIndex(({ zxid }) => zxid === change.zxid)}`;
}

function columnsOf(shown: string): Column<ChangeView>[] {
  return [
    {
      heading: "Change",
      cell: ({ op, path, cause }) => (
        <>
          {VERBS[op]} {path === shown ? "this node" : <Name name={nameOf(path)} />}
          {cause && <div class="detail faint">{cause}</div>}
        </>
      ),
    },
    {
      heading: "When",
      width: 16,
      cell: ({ timeMs, zxid }) => (
        <>
          <time>{time(timeMs)}</time>
          <div class="detail faint">{zxid}</div>
        </>
      ),
    },
    {
      heading: "By",
      width: 15.5,
      cell: ({ session, client }) => (
        <>
          {session === "0x0" ? "the server" : <SessionLink id={session} />}
          <div class="detail faint">{client}</div>
        </>
      ),
    },
  ];
}
