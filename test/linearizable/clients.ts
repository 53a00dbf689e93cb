/** Clients that make random calls, one at a time, and record them. */

import { setTimeout as delay } from "node:timers/promises";
import { type Call, type History, type Input, now, type Output } from "./history.ts";
import { anyOf, until } from "./pace.ts";
import type { Open, Session } from "./sessions.ts";

/** The mean time between a client's calls, during a fault and between two. */
const REST_MS = 200;
const IDLE_REST_MS = 1500;
/** So many calls follow each other with no rest around a fault, so that it finds some in flight. */
const BURST = 12;

/** After these, a write may or may not have happened. Any other error is an answer, which the model must allow. */
const NO_ANSWER = ["ConnectionLoss", "SessionExpired", "SessionMoved"];

export const NODES = ["/register", "/pair", "/pair/a", "/pair/b", "/sequence", "/lock"];

const READS = ["register read", "pair read", "sequence list"];
const WRITES = ["register write", "register cas", "pair multi", "sequence create", "lock acquire"];

class Client {
  /** The calls that were answered on the present session, and the writes that were acknowledged on any. */
  answered = 0;
  written = 0;
  burst = 0;
  restMs = REST_MS;
  wantsNewSession = false;
  isStopping = false;
  /** What it has yet to see succeed. */
  untried = new Set<string>();
  private session: Session | undefined;
  private isInDoubt = false;
  private sent = 0;
  private readonly versions = { register: 0, pair: 0 };
  private wake = () => {};

  constructor(
    private readonly id: number,
    private readonly name: string,
    private readonly open: () => Promise<Session>,
    readonly choices: string[],
    private readonly history: History,
  ) {}

  async run() {
    while (!this.isStopping) {
      if (this.wantsNewSession) await this.close();
      this.session ??= await this.open().catch(() => undefined);
      // Each write without an answer doubles the judge's work, so only a read may find out that the servers are back.
      const choices = this.isInDoubt ? READS : this.untried.size > 0 ? [...READS, ...this.untried] : this.choices;
      if (this.session) await this.play(anyOf(choices));
      if (this.burst > 0) this.burst--;
      else await this.rest();
    }
    await this.close();
  }

  hurry() {
    this.burst = BURST;
    this.wake();
  }

  private rest() {
    return new Promise<void>((resolve) => {
      this.wake = resolve;
      setTimeout(resolve, 2 * this.restMs * Math.random());
    });
  }

  private async close() {
    await this.session?.("/", { op: "close" });
    this.session = undefined;
    this.answered = 0;
    this.wantsNewSession = false;
  }

  private async play(choice: string) {
    const [object, op] = choice.split(" ");
    const succeeded = object === "lock" ? await this.lock() : await this.access(object, op, READS.includes(choice));
    if (succeeded) this.untried.delete(choice);
  }

  private async access(object: string, op: string, isRead: boolean) {
    const input = isRead ? { op } : { op, value: `${this.id}.${++this.sent}-`, number: this.versions[object] };
    const path = object === "pair" && isRead ? anyOf(["/pair/a", "/pair/b"]) : `/${object}`;
    const call = this.callOf(object, input, now());
    // A write is recorded first, in case it never returns. A read without an answer tells nothing.
    if (!isRead) this.history.calls.push(call);
    const output = await this.ask(path, input);
    if (!output) return false;
    Object.assign(call, { output, end: now() });
    if (isRead) this.history.calls.push(call);
    if (output.error) return false;
    if (!isRead) this.written++;
    if (object in this.versions) this.versions[object] = output.number ?? 0;
    return true;
  }

  /**
   * A lock can be lost with its session at any time. So the recorded release is the last moment at which it is proven to
   * be held: the start of a read that finds its node. With no such proof, it is held for an instant within `acquire`.
   */
  private async lock() {
    const start = now();
    const output = await this.ask("/lock", { op: "acquire" });
    const end = now();
    if (output?.number || output?.error) {
      const release = { ...this.callOf("lock", { op: "release", number: output.number }, start), output: {}, end };
      this.history.calls.push({ ...this.callOf("lock", { op: "acquire" }, start), output, end }, release);
      await delay(this.burst > 0 ? 5 : REST_MS * Math.random());
      const asked = now();
      if ((await this.ask("/lock", { op: "holds" }))?.number) Object.assign(release, { start: asked, end: asked });
    }
    while (!(await this.ask("/lock", { op: "release" })) && !this.wantsNewSession && !this.isStopping)
      await this.rest();
    return Boolean(output?.number);
  }

  private async ask(path: string, input: Input): Promise<Output | undefined> {
    const output = await this.session(path, input);
    if (output.error === "SessionExpired") this.wantsNewSession = true;
    this.isInDoubt = NO_ANSWER.includes(output.error);
    if (this.isInDoubt) return undefined;
    this.answered++;
    return output;
  }

  private callOf(object: string, input: Input, start: number): Call {
    return { client: this.id, name: this.name, object, input, start };
  }
}

export class Clients {
  private readonly all: Client[];
  private readonly running: Promise<unknown>;

  /** A writer soon waits on a server that is cut off. Those that only read go on, and would see it answer wrongly. */
  constructor(zabra: Open, java: Open, addresses: () => string[], history: History) {
    const kinds = [
      ["Zabra writer", zabra, [...READS, ...WRITES], 3],
      ["Java writer", java, [...READS, ...WRITES], 2],
      ["Zabra reader", zabra, READS, 3],
      ["Java reader", java, READS, 1],
    ] as const;
    this.all = kinds
      .flatMap((kind) => Array<typeof kind>(kind[3]).fill(kind))
      .map(([name, open, choices], id) => {
        const openAtHome = () => {
          const all = addresses();
          return open(all.map((_, index) => all[(id + index) % all.length]));
        };
        return new Client(id, name, openAtHome, choices, history);
      });
    this.running = Promise.all(this.all.map((client) => client.run()));
  }

  /** Faults drive the clients onto few servers. New sessions spread them again. */
  async spread() {
    for (const client of this.all) client.wantsNewSession = true;
    const isBack = (client: Client) => !client.wantsNewSession && client.answered > 0;
    await until(() => this.all.every(isBack), "every client to be answered on a new session");
  }

  async idle(ms: number) {
    for (const client of this.all) client.restMs = IDLE_REST_MS;
    await delay(ms);
    for (const client of this.all) client.restMs = REST_MS;
  }

  /** Resolves in the middle of a burst of calls. */
  async hurry() {
    for (const client of this.all) client.hurry();
    await until(() => this.all.some(({ burst }) => burst < BURST / 2), "a burst of calls", 2);
  }

  async progress() {
    const written = () => this.all.reduce((sum, client) => sum + client.written, 0);
    const goal = written() + 3;
    await until(() => written() >= goal, "writes to be acknowledged");
  }

  /** A history in which nothing succeeds is linearizable too, so that must not pass. */
  async tryEverything() {
    for (const client of this.all) client.untried = new Set(client.choices);
    await until(() => {
      const behind = this.all.filter(({ untried }) => untried.size > 0);
      for (const client of behind) client.hurry();
      return behind.length === 0;
    }, "every client to succeed with every kind of call");
  }

  async stop() {
    for (const client of this.all) client.isStopping = true;
    let hasStopped = false;
    void this.running.then(() => (hasStopped = true));
    await until(() => hasStopped, "the clients' last calls to return");
  }
}
