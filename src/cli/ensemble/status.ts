import { X509Certificate } from "node:crypto";
import type { Command } from "commander";
import { hex } from "../../base/zxid.ts";
import { expiryNotice } from "../../core/auth/expiry.ts";
import { leads, type SurveyedMember } from "../../node/survey.ts";
import { INCOMPLETE } from "../common/exit-status.ts";
import { finderOf } from "../common/operator.ts";
import { addClientOptions } from "../common/remote.ts";
import { tableText } from "../common/table.ts";
import { jsonLine, printable } from "../shell/format.ts";

interface Row extends Omit<SurveyedMember, "role" | "standing" | "trouble"> {
  readonly role: SurveyedMember["role"] | "non-member" | "unknown";
}

export function define(command: Command): void {
  command
    .option("--server <host:port,...>", "the client addresses of one or more members", "localhost:2181")
    .option("--json", "print an array with an object for each member");
  addClientOptions(command).action(showStatus);
}

async function showStatus({ json }: { readonly json?: boolean }, command: Command): Promise<void> {
  const finder = await finderOf(command);
  const { found, unlocated, whyUnlisted } = await finder.find();
  const leadersList = found.find(({ status }) => status.role === "leader")?.status.standing?.members ?? [];
  const rows = found.map(({ status }) => rowOf(status, leadersList));
  for (const { id, host } of unlocated) {
    const note = `server.${id} names no client port; give its address with --server`;
    rows.push({ server: host, role: "unknown", epoch: null, zxid: null, lag: null, connections: null, note });
  }
  console.log(json ? jsonLine(rows) : printable(tableOf(rows)));
  const { tls } = finder.options;
  const own = typeof tls === "object" && typeof tls.cert === "string" && new X509Certificate(tls.cert);
  const expiry = own && expiryNotice("your own certificate", Date.parse(own.validTo), Date.now());
  if (expiry) console.error(`zabra: ${expiry}`);
  if (whyUnlisted) console.error(printable(`zabra: there may be other members: ${whyUnlisted}`));
  // A learner serves only under a leader, which may be among those that could not be asked.
  const hasLearner = rows.some(({ role }) => role === "follower" || role === "observer");
  const hasHiddenLeader = hasLearner && (unlocated.length > 0 || whyUnlisted !== undefined);
  const doubtful = rows.filter(({ role }) => role === "down" || role === "looking" || role === "unknown");
  if (!hasHiddenLeader && !found.some(({ status }) => leads(status))) {
    console.error("zabra: none of these servers leads or stands alone");
    process.exitCode = 1;
  } else if (doubtful.length > 0 || whyUnlisted) {
    for (const { server, role } of doubtful) console.error(printable(`zabra: ${server} is ${role}`));
    process.exitCode = INCOMPLETE;
  }
}

/** A server that was removed while it was down does not know of it, so the leader's list counts too. */
function rowOf({ standing, trouble, note, ...status }: SurveyedMember, leadersList: readonly { id: number }[]): Row {
  const isOutsider =
    standing && (leadersList.length > 0 ? leadersList.every(({ id }) => id !== standing.id) : !standing.isMember);
  const notes = [
    note,
    trouble,
    standing?.progress,
    standing?.pendingEdit,
    standing?.expiry,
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
