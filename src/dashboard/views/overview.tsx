import { useContext } from "preact/hooks";
import type { ElectionView, MemberView, Overview } from "../../core/admin/views/answers.ts";
import { bytes, count, counted, duration, NONE, time } from "../format.ts";
import { api, useHeld, useLive } from "../live.ts";
import { ActionButton, type Proposal } from "../parts/actions.tsx";
import { Badge, Card, Frame, LiveCard, Server } from "../parts/frame.tsx";
import { type Column, Table } from "../parts/table.tsx";
import { Chart, LATENCY, type Sample, THROUGHPUT } from "./charts.tsx";

const SHOWN_ELECTIONS = 8;
/** The server itself waits three seconds for a member that hangs. */
const MEMBERS_PATIENCE_MS = 5000;

const MEMBER_COLUMNS: Column<MemberView>[] = [
  {
    heading: "Server",
    cell: ({ id, host, isSelf, note, trouble, role }) => (
      <>
        <b>{id}</b> <span class="faint">{isSelf ? `${host} (this one)` : host}</span>{" "}
        {role === "follower" && <ActionButton proposal={handover(id)}>Make leader…</ActionButton>}
        {note && <div class="detail warning">{note}</div>}
        {trouble && <div class="detail trouble">{trouble}</div>}
      </>
    ),
  },
  { heading: "Role", width: 8, cell: ({ role }) => <Badge kind={role} /> },
  { heading: "Epoch", width: 4, isNumber: true, cell: ({ epoch }) => epoch ?? NONE },
  { heading: "Zxid", width: 10, isNumber: true, cell: ({ zxid }) => <code class="id">{zxid ?? NONE}</code> },
  { heading: "Lag", width: 5, isNumber: true, cell: ({ lag }) => (lag === null ? NONE : count(lag)) },
];

const ELECTION_COLUMNS: Column<ElectionView>[] = [
  {
    heading: "When, and why",
    cell: ({ atMs, cause, hold, isRejoin }) => (
      <>
        <time>{time(atMs)}</time> <Badge kind={isRejoin ? "rejoin" : "election"} />
        <div class="cause">{cause}</div>
        {hold && hold.clients > 0 && <div class="detail hold">{holdText(hold)}</div>}
      </>
    ),
  },
  { heading: "Epoch", width: 4.5, isNumber: true, cell: ({ epoch }) => epoch },
  { heading: "Leader", width: 5, isNumber: true, cell: ({ leader }) => leader },
  { heading: "Took", width: 5.5, isNumber: true, cell: ({ durationMs }) => duration(durationMs) },
];

export function OverviewView({ samples }: { samples: readonly Sample[] }) {
  const live = useHeld(useContext(Server));
  const members = useLive<MemberView[]>(api("members"), { patienceMs: MEMBERS_PATIENCE_MS });
  const shownSamples = samples.filter(({ atMs }) => atMs <= (live.atMs ?? 0));
  const down = members.answer?.filter(({ role }) => role === "down");
  return (
    <Frame live={live} warnings={down?.map(({ id }) => `Server ${id} is down.`)}>
      {(server) => (
        <>
          <Figures server={server} />
          <div class="pair">
            <LiveCard title="Members" id="members" live={members}>
              {(items) => <Table columns={MEMBER_COLUMNS} items={items} keyOf={({ id }) => `${id}`} />}
            </LiveCard>
            <Card title="Elections and rejoins" id="elections">
              <Table
                columns={ELECTION_COLUMNS}
                items={server.elections.slice(0, SHOWN_ELECTIONS)}
                keyOf={({ atMs }) => `${atMs}`}
                ifEmpty={
                  server.mode === "standalone" ? "A standalone server holds no elections." : "None has been completed."
                }
              />
            </Card>
            <Card title="Throughput" id="throughput">
              <Chart series={THROUGHPUT} unit="/s" samples={shownSamples} />
            </Card>
            <Card title="Mean latency" id="latency">
              <Chart series={LATENCY} unit=" ms" samples={shownSamples} />
            </Card>
          </div>
        </>
      )}
    </Frame>
  );
}

function handover(server: number): Proposal {
  return {
    title: `Hand the lead to server ${server}?`,
    consequence: "Writes wait for a moment, and clients keep their sessions.",
    verb: "Move the leader",
    action: () => ({ kind: "transfer-leader", server }),
  };
}

function holdText({ clients, heldMs, answeredWrites, resentWrites }: NonNullable<ElectionView["hold"]>): string {
  const writes = `${count(answeredWrites)} already committed, ${count(resentWrites)} sent again`;
  return `Held ${counted(clients, "client")} here for ${duration(heldMs)}. Writes in flight: ${writes}.`;
}

function Figures({ server }: { server: Overview }) {
  const { member, authority } = server.certificateEndsMs ?? {};
  const figures = {
    "Last zxid": server.zxid,
    Nodes: count(server.nodes),
    Data: bytes(server.dataBytes),
    Sessions: count(server.sessions),
    "Connections here": count(server.connections),
    "Watches here": count(server.watches),
    "Free disk": server.freeDiskBytes === undefined ? NONE : bytes(server.freeDiskBytes),
    ...(member && { "Certificate lasts": timeLeft(member) }),
    ...(authority && { "Authority lasts": timeLeft(authority) }),
  };
  return (
    <dl id="figures">
      {Object.entries(figures).map(([name, value]) => (
        <div key={name}>
          <dt>{name}</dt>
          <dd>{value}</dd>
        </div>
      ))}
    </dl>
  );
}

function timeLeft(endMs: number): string {
  return endMs < Date.now() ? "ended" : duration(endMs - Date.now());
}
