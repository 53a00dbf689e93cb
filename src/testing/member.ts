import { type ChildProcess, spawn } from "node:child_process";
import { closeSync, existsSync, openSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { FatalError } from "../base/assert.ts";
import { readProfile } from "../client/profile.ts";
import { askWord, parseSrvr } from "../node/ask-word.ts";
import { LOOPBACK, type MemberPorts } from "./free-ports.ts";
import { poll } from "./wait.ts";

/** The built command, whether this file runs from src/ or from dist/. */
export const ZABRA_BIN = fileURLToPath(new URL("../../dist/cli/main.js", import.meta.url));

export const START_TIMEOUT_MS = 60_000;
const STOP_TIMEOUT_MS = 15_000;
const PROBE_TIMEOUT_MS = 2000;
const LOG_TAIL_LINES = 12;

export type Mode = "leader" | "follower" | "observer" | "standalone" | "read-only" | "looking" | "down";

export interface Exit {
  readonly code: number | null;
  readonly signal: NodeJS.Signals | null;
}

export interface MemberPlan {
  readonly id: number;
  readonly observer: boolean;
  /** The ensemble's directory, which all members share. */
  readonly directory: string;
  readonly ports: MemberPorts;
  /** For a member from `zabra init`: its own folder, and the operator's profile. */
  readonly locked?: { readonly folder: string; readonly profile: string };
}

export interface Launch {
  readonly command: string;
  readonly args: readonly string[];
  readonly env: NodeJS.ProcessEnv;
}

/** One server of a local ensemble: its files and ports, and the process that runs it at the moment. */
export class Member {
  readonly id: number;
  readonly observer: boolean;
  readonly ports: MemberPorts;
  /** host:port for clients. */
  readonly address: string;
  readonly configFile: string;
  readonly dataDir: string;
  readonly logFile: string;
  /** Settles when the latest process has ended. */
  exited: Promise<Exit> = Promise.resolve({ code: 0, signal: null });
  paused = false;
  private readonly profile: string | undefined;
  private child: ChildProcess | undefined;

  constructor(plan: MemberPlan) {
    this.id = plan.id;
    this.observer = plan.observer;
    this.ports = plan.ports;
    this.address = `${LOOPBACK}:${plan.ports.client}`;
    const [folder, suffix] = plan.locked ? [plan.locked.folder, ""] : [plan.directory, plan.id];
    this.configFile = join(folder, `zoo${suffix}.cfg`);
    this.dataDir = join(folder, `data${suffix}`);
    this.logFile = join(folder, `zoo${suffix}.log`);
    this.profile = plan.locked?.profile;
  }

  get pid(): number | undefined {
    return this.child?.pid;
  }

  get running(): boolean {
    return this.child !== undefined;
  }

  /** Starts the process and waits for nothing. */
  spawn(): void {
    if (this.child) throw new Error(`Server ${this.id} is already running`);
    const { command, args, env } = this.launch();
    const log = openSync(this.logFile, "a");
    // A group of its own keeps Ctrl-C for the parent. The pipe closes however the parent ends, and the server follows.
    const child = spawn(command, args, { env, detached: true, stdio: ["pipe", log, log] });
    closeSync(log);
    this.child = child;
    this.exited = new Promise<Exit>((resolve, reject) => {
      child.on("error", reject);
      child.on("exit", (code, signal) => resolve({ code, signal }));
    }).finally(() => {
      this.child = undefined;
      this.paused = false;
    });
  }

  /** Resolves once the server answers on its client port, with a quorum or without. */
  async start(): Promise<void> {
    this.spawn();
    await poll(
      async () => {
        if (!this.running) throw this.failure("ended as it started");
        return (await this.mode()) !== "down";
      },
      START_TIMEOUT_MS,
      () => this.failure("did not open its client port"),
    );
  }

  /** SIGTERM, and SIGKILL if that is not enough. */
  async stop(): Promise<Exit> {
    this.child?.kill("SIGTERM");
    this.resume();
    const timer = setTimeout(() => this.child?.kill("SIGKILL"), STOP_TIMEOUT_MS);
    return this.exited.finally(() => clearTimeout(timer));
  }

  kill(): Promise<Exit> {
    this.child?.kill("SIGKILL");
    return this.exited;
  }

  pause(): void {
    this.paused = this.child?.kill("SIGSTOP") ?? false;
  }

  resume(): void {
    if (this.paused) this.child?.kill("SIGCONT");
    this.paused = false;
  }

  /** All that it has printed, over all its runs. */
  log(): string {
    return existsSync(this.logFile) ? readFileSync(this.logFile, "utf8") : "";
  }

  async word(word: string, timeoutMs?: number): Promise<string> {
    const tls = this.profile !== undefined && readProfile(this.profile).tls;
    return askWord({ host: LOOPBACK, port: this.ports.client }, word, timeoutMs, tls);
  }

  async mode(): Promise<Mode> {
    if (!this.running || this.paused) return "down";
    const answer = await this.word("srvr", PROBE_TIMEOUT_MS).catch(() => "");
    return answer === "" ? "down" : ((parseSrvr(answer).get("Mode") ?? "looking") as Mode);
  }

  /** An error that ends with the last lines of the log, where the cause is. */
  failure(what: string): FatalError {
    const tail = this.log().trimEnd().split("\n").slice(-LOG_TAIL_LINES).join("\n");
    return new FatalError(`Server ${this.id} ${what}. ${this.logFile} ends:\n${tail}`);
  }

  protected launch(): Launch {
    const args = [ZABRA_BIN, "server", "--stop-with-stdin", this.configFile];
    return { command: process.execPath, args, env: process.env };
  }
}
