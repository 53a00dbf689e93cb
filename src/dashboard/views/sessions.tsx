import type { EphemeralPage, Located, SessionDetail, SessionPage, SessionRow } from "../../core/admin/views/answers.ts";
import { count, counted, duration, NONE } from "../format.ts";
import { api, useLive } from "../live.ts";
import { ActionButton, type Proposal } from "../parts/actions.tsx";
import { Card, Frame, LiveCard } from "../parts/frame.tsx";
import { AddressNote, Filter, NodeLink, SessionLink, whereabouts } from "../parts/links.tsx";
import { type Column, Pager, Table } from "../parts/table.tsx";
import type { Place } from "../place.ts";
import { EndedSession } from "./ended.tsx";

const COLUMNS: Column<SessionRow>[] = [
  { heading: "Session", width: 15, cell: ({ id }) => <SessionLink id={id} /> },
  { heading: "Client", cell: whereabouts },
  { heading: "Timeout", width: 7, isNumber: true, cell: ({ timeoutMs }) => (timeoutMs ? duration(timeoutMs) : NONE) },
  { heading: "Ephemerals", width: 8, isNumber: true, cell: ({ ephemerals }) => count(ephemerals) },
];

const PATH_COLUMNS: Column<string>[] = [{ heading: "Path, oldest first", cell: (path) => <NodeLink path={path} /> }];

export function SessionListView({ place }: { place: Place }) {
  const { contains = "", after = "" } = place;
  const live = useLive<Located<SessionPage>>(api("sessions", { contains, after }));
  return (
    <Frame live={live} toolbar={<Filter place={place} hint="Filter by id, address or user" />}>
      {({ sessions, silent, ...page }) => (
        <Card title="Sessions">
          <AddressNote sessions={sessions} silent={silent} />
          <Table
            key={live.source}
            columns={COLUMNS}
            items={sessions}
            keyOf={({ id }) => id}
            ifEmpty={contains.trim() ? "None matches the filter." : "There are none."}
          />
          {sessions.length === 0 && contains.trim() && silent.length > 0 && (
            <p class="note">
              The addresses of some clients could not be searched.
              {silent.map(({ server, cause }) => ` Server ${server} does not tell: ${cause}.`)}
            </p>
          )}
          <Pager place={place} page={page} />
        </Card>
      )}
    </Frame>
  );
}

export function SessionPageView({ id, place }: { id: string; place: Place }) {
  const live = useLive<Located<SessionDetail>>(api("session", { session: id }));
  const skipped = Number(place.after) || 0;
  const ephemerals = useLive<EphemeralPage>(api("ephemeral-page", { session: id, skip: `${skipped}` }));
  return (
    <Frame live={live} toolbar={<h2>Session {id}</h2>} waysOn={{ 404: <EndedSession id={id} /> }}>
      {({ session, silent }) => (
        <>
          <Card title="Its client" aside={<ActionButton proposal={ending(session)}>End it…</ActionButton>}>
            <Table columns={COLUMNS} items={[session]} keyOf={({ id }) => id} />
            <AddressNote sessions={[session]} silent={silent} />
          </Card>
          <LiveCard title="Its ephemeral nodes" id="ephemerals" live={ephemerals}>
            {({ paths, hidden, ...page }) => (
              <div>
                {hidden > 0 && <p class="note">Not shown: {count(hidden)} at or under a protected node.</p>}
                <Table
                  key={ephemerals.source}
                  columns={PATH_COLUMNS}
                  items={paths}
                  keyOf={String}
                  ifEmpty="None to show."
                />
                <Pager place={place} page={page} />
              </div>
            )}
          </LiveCard>
        </>
      )}
    </Frame>
  );
}

function ending(session: SessionRow): Proposal {
  const lost = counted(session.ephemerals, "ephemeral node");
  return {
    title: `End session ${session.id}?`,
    consequence: `Its client (${whereabouts(session)}) is told that it has expired, and loses its ${lost}, and so its locks.`,
    verb: "End the session",
    action: () => ({ kind: "end-session", session: session.id }),
  };
}
