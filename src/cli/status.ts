import type { Command } from "commander";
import { FatalError, messageOf } from "../base/assert.ts";
import type { Address } from "../base/ports.ts";
import { hex } from "../base/zxid.ts";
import { parseConnectString } from "../client/connect-string.ts";
import { leads, type MemberStatus, survey } from "../node/survey.ts";
import { jsonLine, printable } from "./shell/format.ts";
import { clientSettings } from "./shell/settings.ts";

interface StatusOptions {
  readonly server: string;
  readonly json?: boolean;
  readonly clientConfiguration?: string;
}

export function define(command: Command): void {
  command
    .option("--server <host:port,...>", "the members' client addresses", "localhost:2181")
    .option("--json", "print an array with an object for each member")
    .option("--client-configuration <file>", "TLS properties, as for `zabra cli`")
    .action(showStatus);
}

async function showStatus({ server, json, clientConfiguration }: StatusOptions): Promise<void> {
  const { tls } = await clientSettings(clientConfiguration, process.env);
  const members = await survey(addressesOf(server), tls);
  console.log(json ? jsonLine(members) : printable(tableOf(members)));
  if (members.some(leads)) return;
  console.error("zabra: none of these servers leads or stands alone");
  process.exitCode = 1;
}

function addressesOf(connectString: string): Address[] {
  try {
    return parseConnectString(connectString).addresses;
  } catch (error) {
    throw new FatalError(messageOf(error));
  }
}

function tableOf(members: readonly MemberStatus[]): string {
  const heading = ["SERVER", "ROLE", "EPOCH", "ZXID", "LAG", "CONNECTIONS", ""];
  const rows = members.map(({ server, role, epoch, zxid, lag, connections, note = "" }) =>
    [server, role, epoch, zxid === null ? null : hex(zxid), lag, connections, note].map((cell) => `${cell ?? "-"}`),
  );
  const table = [heading, ...rows];
  const widths = heading.map((_, column) => Math.max(...table.map((row) => row[column]?.length ?? 0)));
  const line = (row: string[]) => row.map((cell, column) => cell.padEnd(widths[column] ?? 0)).join("  ");
  return table.map((row) => line(row).trimEnd()).join("\n");
}
