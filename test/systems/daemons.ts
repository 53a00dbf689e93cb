/** What the systems' processes have in common here. */

import { execFileSync } from "node:child_process";
import { existsSync, mkdtempSync, renameSync, writeFileSync } from "node:fs";
import { homedir, hostname, tmpdir } from "node:os";
import { join } from "node:path";
import { expect, onTestFinished } from "vitest";
import { reservePorts } from "../../src/testing/free-ports.ts";
import { launch, scratchDirectory } from "../support/run.ts";
import { waitFor } from "../support/wait.ts";

export const JVM_FLAGS = ["-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-Djava.net.preferIPv4Stack=true"];

const START_TIMEOUT_MS = 300_000;

/** The directory that has this package from PyPI, without its dependencies. Only the first call on a machine runs pip. */
export function pythonPackage(name: string, version: string) {
  const directory = join(homedir(), ".cache", "zabra-tests", "pypi", `${name}-${version}`);
  if (!existsSync(directory)) {
    const own = `${directory}.${process.pid}`;
    execFileSync("pip3", ["install", "--quiet", "--no-deps", "--no-compile", "--target", own, `${name}==${version}`]);
    renameSync(own, directory);
  }
  return directory;
}

export async function freePorts() {
  const { ports, release } = await reservePorts();
  onTestFinished(release);
  return Object.values(ports);
}

export async function getJson(port: number, path: string) {
  const response = await fetch(`http://127.0.0.1:${port}${path}`, { signal: AbortSignal.timeout(30_000) });
  if (!response.ok) throw new Error(`${path} answered ${response.status}: ${await response.text()}`);
  return response.json();
}

export type Daemon = ReturnType<typeof startDaemon>;

/** `words` are any more flags, then the main class or source file, and then its arguments. */
export function startJava(name: string, classpath: string, words: string[], env?: Record<string, string>) {
  // With a hosts file of its own, a JVM asks no name server.
  const hosts = join(scratchDirectory(), "hosts");
  writeFileSync(hosts, `127.0.0.1 localhost ${hostname()}\n`);
  const flags = ["-Xmx512m", ...JVM_FLAGS, `-Djdk.net.hosts.file=${hosts}`];
  return startDaemon(name, ["java", ...flags, "-cp", classpath, ...words], env);
}

/** A process that ends with the test, even if that is killed. A test that fails leaves its log behind. */
export function startDaemon(name: string, words: string[], env: Record<string, string> = {}) {
  const { child, ended } = launch("setpriv", ["--pdeathsig", "KILL", ...words], { env });
  let log = "";
  onTestFinished(({ task }) => {
    child.kill("SIGKILL");
    if (task.result?.state !== "fail") return;
    const file = join(mkdtempSync(join(tmpdir(), "zabra-failed-")), "daemon.log");
    writeFileSync(file, log);
    console.error(`The log of ${name} is ${file}`);
  });
  for (const stream of [child.stdout, child.stderr]) stream.on("data", (text) => (log += text));
  let endedAt = Infinity;
  child.on("exit", () => (endedAt = Date.now()));
  const isRunning = () => child.exitCode === null && child.signalCode === null;
  const tail = () => `${name}, whose log ends:\n${log.slice(-4000)}`;
  return {
    child,
    ended,
    isRunning,
    /** Infinity while it runs. */
    endedAt: () => endedAt,
    log: () => log,
    /** How often its log matches. */
    count: (pattern: RegExp) => log.match(new RegExp(pattern, "gm"))?.length ?? 0,

    async kill(signal: NodeJS.Signals = "SIGKILL") {
      child.kill(signal);
      await ended;
    },

    /** Its ZooKeeper client is Curator, which logs each change of its connection's state. */
    expectUndisturbed() {
      expect(isRunning(), tail()).toBe(true);
      expect(
        log.match(/(?<=State change: )\w+/g)?.filter((state) => state !== "CONNECTED"),
        tail(),
      ).toEqual([]);
    },

    /** These systems listen on every address unless they are told otherwise, port by port. */
    expectOnLoopbackOnly() {
      const sockets = execFileSync("ss", ["-Hlntup"], { encoding: "utf8" }).split("\n");
      const own = sockets.filter((line) => line.includes(`pid=${child.pid},`));
      expect(new Set(own.map((line) => line.split(/\s+/)[4].replace(/:\d+$/, ""))), name).toEqual(
        new Set(["127.0.0.1"]),
      );
    },

    /** Fails at once if the process ends meanwhile. */
    async until(condition: () => unknown) {
      await waitFor(() => !isRunning() || condition(), name, START_TIMEOUT_MS).catch((cause) => {
        throw new Error(`Timed out waiting for ${tail()}`, { cause });
      });
      expect(isRunning(), tail()).toBe(true);
    },
  };
}
