#!/usr/bin/env node
import { readFileSync } from "node:fs";
import { Command } from "commander";
import { FatalError } from "../base/assert.ts";
import { VERSION } from "../base/version.ts";
import { runToEnd } from "./common/exit-status.ts";

interface Entry {
  readonly summary: string;
  load(): Promise<{ define(command: Command): void }>;
}

/** Only the command that runs is loaded, so a server carries no shell and a shell no server. */
const COMMANDS: Readonly<Record<string, Entry>> = {
  server: { summary: "run one server in the foreground", load: () => import("./server.ts") },
  init: { summary: "write the files of a locked ensemble", load: () => import("./secrets/init.ts") },
  cluster: { summary: "run a local ensemble on loopback", load: () => import("./ensemble/cluster.ts") },
  check: { summary: "check a server's config and data, or a backup", load: () => import("./check/check.ts") },
  settings: { summary: "list the settings, and which are supported", load: () => import("./check/list-settings.ts") },
  inspect: { summary: "print a txn log or a snapshot", load: () => import("./data/inspect.ts") },
  backup: { summary: "save a member's data to a file, as it is or as it was", load: () => import("./data/backup.ts") },
  restore: { summary: "rebuild a stopped ensemble from a backup", load: () => import("./data/restore.ts") },
  repair: { summary: "set a damaged member's data aside, to resync", load: () => import("./data/repair.ts") },
  history: { summary: "list who changed a subtree, and when", load: () => import("./data/history.ts") },
  export: { summary: "print a subtree of an ensemble or a backup", load: () => import("./exports/export.ts") },
  import: { summary: "put an exported subtree into an ensemble", load: () => import("./exports/import.ts") },
  recover: {
    summary: "restart an ensemble from the survivor of a lost quorum",
    load: () => import("./data/recover.ts"),
  },
  "transfer-leader": {
    summary: "hand the lead to another member",
    load: () => import("./ensemble/transfer-leader.ts"),
  },
  user: { summary: "add, change, remove or list users", load: () => import("./users/user.ts") },
  grant: { summary: "give a user a subtree", load: () => import("./users/grant.ts") },
  revoke: { summary: "take a subtree from a user", load: () => import("./users/revoke.ts") },
  rotate: {
    summary: "replace certificates, the authority or the members' secret",
    load: () => import("./secrets/rotate.ts"),
  },
  cli: { summary: "a shell with zkCli's commands", load: () => import("./shell/cli.ts") },
  status: { summary: "show each member's role, zxid and lag", load: () => import("./ensemble/status.ts") },
  dashboard: { summary: "open the dashboard, logged in", load: () => import("./dashboard/dashboard.ts") },
  top: { summary: "show the busiest clients and paths", load: () => import("./ensemble/top.ts") },
  member: { summary: "list, add, remove or replace members", load: () => import("./members/member.ts") },
  pod: { summary: "write the files of the Helm chart's jobs", load: () => import("./pod/pod.ts") },
  "end-session": { summary: "end a client's session", load: () => import("./ensemble/end-session.ts") },
  trace: { summary: "send one write and show its way through the servers", load: () => import("./trace/trace.ts") },
};

/** The command's section of the manual, which the package ships. */
function manualOn(name: string): string {
  const sections = readFileSync(new URL("../../docs/commands.md", import.meta.url), "utf8").split(/^## /m);
  return (
    sections
      .find((section) => section.split(/\s/, 1)[0] === name)
      ?.slice(name.length + 1)
      .trimEnd() ?? ""
  );
}

process.on("uncaughtException", (error) => {
  console.error(error instanceof FatalError ? `zabra: ${error.message}` : error);
  process.exit(1);
});

runToEnd(run());

async function run(): Promise<void> {
  const program = new Command("zabra")
    .description("A coordination service that replaces Apache ZooKeeper")
    .version(VERSION)
    .enablePositionalOptions();
  const named = process.argv[2] === "help" ? process.argv[3] : process.argv[2];
  let words = process.argv;
  for (const [name, { summary, load }] of Object.entries(COMMANDS)) {
    const command = program.command(name).description(summary);
    if (name !== named) continue;
    (await load()).define(command);
    command.addHelpText("after", () => manualOn(name));
    // zkCli's long flags have one dash, so every command takes `-server` for `--server`.
    const end = words.includes("--") ? words.indexOf("--") : words.length;
    words = words.map((word, at) =>
      at < end && command.options.some(({ long }) => long === `-${word}`) ? `-${word}` : word,
    );
  }
  await program.parseAsync(words);
}
