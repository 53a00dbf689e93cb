/** The same calls on Zabra's client and on Java's. */

import { spawn } from "node:child_process";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { pathToFileURL } from "node:url";
import { codeName } from "../../src/protocol/codes.ts";
import { apacheClasspath, SMALL_JVM } from "../support/java.ts";
import { CHECKOUT } from "../support/run.ts";
import type { Input, Output } from "./history.ts";

const TIMEOUT_MS = 6000;
const LOCK_WAIT_MS = 300;

/** A failure is an output too. `acquire` gives the token, or 0 if the lock is taken. */
export type Session = (path: string, input: Input) => Promise<Output>;

/** The first address is the one to begin with, if the client lets its user choose. */
export type Open = (addresses: string[]) => Promise<Session>;

const numberOf = (name: string) => Number(name.slice(-10));

export async function zabraClient(dist: string): Promise<Open> {
  const load = (file: string) => import(pathToFileURL(join(dist, file)).href);
  const { connect } = await load("client/index.js");
  const { acquireLock } = await load("client/recipes/index.js");
  return async (addresses) => {
    const zk = await connect(addresses[0], { sessionTimeoutMs: TIMEOUT_MS, connectTimeoutMs: 2000 });
    zk.setServers(addresses.join());
    let lock: { token: bigint; path: string; release(): Promise<void> } | undefined;
    const calls: Record<string, Session> = {
      async read(path) {
        const [, { data, stat }] = await Promise.all([zk.sync(), zk.get(path)]);
        return { value: String(data), number: stat.version };
      },
      write: async (path, { value }) => ({ number: (await zk.set(path, value)).version }),
      cas: async (path, { value, number }) => ({ number: (await zk.set(path, value, { version: number })).version }),
      async multi(path, { value, number }) {
        const [stat] = await zk.multi([
          { op: "set", path: `${path}/a`, data: value },
          { op: "check", path: `${path}/b`, version: number },
          { op: "set", path: `${path}/b`, data: value },
        ]);
        return { number: stat.version };
      },
      async create(path, { value }) {
        return { number: numberOf((await zk.create(`${path}/${value}`, "", { sequential: true })).path) };
      },
      async list(path) {
        await zk.sync();
        const names = (await zk.children(path)).sort((a, b) => numberOf(a) - numberOf(b));
        return { value: names.at(-1)?.slice(0, -10), number: names.length };
      },
      async acquire(path) {
        const signal = AbortSignal.timeout(LOCK_WAIT_MS);
        lock = await acquireLock(zk, path, { signal }).catch((error) => {
          if (!signal.aborted) throw error;
        });
        return { number: Number(lock?.token ?? 0) };
      },
      async holds() {
        await zk.sync();
        return { number: (await zk.exists(lock.path)) ? 1 : 0 };
      },
      async release() {
        await lock?.release();
        lock = undefined;
        return {};
      },
      close: () => zk.close().then(() => ({})),
    };
    return (path, input) => calls[input.op](path, input).catch((error) => ({ error: String(error.code ?? error) }));
  };
}

/** One JVM holds all of Java's sessions, and ends with this process. */
export function javaClient(): Open {
  const quiet = "-Dorg.slf4j.simpleLogger.defaultLogLevel=off";
  const args = [...SMALL_JVM, quiet, "-cp", apacheClasspath(), join(CHECKOUT, "test/linearizable/Driver.java")];
  const jvm = spawn("java", args, { stdio: ["pipe", "pipe", "inherit"] });
  jvm.on("exit", (code, signal) => {
    throw new Error(`Java's client ended with ${signal ?? code}`);
  });
  const waiting = new Map<string, (output: Output) => void>();
  createInterface(jvm.stdout).on("line", (line) => {
    const [id, code, value, number] = line.split(" ");
    waiting.get(id)(code === "0" ? { value, number: Number(number) } : { error: codeName(Number(code)) });
    waiting.delete(id);
  });
  let count = 0;
  return async (addresses) => {
    const name = `java${++count}`;
    const session: Session = (path, { op, value = "", number = 0 }) =>
      new Promise((resolve) => {
        waiting.set(String(++count), resolve);
        jvm.stdin.write(`${[count, name, op, path, value, number].join(" ")}\n`);
      });
    await session("/", { op: "open", value: addresses.join(), number: TIMEOUT_MS });
    return session;
  };
}
