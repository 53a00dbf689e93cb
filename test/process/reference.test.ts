/** docs/reference.md and the commands that it points to say what the code does. */

import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { runInNewContext } from "node:vm";
import { expect, test } from "vitest";
import { COMMANDS } from "../../src/core/admin/commands.ts";
import { defaultConfig } from "../../src/core/config/config.ts";
import { KNOWN_SETTINGS } from "../../src/core/config/known-settings.ts";
import { defaultClientLimits } from "../../src/core/frontend/limits.ts";
import { CHECKOUT, zabra } from "../support/run.ts";

const PAGE = join(CHECKOUT, "docs/reference.md");
const page = readFileSync(PAGE, "utf8");
const code = (text?: string) => (text ? `\`${text}\`` : "");

function withRows(text: string, heading: string, rows: string[][]): string {
  const table = new RegExp(`(^\\| ${heading} \\|.*\\n.*\\n)(\\|.*\\n)*`, "m");
  expect(text).toMatch(table);
  return text.replace(table, (_, top) => top + rows.map((cells) => `| ${cells.join(" | ")} |\n`).join(""));
}

test("the tables of commands and words are the code's (vitest -u rewrites them)", async () => {
  const { stdout } = await zabra(["--help"]);
  const lines = stdout.replace(/\n {3,}/g, " ").matchAll(/^ {2}([a-z][a-z-]+) {2,}(.)(.*)/gm);
  const commands = [...lines].map(([, name, first, rest]) => [code(name), first.toUpperCase() + rest]);
  expect(commands.map(([name]) => name)).toEqual(
    expect.arrayContaining(
      readFileSync(join(CHECKOUT, "docs/commands.md"), "utf8")
        .match(/(?<=^## ).*/gm)
        .map(code),
    ),
  );
  const words = COMMANDS.flatMap(({ word, names, about }) => (about ? [[code(word), code(names?.[0]), about]] : []));
  await expect(withRows(withRows(page, "Command", commands), "Word", words)).toMatchFileSnapshot(PAGE);
});

test("a command's help ends with its details", async () => {
  expect((await zabra(["help", "restore"])).stdout).toContain("It refuses a damaged file");
  expect((await zabra(["cli", "--help"])).stdout).toContain("Quote a word that has blanks");
});

test("zabra settings lists every setting, or those with a name", async () => {
  const keys = async (...name: string[]) => (await zabra(["settings", ...name])).stdout.match(/(?<=\n)\S+/g);
  expect(await keys()).toEqual(KNOWN_SETTINGS.map(({ key }) => key));
  expect(await keys("AUTOPURGE")).toEqual(["autopurge.snapRetainCount", "autopurge.purgeInterval"]);
  expect(await keys("requestThrottleLimit")).toEqual(["request_throttle_max_requests"]);
  expect((await zabra(["settings", "oraclePath"])).stdout).toMatch(/oraclePath +not supported: stops the start/);
  expect(await zabra(["settings", "snapCuont"])).toMatchObject({ code: 1, stderr: expect.stringMatching(/snapCount/) });
});

test("the page names each setting that is Zabra's own", () => {
  const own = KNOWN_SETTINGS.filter(({ note }) => note.startsWith("Zabra's own")).map(({ key }) => code(key));
  expect(own).not.toEqual([]);
  expect(own.filter((key) => !page.includes(key))).toEqual([]);
});

/** The value of a constant or a field that one file of a folder sets to a figure. Most are not exported. */
function figure(folder: string, name: string): number {
  const root = join(CHECKOUT, "src", folder);
  const files = readdirSync(root, { recursive: true, encoding: "utf8" }).filter((file) => /(?<!test)\.ts$/.test(file));
  const definition = new RegExp(`\\b${name}(?: =|:) (\\d[\\d_ *]*)[;,}]`);
  const found = files.flatMap((file) => definition.exec(readFileSync(join(root, file), "utf8"))?.[1] ?? []);
  expect(found, `${name} in src/${folder}`).toHaveLength(1);
  return runInNewContext(found[0]);
}

const UNITS = { KiB: 2 ** 10, MiB: 2 ** 20, GiB: 2 ** 30, s: 1000 };

/** The figures in a row's second cell, in bytes or milliseconds where they have a unit. */
function stated(what: string): number[] {
  const row = page.split("\n").findLast((line) => line.startsWith(`| ${what} |`)) ?? "";
  const figures = (row.split("|")[2] ?? "").matchAll(/(\d[\d,]*)(?:\^(\d+))?(?: ([KMG]iB|s)\b)?/g);
  return [...figures].map(
    ([, digits, power, unit]) => Number(digits.replaceAll(",", "")) ** Number(power ?? 1) * (UNITS[unit] ?? 1),
  );
}

test("the limits are the code's", () => {
  const config = defaultConfig();
  const clients = defaultClientLimits(config.maxPacketBytes);
  const limits = {
    "A request": [config.maxPacketBytes],
    "A reply": [figure("core/frontend", "MAX_REPLY_BYTES")],
    "Connections from one address": [config.maxClientConnections],
    "Connections past those two": [figure("core/frontend", "MAX_OVER_LIMIT")],
    "A handshake": [figure("core/frontend", "MAX_HANDSHAKE_BYTES")],
    "Time for a handshake": [config.handshakeTimeoutMs],
    "Writes under way on a server": [config.maxOutstandingRequests, figure("core/frontend", "MAX_OUTSTANDING_BYTES")],
    "Reads behind a connection's writes": [clients.maxWaitingReads, clients.maxWaitingReadBytes],
    "Replies that a client has not read": [clients.congestedBytes],
    "Memory for all connections": [clients.budgetBytes],
    "Identities of a connection": [
      figure("core/auth", "MAX_IDENTITIES"),
      figure("core/auth", "MAX_IDENTITY_CHARACTERS"),
    ],
    "A Kerberos token": [figure("protocol", "MAX_GSSAPI_TOKEN_BYTES")],
    "Watches on a server": [figure("core/state/watches", "watches"), figure("core/state/watches", "pathCharacters")],
    "The journal of events": [figure("core/zab", "windowBytes")],
    "Ephemerals that go at once": [figure("core/zab", "maxClosedNodes")],
    "Sessions that keep their deadlines": [figure("core/sessions", "MAX_TABLE_SESSIONS")],
    Members: [figure("core/config", "MAX_MEMBERS")],
    "Learners of a leader": [figure("core/config", "MAX_SERVERS")],
    "Peers that have not said who they are": [figure("core/zab", "MAX_WAITING")],
    "Recent txns kept for catching up": [figure("core/zab", "windowBytes")],
    "Txns kept for a slow learner": [figure("core/zab", "maxLagBytes")],
    "A frame of packets": [figure("core/zab", "FULL_FRAME_BYTES")],
    "Txns not yet on disk": [figure("core/zab", "maxUnsyncedBytes")],
    "Resyncs of a wrong tree": [figure("core/zab", "RESYNC_GAP_TICKS")],
    "A config file": [figure("core/config", "MAX_CONFIG_FILE_BYTES"), figure("core/config", "MAX_KEYS")],
    "A key store": [figure("node", "MAX_STORE_BYTES")],
    "A txn read from a log": [figure("core/storage", "MAX_TXN_BYTES")],
    "A line of an export": [figure("cli", "MAX_LINE_BYTES")],
    "Log lines that wait for their reader": [figure("node", "MAX_WAITING_BYTES")],
    "The record of addresses": [figure("node", "MAX_FILE_BYTES")],
    "Backups at once": [figure("node", "MAX_BACKUPS")],
    "Traces at once": [figure("core", "MAX_TRACES")],
    "Connections to an HTTP port": [figure("node/http", "MAX_CONNECTIONS"), figure("node/http", "MAX_HEADER_BYTES")],
    "Namespaces in the metrics": [figure("core/state", "MAX_COUNTED_NAMESPACES")],
    "Connections of `zabra dashboard`": [figure("node/http", "MAX_PROXIED_CONNECTIONS")],
    "Watched paths in `zabra top`": [figure("core/admin", "MAX_WATCHED_PATHS")],
  };
  expect(Object.fromEntries(Object.keys(limits).map((what) => [what, stated(what)]))).toEqual(limits);
});
