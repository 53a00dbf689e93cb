/** Who may do what. */

import type { Rights, UserList, UserView } from "../../core/admin/views/answers.ts";
import { count, NONE } from "../format.ts";
import { api, useLive } from "../live.ts";
import { Card, Frame } from "../parts/frame.tsx";
import { NodeLink } from "../parts/links.tsx";
import { type Column, Table } from "../parts/table.tsx";

/** By bit, lowest first. */
const PERMISSIONS = ["read", "write", "create", "delete", "admin"];

const LIMITS: Readonly<Record<string, string>> = { connections: "connections", watches: "watches", rate: "requests/s" };

const COLUMNS: Column<UserView>[] = [
  { heading: "User", width: 12, cell: ({ name }) => <b>{name}</b> },
  { heading: "May", cell: ({ grants }) => (grants.length === 0 ? "nothing" : <Grants grants={grants} />) },
  { heading: "Logs in with", cell: ({ logins }) => lines(logins) },
  {
    heading: "Limits on each member",
    width: 12,
    cell: ({ limits }) => lines(Object.entries(limits).map(([kind, most]) => `${count(most)} ${LIMITS[kind] ?? kind}`)),
  },
];

export const RIGHTS_COLUMNS: Column<Rights>[] = [
  { heading: "Who", cell: ({ who }) => <code>{who}</code> },
  { heading: "May", cell: ({ perms }) => PERMISSIONS.filter((_, bit) => perms & (1 << bit)).join(", ") },
];

export function UsersView() {
  return (
    <Frame live={useLive<UserList>(api("users"))}>
      {({ users, operators }) => (
        <>
          <Card title={operators ? "Users" : "You"} id="users">
            <p class="note">A grant covers its subtree. An operation needs the grant and the node's ACL too.</p>
            <Table
              columns={COLUMNS}
              items={users}
              keyOf={({ name }) => name}
              ifEmpty="None yet. zabra user add makes one."
            />
          </Card>
          {operators && (
            <Card title="Operators, who may do everything" id="operators">
              {lines(operators)}
            </Card>
          )}
        </>
      )}
    </Frame>
  );
}

/** The way on from a path that lies outside them. */
export function OwnGrants() {
  const { answer } = useLive<UserList>(api("users"), { everyMs: Infinity });
  const grants = answer && !answer.operators ? answer.users.flatMap((user) => user.grants) : [];
  if (grants.length === 0) return null;
  return (
    <Card title="Your grants" id="grants">
      <Grants grants={grants} />
    </Card>
  );
}

function Grants({ grants }: Pick<UserView, "grants">) {
  return (
    <>
      {grants.map(({ path, access }) => (
        <div key={path}>
          {access === "rw" ? "read and write" : "read"} <NodeLink path={path} />
        </div>
      ))}
    </>
  );
}

function lines(texts: readonly string[]) {
  return texts.length === 0 ? NONE : texts.map((text) => <div key={text}>{text}</div>);
}
