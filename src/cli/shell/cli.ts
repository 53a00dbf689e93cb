import { createInterface } from "node:readline";
import type { Command } from "commander";
import { FatalError } from "../../base/assert.ts";
import { statusAfter } from "../common/exit-status.ts";
import { NOT_UTF8, utf8Line } from "../common/utf8.ts";
import { usageText } from "./commands.ts";
import { type Manners, STRICT } from "./manners.ts";
import { type Screen, ShellSession } from "./session.ts";
import { clientSettings, profileOf } from "./settings.ts";
import { Shell } from "./shell.ts";
import type { Terminal } from "./terminal.ts";
import { CommandError, integerOf, parseArguments } from "./words.ts";

const FLAGS =
  "profile= server= timeout= r client-configuration= waitforconnection json keep-going stop-on-error help h";
const DEFAULT_SESSION_TIMEOUT_MS = 30_000;
const CONNECT_TIMEOUT_MS = 5000;

const HELP = `
Options (one dash or two):
  --profile <file>              the servers and the credentials (default: ZABRA_PROFILE)
  -server <host:port,...>       the servers, and perhaps a /chroot (default: localhost:2181)
  -timeout <ms>                 the session timeout (default: ${DEFAULT_SESSION_TIMEOUT_MS})
  -r                            accept a read-only server
  -waitforconnection            look for a server for the whole timeout, not ${CONNECT_TIMEOUT_MS} ms
  -client-configuration <file>  TLS and SASL properties; CLIENT_JVMFLAGS may hold them too
  --json                        print one line of JSON for each command
  --keep-going                  go on with a script after a command has failed, as zkCli.sh does
  --stop-on-error               end it there, as zabra cli does

Without a command it reads them from standard input. Commands:
${usageText()}`;

const PIPES: Screen = {
  interactive: false,
  write: (stream, line) => process[stream].write(`${line}\n`),
  writeBytes: process.stdout.isTTY ? undefined : (bytes) => process.stdout.write(bytes),
};

/** zkCli's long flags have one dash, which commander cannot read, so the arguments pass through it untouched. */
export function define(command: Command, manners = STRICT, words = process.argv.slice(3)): void {
  command
    .usage("[options] [command [arguments]]")
    .helpOption(false)
    .allowUnknownOption()
    .allowExcessArguments()
    .addHelpText("after", HELP)
    .action(() =>
      runShell(command, words, manners).catch((error) => {
        throw error instanceof CommandError ? new FatalError(error.message) : error;
      }),
    );
}

async function runShell(command: Command, words: readonly string[], manners: Manners): Promise<void> {
  const { flags, operands } = parseArguments(words, FLAGS, true);
  if (flags.has("help") || flags.has("h")) command.help();
  const clientConfiguration = flags.get("client-configuration");
  const profile = profileOf({ profile: flags.get("profile") ?? process.env.ZABRA_PROFILE, clientConfiguration });
  const servers =
    flags.get("server") ??
    (profile ? (await import("../../client/profile.ts")).readProfile(profile).servers : "localhost:2181");
  const sessionTimeoutMs = integerOf(flags.get("timeout"), "-timeout") ?? DEFAULT_SESSION_TIMEOUT_MS;
  const options = {
    ...(await clientSettings(clientConfiguration, process.env, profile)),
    sessionTimeoutMs,
    connectTimeoutMs: Math.min(sessionTimeoutMs, flags.has("waitforconnection") ? Infinity : CONNECT_TIMEOUT_MS),
    readOnly: flags.has("r"),
  };
  const terminal =
    operands.length === 0 && process.stdin.isTTY ? new (await import("./terminal.ts")).Terminal() : undefined;
  const session = new ShellSession(servers, options, flags.has("json"), terminal ?? PIPES, manners);
  const shell = new Shell(session);
  const stopsOnError = flags.has("stop-on-error") || (manners.stopsOnError && !flags.has("keep-going"));
  try {
    if (terminal) await converse(shell, terminal, servers);
    else if (session.greets && !(await greet(shell, servers, operands.length === 0))) process.exitCode = shell.exitCode;
    else await runScript(shell, operands, stopsOnError);
  } finally {
    session.finished = true;
    await session.close();
  }
}

/** Scripts look for these lines, and for the session's state that follows them. False if there is no session. */
async function greet(shell: Shell, servers: string, readsInput: boolean): Promise<boolean> {
  // A reader such as `grep -q` leaves as soon as it has its line.
  process.stdout.on("error", () => undefined);
  const welcome = readsInput ? "\nWelcome to ZooKeeper!\nJLine support is disabled" : "";
  shell.session.print({ text: `Connecting to ${servers}${welcome}` });
  await shell.runWords(["connect"]);
  return shell.exitCode === 0;
}

async function converse(shell: Shell, terminal: Terminal, servers: string): Promise<void> {
  shell.session.warn(`Connecting to ${servers}`);
  await shell.runWords(["connect"]);
  process.exitCode = shell.exitCode;
  if (shell.exitCode !== 0) return;
  shell.session.warn("Type help for the commands, and Tab to complete a command or a path.");
  await terminal.run(shell);
}

/** However it ends, the session is closed, so that its ephemeral nodes go at once. */
async function runScript(shell: Shell, words: readonly string[], stopsOnError: boolean): Promise<void> {
  const { session } = shell;
  const input = words.length > 0 ? undefined : process.stdin.setEncoding("latin1");
  const lines = input && createInterface({ input, crlfDelay: Infinity });
  let isStopped = false;
  const stop = (status: number): void => {
    isStopped = true;
    process.exitCode = status;
    session.finished = true;
    shell.interrupt();
    lines?.close();
  };
  for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"] as const) process.once(signal, () => stop(statusAfter(signal)));
  process.stdout.on("error", (error: NodeJS.ErrnoException) => {
    if (error.code !== "EPIPE") {
      if (!isStopped) session.warn(`Cannot write the output: ${error.message}`);
      return stop(1);
    }
    // The reader has gone, as `head` does. That is a failure only if it leaves commands undone.
    session.isUnread = true;
    if (!lines && session.manners.needsReader) shell.interrupt();
  });
  if (!lines) await shell.runWords(words);
  let number = 0;
  for await (const bytes of lines ?? []) {
    number++;
    const line = bytes.trimStart().startsWith("#") ? "" : utf8Line(bytes);
    if (session.isUnread && session.manners.needsReader && line?.trim() !== "") stop(statusAfter("SIGPIPE"));
    if (isStopped) break;
    if (line === undefined) shell.refuse(`The script stops at line ${number}: ${NOT_UTF8}`);
    else await shell.runLine(line);
    if (session.finished || (stopsOnError && shell.exitCode !== 0)) break;
  }
  input?.destroy();
  if (!isStopped) process.exitCode = shell.exitCode;
}
