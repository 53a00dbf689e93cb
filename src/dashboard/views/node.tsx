import type { ChildView, Located, NodeView, SessionView, Turn } from "../../core/admin/views/answers.ts";
import { childOf } from "../../protocol/paths.ts";
import { bytes, count, time } from "../format.ts";
import { api, useLive } from "../live.ts";
import { Badge, Card, Frame } from "../parts/frame.tsx";
import { AddressNote, Breadcrumbs, Filter, NodeLink, PathBox, SessionLink, whereabouts } from "../parts/links.tsx";
import { type Column, Pager, Table } from "../parts/table.tsx";
import { hrefOf, type Place } from "../place.ts";
import { waysOnFrom } from "./ended.tsx";
import { NodeChanges } from "./node-changes.tsx";
import { NodeData } from "./node-data.tsx";
import { RIGHTS_COLUMNS } from "./users.tsx";

const TURNS: Readonly<Record<Turn, string>> = {
  holds: "holds the lock",
  shares: "holds a read lock",
  leads: "leads",
  waits: "waits",
};

export function TreeView({ path, place }: { path: string; place: Place }) {
  const { contains = "", after = "" } = place;
  const live = useLive<Located<NodeView>>(api("node", { path, contains: contains.trim(), after }));
  const toolbar = (
    <>
      <Breadcrumbs place={{ view: "tree" }} path={path} />
      <a href={hrefOf({ view: "usage", path })}>What fills it</a>
      <PathBox view="tree" />
      <Filter place={place} hint="Filter" />
    </>
  );
  return (
    <Frame live={live} toolbar={toolbar} waysOn={waysOnFrom(path)}>
      {(node) => (
        <div class="columns">
          <Card title={`Children · ${count(node.stat.numChildren)}`} id="children">
            {node.hidden > 0 && <p class="note">Not shown: {count(node.hidden)} that you may not read.</p>}
            <AddressNote sessions={node.children.map(({ owner }) => owner)} silent={node.silent} />
            <Table
              key={live.source}
              columns={childColumns(node)}
              items={node.children}
              keyOf={({ name }) => name}
              ifEmpty={contains ? "None matches the filter." : "None to show."}
            />
            <Pager place={place} page={node} />
          </Card>
          <div class="stack side">
            {node.owner && (
              <Card title="Ephemeral, owned by">
                <Owner session={node.owner} />
                <AddressNote sessions={[node.owner]} silent={node.silent} />
              </Card>
            )}
            <NodeData node={node} />
            <Card title="Stat">
              <dl class="stat">
                {Object.entries(node.stat).map(([field, value]) => (
                  <div key={field}>
                    <dt>{field}</dt>
                    <dd>{field.endsWith("time") ? time(Number(value)) : value}</dd>
                  </div>
                ))}
              </dl>
            </Card>
            {node.rights && (
              <Card title="Who may, by grant and ACL" id="rights">
                <Table
                  columns={RIGHTS_COLUMNS}
                  items={node.rights}
                  keyOf={({ who }) => who}
                  ifEmpty="Only operators."
                />
              </Card>
            )}
            <Card title="ACL">
              <Table
                columns={RIGHTS_COLUMNS}
                items={node.acl.map(({ scheme, id, perms }) => ({ who: `${scheme}:${id}`, perms }))}
                keyOf={JSON.stringify}
              />
            </Card>
          </div>
          <NodeChanges path={path} />
        </div>
      )}
    </Frame>
  );
}

function childColumns({ path, children }: NodeView): Column<ChildView>[] {
  const turn: Column<ChildView> = {
    heading: "Turn",
    width: 12.5,
    cell: ({ turn }) => turn && <Badge kind={turn}>{TURNS[turn]}</Badge>,
  };
  const owner: Column<ChildView> = {
    heading: "Owner",
    width: 15.5,
    cell: ({ owner }) => owner && <Owner session={owner} />,
  };
  return [
    { heading: "Name", cell: ({ name }) => <NodeLink path={childOf(path, name)} name={name} /> },
    ...(children.some((child) => child.turn) ? [turn] : []),
    ...(children.some((child) => child.owner) ? [owner] : []),
    { heading: "Data", width: 6, isNumber: true, cell: ({ dataLength }) => bytes(dataLength) },
    { heading: "Children", width: 6, isNumber: true, cell: ({ numChildren }) => count(numChildren) },
  ];
}

function Owner({ session }: { session: SessionView }) {
  return (
    <div class="owner">
      <SessionLink id={session.id} />
      <div class="detail faint">{whereabouts(session)}</div>
    </div>
  );
}
