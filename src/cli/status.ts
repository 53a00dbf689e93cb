import type { Command } from "commander";
import { hex } from "../base/zxid.ts";
import { leads, type MemberStatus } from "../node/survey.ts";
import { addressesOf, findMembers } from "./members.ts";
import { jsonLine, printable } from "./shell/format.ts";
import { clientSettings } from "./shell/settings.ts";
import { tableText } from "./table.ts";

interface StatusOptions {
  readonly server: string;
  readonly json?: boolean;
  readonly clientConfiguration?: string;
}

interface Row extends Omit<MemberStatus, "role" | "standing" | "trouble"> {
  readonly role: MemberStatus["role"] | "non-member" | "unknown";
}

export function define(command: Command): void {
  command
    .option("--server <host:port,...>", "the client addresses of one or more members", "localhost:2181")
    .option("--json", "print an array with an object for each member")
    .option("--client-configuration <file>", "TLS properties, as for `zabra cli`")
    .action(showStatus);
}

async function showStatus({ server, json, clientConfiguration }: StatusOptions): Promise<void> {
  const { found, unlocated } = await findMembers(
    addressesOf(server),
    await clientSettings(clientConfiguration, process.env),
  );
  const leadersList = found.find(({ status }) => status.role === "leader")?.status.standing?.members ?? [];
  const rows = found.map(({ status }) => rowOf(status, leadersList));
  for (const { id, host } of unlocated) {
    const note = `server.${id} names no client port; give its address with --server`;
    rows.push({ server: host, role: "unknown", epoch: null, zxid: null, lag: null, connections: null, note });
  }
  console.log(json ? jsonLine(rows) : printable(tableOf(rows)));
  // A learner serves only under a leader, which may be among those that could not be asked.
  const hasHiddenLeader = unlocated.length > 0 && rows.some(({ role }) => role === "follower" || role === "observer");
  if (hasHiddenLeader || found.some(({ status }) => leads(status))) return;
  console.error("zabra: none of these servers leads or stands alone");
  process.exitCode = 1;
}

/** A server that was removed while it was down does not know of it, so the leader's list counts too. */
function rowOf({ standing, trouble, note, ...status }: MemberStatus, leadersList: readonly { id: number }[]): Row {
  const isOutsider =
    standing && (leadersList.length > 0 ? leadersList.every(({ id }) => id !== standing.id) : !standing.isMember);
  const notes = [
    note,
    trouble,
    isOutsider ? `server ${standing.id} has been removed, or is yet to be added` : undefined,
  ];
  return {
    ...status,
    role: isOutsider ? "non-member" : status.role,
    note: notes.filter(Boolean).join("; ") || undefined,
  };
}

function tableOf(rows: readonly Row[]): string {
  return tableText(
    ["SERVER", "ROLE", "EPOCH", "ZXID", "LAG", "CONNECTIONS", ""],
    rows.map(({ server, role, epoch, zxid, lag, connections, note = "" }) => [
      server,
      role,
      epoch,
      zxid === null ? null : hex(zxid),
      lag,
      connections,
      note,
    ]),
  );
}
