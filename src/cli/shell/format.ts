/** zkCli's forms of output, which scripts match on. */

import { safeJson, UNSAFE_CHARACTER } from "../../base/safe-text.ts";
import { hex } from "../../base/zxid.ts";
import type { ErrorCode, ZooKeeperError } from "../../client/errors.ts";
import type { NodeEvent } from "../../client/types.ts";
import { Permission } from "../../protocol/codes.ts";
import type { Acl, Stat } from "../../protocol/records.ts";

export const PERMISSION_LETTERS: ReadonlyMap<string, number> = new Map([
  ["c", Permission.create],
  ["d", Permission.delete],
  ["r", Permission.read],
  ["w", Permission.write],
  ["a", Permission.admin],
]);

/** Each is followed by the path. */
const ERRORS_WITH_PATH: Partial<Record<ErrorCode, string>> = {
  NoNode: "Node does not exist: ",
  NoChildrenForEphemerals: "Ephemerals cannot have children: ",
  NodeExists: "Node already exists: ",
  NotEmpty: "Node not empty: ",
  NotReadOnly: "Not a read-only call: ",
  InvalidACL: "Acl is not valid : ",
  NoAuth: "Insufficient permission : ",
  BadArguments: "Arguments are not valid : ",
  BadVersion: "version No is not valid : ",
  QuotaExceeded: "Quota has exceeded : ",
};

const JAVA_CODE_NAMES: Partial<Record<ErrorCode, string>> = {
  NoWatcher: "No such watcher",
  ReconfigDisabled: "Reconfig is disabled",
  SessionExpired: "Session expired",
  SessionClosedRequireAuth: "Session closed because client failed to authenticate",
};

const JAVA_EVENTS: Readonly<Record<NodeEvent["type"], string>> = {
  created: "NodeCreated",
  changed: "NodeDataChanged",
  deleted: "NodeDeleted",
  children: "NodeChildrenChanged",
};

/** Line ends and tabs pass. Every other character that is more than text is spelled out. */
export function printable(text: string): string {
  return text.replace(UNSAFE_CHARACTER, (character, at) => {
    if (character === "\t" || character === "\n" || text.startsWith("\r\n", at)) return character;
    const code = character.charCodeAt(0);
    return code > 0xff ? `\\u${hexOf(code, 4)}` : `\\x${hexOf(code, 2)}`;
  });
}

/** Zxids and session ids become "0x..." strings. */
export function jsonLine(value: unknown): string {
  return safeJson(JSON.stringify(value, (_, item) => (typeof item === "bigint" ? hex(item) : item)));
}

export function errorText({ code, path, reason }: ZooKeeperError): string {
  if (code === "BadArguments" && reason) return reason;
  const start = ERRORS_WITH_PATH[code];
  if (start) return path === undefined ? start.replace(/ ?: $/, "") : start + path;
  const line = `KeeperErrorCode = ${JAVA_CODE_NAMES[code] ?? code}${path ? ` for ${path}` : ""}`;
  return reason ? `${line}\n${reason}` : line;
}

export function watcherText(state: string, event?: NodeEvent): string {
  const type = event ? JAVA_EVENTS[event.type] : "None";
  const zxid = event?.zxid === undefined ? -1 : hex(event.zxid);
  return `\nWATCHER::\n\nWatchedEvent state:${state} type:${type} path:${event?.path ?? null} zxid: ${zxid}`;
}

export function lettersOf(perms: number): string {
  let letters = "";
  for (const [letter, permission] of PERMISSION_LETTERS) if (perms & permission) letters += letter;
  return letters;
}

export function listText(items: readonly string[]): string {
  return `[${items.join(", ")}]`;
}

export function statText(stat: Stat): string {
  return [
    `cZxid = ${hex(stat.czxid)}`,
    `ctime = ${javaDate(stat.ctime)}`,
    `mZxid = ${hex(stat.mzxid)}`,
    `mtime = ${javaDate(stat.mtime)}`,
    `pZxid = ${hex(stat.pzxid)}`,
    `cversion = ${stat.cversion}`,
    `dataVersion = ${stat.version}`,
    `aclVersion = ${stat.aversion}`,
    `ephemeralOwner = ${hex(stat.ephemeralOwner)}`,
    `dataLength = ${stat.dataLength}`,
    `numChildren = ${stat.numChildren}`,
  ].join("\n");
}

/** Netty's table, which `get -x` prints. */
export function hexDump(data: Buffer): string {
  if (data.length === 0) return "";
  const rule = `+--------+${"-".repeat(49)}+${"-".repeat(16)}+`;
  const columns = [..."0123456789abcdef"].map((digit) => `  ${digit}`).join("");
  const lines = [`         +${"-".repeat(49)}+`, `         |${columns} |`, rule];
  for (let at = 0; at < data.length; at += 16) {
    const row = data.subarray(at, at + 16);
    const letters = row.toString("latin1").replace(/[^ -~]/g, ".");
    lines.push(`|${hexOf(at, 8)}|${row.toString("hex").replace(/../g, " $&").padEnd(49)}|${letters.padEnd(16)}|`);
  }
  return [...lines, rule].join("\n");
}

/** Making one costs more than a request does. */
let withZone: Intl.DateTimeFormat | undefined;

function javaDate(ms: number): string {
  const date = new Date(ms);
  withZone ??= new Intl.DateTimeFormat("en-US", { timeZoneName: "short" });
  const zone = Number.isNaN(date.getTime()) ? "" : withZone.format(date).split(" ").at(-1);
  return `${date.toDateString().slice(0, 10)} ${date.toTimeString().slice(0, 8)} ${zone} ${date.getFullYear()}`;
}

function hexOf(value: number, digits: number): string {
  return value.toString(16).padStart(digits, "0");
}

/** A server takes any integer for the permissions. One that letters cannot spell stays a number. */
export function aclText({ scheme, id, perms }: Acl): string {
  return `${scheme}:${id}:${perms & ~Permission.all ? perms : lettersOf(perms)}`;
}
