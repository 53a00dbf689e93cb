import { once } from "node:events";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { type Command, Option } from "commander";
import { FatalError } from "../base/assert.ts";
import type { Log, LogFields } from "../base/ports.ts";
import { VERSION } from "../base/version.ts";
import { loadHostConfig } from "../node/config-scripts.ts";
import { prepareImageConfig, ROOT_USERS_FILE } from "../node/image/config.ts";
import { createLog, LOG_FORMATS, LOG_LEVELS, type LogFormat, type LogLevel } from "../node/log.ts";
import { LogOutput } from "../node/log-output.ts";
import { startServer } from "../node/start-server.ts";

const LAST_REPLIES_MS = 200;
const LAST_LINES_MS = 5000;
/** Shorter, because peers and clients move on only once the sockets close. */
const LAST_LINES_AFTER_FAILURE_MS = 500;

interface Options {
  readonly logFormat: LogFormat;
  readonly logLevel: LogLevel;
  readonly stopWithStdin?: boolean;
  readonly pod?: string;
}

export function define(command: Command): void {
  const choice = (flags: string, text: string, choices: readonly string[], usual: string, variable: string) =>
    new Option(flags, text).choices(choices).default(usual).env(variable);
  command
    .argument("[zoo.cfg]", "the config file; without one, a standalone server on 127.0.0.1:2181")
    .addOption(choice("--log-format <format>", "how the log is written", LOG_FORMATS, "text", "ZABRA_LOG_FORMAT"))
    .addOption(choice("--log-level <level>", "the least level logged", LOG_LEVELS, "info", "ZABRA_LOG_LEVEL"))
    .option("--stop-with-stdin", "stop when standard input closes, so as not to outlive the parent")
    .option("--pod <name>", "be the member in this pod of the Helm chart, which writes its own config")
    .action(runServer);
}

async function runServer(file: string | undefined, options: Options): Promise<void> {
  // Node's stream is used only for its descriptor, which it sets not to block.
  const output = new LogOutput(process.stdout.fd);
  const log = createLog(options.logFormat, options.logLevel, output);
  output.onRecovered = (lines) => log.error("Dropped log lines, because the log's reader had stalled", { lines });
  process.on("exit", (code) => {
    const lost = output.flush(code === 0 ? LAST_LINES_MS : LAST_LINES_AFTER_FAILURE_MS);
    if (lost > 0) console.error(`Dropped ${lost} log lines, because the log's reader had stalled`);
  });
  process.removeAllListeners("uncaughtException").on("uncaughtException", (error) => {
    if (error instanceof FatalError) log.error(error.message);
    else log.error("Stopping on an internal error", { error: error.stack ?? String(error) });
    process.exit(1);
  });

  // Nothing is acknowledged before the start is complete, so until then a stop need not wait.
  let stop = (): unknown => process.exit(0);
  let state = (): LogFields => ({ server_state: "starting" });
  handleSignals(log, { stop: () => stop(), state: () => state() });
  if (options.stopWithStdin) process.stdin.on("close", () => stop()).resume();

  const pod = options.pod ? new (await import("./pod/member.ts")).PodMember(options.pod, log) : undefined;
  const { config, warnings } = loadHostConfig(
    pod ? await pod.prepare() : prepareImageConfig(file, process.env, log.warn),
  );
  log.info("Starting Zabra", { version: VERSION, server: config.serverId, pid: process.pid });
  for (const warning of warnings) log.warn(warning);
  const rootUsers = join(config.dataDir, ROOT_USERS_FILE);
  // Where clients must log in, the root is closed to strangers already, and to our own client too.
  const givesRoot = existsSync(rootUsers) && config.security.requiredSchemes.length === 0;
  const rootAcl = givesRoot ? await import("./root-acl.ts") : undefined;
  const server = await startServer(config, log, () => output.droppedLines);
  // No turn of the event loop may come between the start and this, or a client could be first.
  void rootAcl?.giveRootToUsers(rootUsers, server.replica.clients, log);
  state = server.state;
  const stopping = new AbortController();
  stop = () => stopping.abort();
  const stopServer = async (): Promise<void> => {
    log.info("Stopping");
    await server.stop();
    log.info("Stopped");
  };
  await (pod?.attend(server.replica, stopping.signal, stopServer) ?? once(stopping.signal, "abort").then(stopServer));
  // Lets the last replies leave, but waits for no client to hang up.
  setTimeout(() => process.exit(0), LAST_REPLIES_MS).unref();
  process.stdin.destroy();
}

/** Answers signals as ZooKeeper's JVM does, where Node would die or open its debugger. */
function handleSignals(log: Log, server: { stop(): unknown; state(): LogFields }): void {
  const ignore = (signal: string): void => log.info("Ignoring a signal", { signal });
  for (const signal of ["SIGTERM", "SIGINT"]) process.on(signal, () => server.stop());
  for (const signal of ["SIGUSR1", "SIGUSR2"]) process.on(signal, ignore);
  // Node forgets that nohup had it ignore SIGHUP, but nohup also takes the output away from the terminal.
  process.on("SIGHUP", process.stdout.isTTY ? () => server.stop() : ignore);
  process.on("SIGQUIT", () =>
    log.warn("State at SIGQUIT", { rss_bytes: process.memoryUsage.rss(), ...server.state() }),
  );
}
