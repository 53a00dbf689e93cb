import type { Client } from "../../client/client.ts";
import { type ConnectOptions, connect } from "../../client/connect.ts";
import type { ChangeEvent, ReadOptions, SessionState, WatchEvent } from "../../client/types.ts";
import { jsonLine, watcherText } from "./format.ts";
import { STRICT } from "./manners.ts";
import { CommandError } from "./words.ts";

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
  /** Only where the output is a pipe or a file. */
  writeBytes?(bytes: Buffer): void;
}

export interface Output {
  readonly text?: string;
  /** What a pipe or a file gets in place of the text. */
  readonly bytes?: Buffer;
  /** For standard error, where zkCli puts such remarks as "Created /a". */
  readonly note?: string;
  /** What `--json` prints in place of both. */
  readonly json?: unknown;
}

/** What commands work on: the client, its watches and the screen. It knows no command. */
export class ShellSession {
  readonly history: string[] = [];
  printsWatches = true;
  finished = false;
  /** Aborts at Ctrl-C. Each command gets a new one. */
  running = new AbortController();
  /** The output has lost its reader. */
  isUnread = false;
  private client: Client | undefined;
  /** As in zkCli, a watch that is set twice fires once. */
  private readonly armed = new Set<string>();

  constructor(
    private servers: string,
    private readonly options: ConnectOptions,
    private readonly json: boolean,
    readonly screen: Screen,
    readonly manners = STRICT,
  ) {}

  get greets(): boolean {
    return this.manners.greets && !this.json;
  }

  get wasOpened(): boolean {
    return this.client !== undefined;
  }

  get zk(): Client {
    if (!this.client || this.client.signal.aborted)
      throw new CommandError("Not connected. Type connect for a new session.");
    return this.client;
  }

  get prompt(): string {
    return `[zk: ${this.servers}(${JAVA_STATES[this.client?.state ?? "closed"][0]}) ${this.history.length}] `;
  }

  async connect(servers = this.servers): Promise<void> {
    await this.close();
    this.servers = servers;
    const client = await connect(this.manners.connectString(servers), { ...this.options, signal: this.running.signal });
    this.client = client;
    if (!this.screen.interactive && !this.greets) return;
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

  print({ text, bytes, note, json = {} }: Output): void {
    if (this.json) this.screen.write("stdout", jsonLine(json));
    else {
      if (note !== undefined) this.warn(note);
      if (bytes && this.manners.printsBytes && this.screen.writeBytes) this.screen.writeBytes(bytes);
      else if (text !== undefined) this.screen.write("stdout", this.manners.shown(text, "stdout"));
    }
  }

  warn(text: string): void {
    this.screen.write("stderr", this.manners.shown(text, "stderr"));
  }

  private showState(state: SessionState): void {
    if (this.printsWatches) this.print({ text: watcherText(JAVA_STATES[state][1]), json: { state } });
  }

  private showEvent(event: ChangeEvent | WatchEvent): void {
    if (!this.printsWatches || event.type === "ended" || event.type === "resync") return;
    this.print({ text: watcherText("SyncConnected", event), json: event });
  }
}
