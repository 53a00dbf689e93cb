/**
 * Looks up the names of peers so that a slow name delays no other. The system's resolver blocks a thread, and Node
 * lends it two: the other two of its pool stay free for fsyncs. The pool cannot grow once Node runs, so two dead names
 * would hold up all the rest. After the first slow lookup, all therefore go to a child process with a larger pool.
 */

import { type ChildProcess, spawn } from "node:child_process";
import type { LookupAddress } from "node:dns";
import { lookup } from "node:dns/promises";
import type { LookupFunction } from "node:net";
import type { Log } from "../../base/ports.ts";

const SLOW_MS = 250;
/** Half of them may look up names at once. */
const CHILD_THREADS = 128;

/** It kills itself because an exit would wait for the lookups under way. */
const CHILD_PROGRAM = `
process.on("disconnect", () => process.kill(process.pid, "SIGKILL"));
process.on("message", (host) => require("node:dns").lookup(host, { all: true }, (error, addresses) => {
  process.send({ host, addresses, failure: error?.message });
}));`;

interface Answer {
  readonly host: string;
  readonly addresses?: LookupAddress[];
  readonly failure?: string;
}

export class NameLookup {
  /** Those who wait, by name. A name is asked only once at a time, so retries do not pile up. */
  private readonly waiting = new Map<string, ((answer: Answer) => void)[]>();
  private child: ChildProcess | undefined;

  constructor(private readonly log: Log) {}

  /** For `net.connect`. */
  readonly lookup: LookupFunction = (host, options, done) => {
    const isAsked = this.waiting.has(host);
    const waiters = this.waiting.get(host) ?? [];
    this.waiting.set(host, waiters);
    waiters.push(({ addresses = [], failure }) => {
      const [first] = addresses;
      if (!first) done(new Error(failure), []);
      else if (options.all) done(null, addresses);
      else done(null, first.address, first.family);
    });
    if (isAsked) return;
    if (this.child) this.child.send(host);
    else this.askHere(host);
  };

  private askHere(host: string): void {
    const slow = setTimeout(() => this.startChild(host), SLOW_MS).unref();
    lookup(host, { all: true })
      .finally(() => clearTimeout(slow))
      .then(
        (addresses) => this.answer({ host, addresses }),
        (error: Error) => this.answer({ host, failure: error.message }),
      );
  }

  private startChild(slowHost: string): void {
    if (this.child) return;
    this.log.warn("A name is slow to resolve, so lookups move to a process of their own", { host: slowHost });
    const child = spawn(process.execPath, ["--input-type=commonjs", "--eval", CHILD_PROGRAM], {
      env: { ...process.env, NODE_OPTIONS: "", UV_THREADPOOL_SIZE: String(CHILD_THREADS) },
      stdio: ["ignore", "ignore", "ignore", "ipc"],
    });
    const lose = (): void => {
      if (this.child !== child) return;
      this.child = undefined;
      for (const host of [...this.waiting.keys()]) this.answer({ host, failure: "the lookup process has ended" });
    };
    child.on("error", lose).on("exit", lose).unref();
    if (!child.connected) return;
    child.on("message", (answer: Answer) => this.answer(answer)).channel?.unref();
    this.child = child;
    for (const host of this.waiting.keys()) child.send(host);
  }

  private answer(answer: Answer): void {
    const waiters = this.waiting.get(answer.host) ?? [];
    this.waiting.delete(answer.host);
    for (const waiter of waiters) waiter(answer);
  }
}
