/**
 * Hands jobs to the child process. In this process a silent KDC would take the threads that fsync needs, and delay the
 * exit. One child serves every server and client of the process, and never keeps it alive.
 */

import type { ChildProcess } from "node:child_process";
import { fileURLToPath } from "node:url";
import type { Timer } from "../../../base/ports.ts";
import type { Job, Outcome } from "./fetcher-main.ts";

/** So that waiting for one service's ticket leaves threads for the services whose tickets are at hand. */
const MAX_RUNNING_ALIKE = 2;
const CHILD_THREADS = 64;

interface Waiter {
  readonly job: Job;
  readonly done: (outcome: Outcome) => void;
}

/** The jobs that ask for the same thing. One that is cancelled leaves, so no more wait than there are connections. */
interface Lane {
  running: number;
  readonly waiting: Set<Waiter>;
}

export class Fetcher {
  private child: ChildProcess | undefined;
  private readonly lanes = new Map<string, Lane>();
  private readonly running = new Map<number, (outcome: Outcome) => void>();
  private nextId = 0;

  /** A child that has died is replaced at the next job. */
  start(): ChildProcess {
    if (this.child) return this.child;
    const main = fileURLToPath(new URL("./fetcher-main.js", import.meta.url));
    const child = process.getBuiltinModule("node:child_process").fork(main, {
      env: { ...process.env, NODE_OPTIONS: "", UV_THREADPOOL_SIZE: String(CHILD_THREADS) },
      execArgv: [],
      serialization: "advanced",
      stdio: ["ignore", "ignore", "ignore", "ipc"],
      // A signal for the terminal's process group would otherwise cost it its tickets.
      detached: true,
    });
    const lost = (cause: string): void => {
      if (this.child !== child) return;
      this.child = undefined;
      child.kill("SIGKILL");
      const failure = `the process that fetches Kerberos tickets has failed: ${cause}`;
      for (const finish of [...this.running.values()]) finish({ failure, mayPass: true });
    };
    child.on("error", (error) => lost(error.message)).on("exit", (code, signal) => lost(signal ?? `exit code ${code}`));
    child.on("message", ({ id, outcome }: { id: number; outcome: Outcome }) => this.running.get(id)?.(outcome));
    child.unref();
    child.channel?.unref();
    this.child = child;
    return child;
  }

  run(job: Job, done: (outcome: Outcome) => void): Timer {
    const key = JSON.stringify(job);
    const lane = this.lanes.get(key) ?? { running: 0, waiting: new Set() };
    this.lanes.set(key, lane);
    let isCancelled = false;
    const waiter: Waiter = { job, done: (outcome) => isCancelled || done(outcome) };
    lane.waiting.add(waiter);
    this.advance(key, lane);
    return {
      cancel() {
        isCancelled = true;
        lane.waiting.delete(waiter);
      },
    };
  }

  private advance(key: string, lane: Lane): void {
    for (const waiter of lane.waiting) {
      if (lane.running >= MAX_RUNNING_ALIKE) return;
      lane.waiting.delete(waiter);
      lane.running++;
      const id = this.nextId++;
      this.running.set(id, (outcome) => {
        this.running.delete(id);
        lane.running--;
        this.advance(key, lane);
        waiter.done(outcome);
      });
      // A child that could not be made, for want of file descriptors, has no channel. Its "error" ends the job.
      this.start().send?.({ id, job: waiter.job });
    }
    if (lane.running === 0) this.lanes.delete(key);
  }
}
