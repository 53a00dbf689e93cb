import { useContext } from "preact/hooks";
import type { Busiest, ClientLoad, Load, PathLoad } from "../../core/admin/views/answers.ts";
import { brief, bytes, count, duration } from "../format.ts";
import { api, useLive } from "../live.ts";
import { Card, Frame, Server } from "../parts/frame.tsx";
import { Choice, Name, NodeLink, SessionLink } from "../parts/links.tsx";
import { type Column, Table } from "../parts/table.tsx";
import type { Place } from "../place.ts";

const EVERY_MS = 2000;
/** The server counts first, and waits for the other members. */
const PATIENCE_MS = 5000;
const SHOWN_ROWS = 25;
const FIGURES = ["requests", "bytes", "watches"] as const;

const LOAD_COLUMNS: Column<Load>[] = [
  { heading: "Requests/s", width: 7, isNumber: true, cell: (load) => brief(load.requests) },
  { heading: "Bytes/s", width: 6.5, isNumber: true, cell: (load) => bytes(load.bytes) },
  { heading: "Watches", width: 6, isNumber: true, cell: (load) => count(load.watches) },
];

const CLIENT_COLUMNS: Column<ClientLoad>[] = [
  {
    heading: "Client",
    cell: ({ session, client, server, path, sessions, hasLeft, user }) => (
      <>
        <SessionLink id={session} />
        {hasLeft && (
          <span class="detail faint">
            {sessions > 1 ? ` and ${count(sessions - 1)} more that have left` : " has left"}
          </span>
        )}
        <div class="detail faint">{`${user ? `${user}, ` : ""}${sessions > 1 ? hostOf(client) : client} at server ${server}`}</div>
        <div class="detail faint">
          {path ? (
            <>
              mostly <Name name={path} />
            </>
          ) : (
            "no request with a path"
          )}
        </div>
      </>
    ),
  },
  ...LOAD_COLUMNS,
];

const PATH_COLUMNS: Column<PathLoad>[] = [
  { heading: "Path", cell: ({ path }) => <NodeLink path={path.replace(/\/[^/]*\*$/, "") || "/"} name={path} /> },
  ...LOAD_COLUMNS,
];

export function BusiestView({ place }: { place: Place }) {
  const live = useLive<Busiest>(api("busiest"), { everyMs: EVERY_MS, patienceMs: PATIENCE_MS });
  const server = useContext(Server).answer;
  const by = FIGURES.find((figure) => figure === place.by) ?? "requests";
  const top = <Item extends Load>(items: readonly Item[]) =>
    items.toSorted((a, b) => b[by] - a[by]).slice(0, SHOWN_ROWS);
  const warnings = live.answer?.silent.map(
    ({ server, cause }) => `The clients of server ${server} are not counted: ${cause}.`,
  );
  return (
    <Frame
      live={live}
      loading="Counting…"
      toolbar={<Choice place={place} chosen={by} options={FIGURES} />}
      warnings={warnings}
    >
      {({ seconds, total, clients, paths }) => (
        <>
          <p>
            {`${server?.isLocked && !server.visitor?.isOperator ? "Your" : "All"} clients: ${brief(total.requests)} requests/s · ${bytes(total.bytes)}/s · ${count(total.watches)} watches`}{" "}
            <span class="faint">
              over the last {duration(1000 * seconds)}. Requests are counted only while someone looks.
            </span>
          </p>

          <div class="pair">
            <Card title="Busiest clients" id="clients">
              <Table
                key={by}
                columns={CLIENT_COLUMNS}
                items={top(clients)}
                keyOf={({ server, session, client, hasLeft, user }) =>
                  `${server} ${user} ${hasLeft ? hostOf(client) : session}`
                }
                ifEmpty="None is busy."
              />
            </Card>
            <Card title="Busiest paths" id="paths">
              <Table
                key={by}
                columns={PATH_COLUMNS}
                items={top(paths)}
                keyOf={({ path }) => path}
                ifEmpty="None is busy."
              />
              {paths.some(({ path }) => path.endsWith("*")) && (
                <p class="note">A star stands for sequence numbers, or for names that are protected.</p>
              )}
            </Card>
          </div>
        </>
      )}
    </Frame>
  );
}

function hostOf(client: string): string {
  return client.replace(/:\d+$/, "");
}
