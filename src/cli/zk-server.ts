/** What bin/zkServer.sh does besides running a server in the foreground: `node zk-server.js VERB zoo.cfg`. */

import { spawn } from "node:child_process";
import { closeSync, existsSync, fstatSync, mkdirSync, openSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { connect } from "node:net";
import { dirname, join } from "node:path";
import { text } from "node:stream/consumers";
import { FatalError, messageOf } from "../base/assert.ts";
import type { Address } from "../base/ports.ts";
import { FULL_VERSION } from "../core/admin/subject.ts";
import type { Config } from "../core/config/config.ts";
import { loadClientAddresses, loadDirectories } from "../core/config/load.ts";
import type { ClientAddresses } from "../core/config/read-ensemble.ts";
import { isDiskFull } from "../core/storage/errors.ts";
import { loadHostConfig } from "../node/config-scripts.ts";
import { askControl } from "../node/control-socket.ts";
import { connectToLockHolder } from "../node/directory-lock.ts";
import { nodeDisk } from "../node/ports/disk.ts";
import { surveyOne } from "../node/survey.ts";
import { ZABRA_BIN } from "../testing/member.ts";
import { poll } from "../testing/wait.ts";
import { runToEnd } from "./common/exit-status.ts";
import { clientSettings } from "./shell/settings.ts";

const START_TIMEOUT_MS = 600_000;
const STOP_TIMEOUT_MS = 60_000;
const PROBE_TIMEOUT_MS = 2000;
/** Scripts look for these words, which ZooKeeper prints for a member without a quorum too. */
const NOT_RUNNING = "Error contacting service. It is probably not running.";

runToEnd(
  run(...process.argv.slice(2)).catch((error) => {
    console.error(messageOf(error));
    process.exitCode = 1;
  }),
);

async function run(verb?: string, file = ""): Promise<void> {
  if (verb === "version") {
    console.log(`Apache ZooKeeper, version ${FULL_VERSION.replace(", built on", "")}`);
  } else if (verb === "stop") {
    await stop(loadDirectories(file, nodeDisk, process.cwd()).dataDir);
  } else if (verb === "status") {
    await status(file);
  } else {
    // A restart stops nothing if the config would not start again.
    const { config } = loadHostConfig(file);
    if (verb === "restart") await stop(config.dataDir);
    await start(config);
  }
}

/** Returns once the server has loaded its data and answers, with a quorum or without. */
async function start(config: Config): Promise<void> {
  process.stdout.write("Starting zookeeper ... ");
  const pidFile = pidFileOf(config.dataDir);
  if (await isInUse(config.dataDir)) fail(`already running as process ${readPid(pidFile) ?? "unknown"}.`);
  const address = addressOf(config);
  // Or else that program's answer would pass for the server's.
  if (await answers(address)) fail("FAILED TO START", `Port ${address.port} is in use`);
  const logFile = join(process.env.ZOO_LOG_DIR || config.dataDir, `zabra-server-${config.serverId}.out`);
  for (const file of [pidFile, logFile]) mkdirSync(dirname(file), { recursive: true });
  const log = openSync(logFile, "a", 0o640);
  const oldLogBytes = fstatSync(log).size;
  const child = spawn(process.execPath, [ZABRA_BIN, "server", config.file ?? ""], {
    detached: true,
    stdio: ["ignore", log, log],
  });
  closeSync(log);
  child.unref();
  const writePid = (): void => writeFileSync(pidFile, `${child.pid}`);
  try {
    writePid();
  } catch (error) {
    // The server frees a full disk as it starts.
    if (!isDiskFull(error)) throw error;
  }
  const ended = () => child.exitCode !== null || child.signalCode !== null;
  const late = () => new FatalError(`Process ${child.pid} has not begun to answer. Its log is ${logFile}`);
  await poll(async () => (await answers(address)) || ended(), START_TIMEOUT_MS, late);
  if (ended()) {
    rmSync(pidFile, { force: true });
    fail("FAILED TO START", readFileSync(logFile).subarray(oldLogBytes).toString().trimEnd());
  }
  if (readPid(pidFile) !== child.pid) writePid();
  console.log("STARTED");
}

/** A pid file outlives a crash, and its number may by now be another program's. The directory's lock tells. */
async function stop(dataDir: string): Promise<void> {
  process.stdout.write("Stopping zookeeper ... ");
  const pidFile = pidFileOf(dataDir);
  const pid = readPid(pidFile);
  if (!(await isInUse(dataDir))) {
    const cause = pid === undefined ? `could not find file ${pidFile}` : `no Zabra server runs on ${dataDir}`;
    console.log(`no zookeeper to stop (${cause})`);
    return;
  }
  if (pid === undefined) fail("FAILED TO STOP", `The server on ${dataDir} has no ${pidFile}. Send it SIGTERM.`);
  process.kill(pid, "SIGTERM");
  const late = () => new FatalError(`Process ${pid} has not stopped in ${STOP_TIMEOUT_MS} ms`);
  // A probe may be reset as the lock closes.
  await poll(async () => !(await isInUse(dataDir).catch(() => true)), STOP_TIMEOUT_MS, late);
  rmSync(pidFile, { force: true });
  console.log("STOPPED");
}

async function status(file: string): Promise<void> {
  const config = loadClientAddresses(file, nodeDisk, process.cwd());
  const address = addressOf(config);
  const secure = config.clientAddress === undefined;
  console.log(`Client port found: ${address.port}. Client address: ${address.host}. Client SSL: ${secure}.`);
  const tls = secure && ((await clientSettings(undefined, process.env)).tls || true);
  const { role, note } = await surveyOne(address, tls);
  // A locked server tells a stranger nothing, but its own user can ask on the control socket.
  const askOwn = async () => askControl(loadDirectories(file, nodeDisk, process.cwd()).dataDir, ["mode"]);
  const told = note === "read-only" ? note : role;
  const mode = told === "down" && secure ? await askOwn().catch(() => told) : told;
  if (mode === "down") fail(NOT_RUNNING, note);
  if (mode === "looking") fail(NOT_RUNNING, "The server is running but not serving: it has not found a quorum yet.");
  console.log(`Mode: ${mode}`);
}

function fail(verdict: string, detail?: string): never {
  console.log(verdict);
  if (detail) console.error(detail);
  process.exit(1);
}

function pidFileOf(dataDir: string): string {
  return process.env.ZOOPIDFILE || join(dataDir, "zookeeper_server.pid");
}

/** Zero and negative numbers would signal whole groups of processes. */
function readPid(file: string): number | undefined {
  const digits = existsSync(file) ? readFileSync(file, "utf8").trim() : "";
  return /^[1-9]\d*$/.test(digits) ? Number(digits) : undefined;
}

async function isInUse(dataDir: string): Promise<boolean> {
  const holder = existsSync(dataDir) ? await connectToLockHolder(dataDir) : undefined;
  holder?.destroy();
  return holder !== undefined;
}

function addressOf(config: ClientAddresses): Address {
  const { host, port } = (config.clientAddress ?? config.secureClientAddress) as Address;
  if (port === 0) throw new FatalError("The client port is 0, so the server cannot be found. Use start-foreground.");
  return { host: host || "localhost", port };
}

/** The kernel accepts as soon as the port is bound, but only a running server hangs up in turn. This works for TLS too. */
function answers(address: Address): Promise<boolean> {
  return text(connect({ ...address, signal: AbortSignal.timeout(PROBE_TIMEOUT_MS) }).end()).then(
    () => true,
    () => false,
  );
}
