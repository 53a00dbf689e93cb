import { FatalError } from "../../base/assert.ts";
import type { Client } from "../../client/client.ts";
import { type ConnectOptions, connect } from "../../client/connect.ts";
import { ZooKeeperError } from "../../client/errors.ts";
import type { ChangeEvent, ReadOptions, SessionState, WatchEvent } from "../../client/types.ts";
import { MembershipError } from "../../core/config/member.ts";
import type { Output } from "./command.ts";
import { commandNamed, SHELL_COMMANDS, usageOf } from "./commands.ts";
import { errorText, jsonLine, printable, watcherText } from "./format.ts";
import { CommandError, parseArguments, splitWords } from "./words.ts";

const INTERRUPTED_EXIT_CODE = 130;

/** Java's names: the client's state for the prompt, and the state in a watch event. */
const JAVA_STATES: Readonly<Record<SessionState, readonly [prompt: string, event: string]>> = {
  connected: ["CONNECTED", "SyncConnected"],
  "read-only": ["CONNECTEDREADONLY", "ConnectedReadOnly"],
  disconnected: ["CONNECTING", "Disconnected"],
  expired: ["CLOSED", "Expired"],
  "auth-failed": ["AUTH_FAILED", "AuthFailed"],
  closed: ["CLOSED", "Closed"],
};

export interface Screen {
  /** Changes of the session's state are shown only to a person. */
  readonly interactive: boolean;
  write(stream: "stdout" | "stderr", line: string): void;
}

/** Runs commands on one session, which it opens when the first command needs it. */
export class Shell {
  readonly history: string[] = [];
  printsWatches = true;
  finished = false;
  /** That of the last command that failed. */
  exitCode = 0;
  private servers: string;
  private readonly options: ConnectOptions;
  private readonly json: boolean;
  private readonly screen: Screen;
  private client: Client | undefined;
  private running = new AbortController();
  /** As in zkCli, a watch that is set twice fires once. */
  private readonly armed = new Set<string>();

  constructor(servers: string, options: ConnectOptions, json: boolean, screen: Screen) {
    this.servers = servers;
    this.options = options;
    this.json = json;
    this.screen = screen;
  }

  get zk(): Client {
    if (!this.client || this.client.signal.aborted)
      throw new CommandError("Not connected. Type connect for a new session.");
    return this.client;
  }

  get prompt(): string {
    return `[zk: ${this.servers}(${JAVA_STATES[this.client?.state ?? "closed"][0]}) ${this.history.length}] `;
  }

  /** Blank lines and those that start with # do nothing. */
  async runLine(typed: string): Promise<void> {
    const line = typed.trim();
    if (line === "" || line.startsWith("#")) return;
    this.history.push(line);
    await this.report(() => this.execute(splitWords(line)));
  }

  runWords(words: readonly string[]): Promise<void> {
    return this.report(() => this.execute(words));
  }

  redo(line: string): Promise<Output> {
    this.history[this.history.length - 1] = line;
    return this.execute(splitWords(line));
  }

  /** Stops the running command. */
  interrupt(): void {
    this.running.abort();
  }

  async connect(servers = this.servers): Promise<void> {
    await this.close();
    this.servers = servers;
    const client = await connect(servers, { ...this.options, signal: this.running.signal });
    this.client = client;
    if (!this.screen.interactive) return;
    this.showState(client.state);
    client.onState((state) => this.finished || this.showState(state));
  }

  async close(): Promise<void> {
    await this.client?.close();
    this.armed.clear();
  }

  /** Makes a read, with a one-time watch if one is wanted. */
  async read<T>(kind: string, path: string, watch: boolean, call: (options: ReadOptions) => Promise<T>): Promise<T> {
    const key = `${kind} ${path}`;
    if (!watch || this.armed.has(key)) return await call({ signal: this.running.signal });
    const onChange = (event: ChangeEvent) => {
      this.armed.delete(key);
      this.showEvent(event);
    };
    this.armed.add(key);
    try {
      return await call({ onChange });
    } catch (error) {
      this.armed.delete(key);
      throw error;
    }
  }

  async addWatch(path: string, recursive: boolean): Promise<void> {
    const key = `${recursive ? "recursive" : "persistent"} ${path}`;
    if (this.armed.has(key)) return;
    const events = await this.zk.watch(path, { recursive });
    this.armed.add(key);
    const follow = async () => {
      for await (const event of events) this.showEvent(event);
    };
    // It fails only with the session, and the next command says so.
    const disarm = () => this.armed.delete(key);
    follow().then(disarm, disarm);
  }

  print({ text, note, json = {} }: Output): void {
    if (this.json) this.screen.write("stdout", jsonLine(json));
    else {
      if (note !== undefined) this.warn(note);
      if (text !== undefined) this.screen.write("stdout", printable(text));
    }
  }

  warn(text: string): void {
    this.screen.write("stderr", printable(text));
  }

  private async execute([name = "", ...words]: readonly string[]): Promise<Output> {
    const command = commandNamed(name);
    const { flags, operands } = parseArguments(words, command.flags ?? "");
    const [least, most] = command.operands;
    if (operands.length < least || operands.length > most) throw new CommandError(usageOf(name));
    if (!this.client && !(name in SHELL_COMMANDS)) {
      // Without this, each line of a script would wait for the servers anew.
      await this.connect().catch((error) => {
        this.finished = !this.screen.interactive;
        throw error;
      });
    }
    return await command.run({ flags, operands, path: operands[0] ?? "", shell: this, signal: this.running.signal });
  }

  private async report(action: () => Promise<Output>): Promise<void> {
    this.running = new AbortController();
    try {
      this.print(await action());
    } catch (error) {
      if (this.running.signal.aborted) this.exitCode = INTERRUPTED_EXIT_CODE;
      else if (error instanceof ZooKeeperError) this.fail(errorText(error), 1, error.code, error.path);
      else if (error instanceof CommandError) this.fail(error.message, error.exitCode, "BadCommand");
      else if (error instanceof FatalError || error instanceof MembershipError)
        this.fail(error.message, 1, "BadCommand");
      else throw error;
    }
  }

  private fail(message: string, exitCode: number, code: string, path?: string): void {
    this.exitCode = exitCode;
    this.print({ note: message, json: { error: { code, path, message } } });
  }

  private showState(state: SessionState): void {
    if (this.printsWatches) this.print({ text: watcherText(JAVA_STATES[state][1]), json: { state } });
  }

  private showEvent(event: ChangeEvent | WatchEvent): void {
    if (!this.printsWatches || event.type === "ended" || event.type === "resync") return;
    this.print({ text: watcherText("SyncConnected", event), json: event });
  }
}
