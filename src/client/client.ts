import { CreateMode, DEFAULT_MAX_PACKET_BYTES, Op } from "../protocol/codes.ts";
import type { Reader } from "../protocol/jute.ts";
import { parentOf } from "../protocol/paths.ts";
import { type Acl, readStat, type Stat } from "../protocol/records.ts";
import { encodeCzxidCheck } from "../protocol/resumption.ts";
import { acl } from "./acl.ts";
import { Caller } from "./caller.ts";
import { readNames } from "./child-names.ts";
import { Chroot } from "./chroot.ts";
import { parseConnectString } from "./connect-string.ts";
import { failedConnects, states } from "./diagnostics.ts";
import { errorOf, hasCode, ignoring, ZooKeeperError } from "./errors.ts";
import type { ClientPorts } from "./link.ts";
import { readAclReply } from "./node-kind.ts";
import { asRead, bytesOf, createRequest, multiPart, readMultiResults, readNodeData, versionOf } from "./operations.ts";
import { retrying } from "./retrying.ts";
import type { Session } from "./session.ts";
import { deleteDescendants } from "./subtree.ts";
import { Turns } from "./turns.ts";
import type {
  Abortable,
  CreateOptions,
  Data,
  DeleteOptions,
  NodeData,
  ReadOperation,
  ReadOptions,
  ReconfigOptions,
  Results,
  SessionOptions,
  SessionState,
  StateChange,
  Subscription,
  VersionOptions,
  WatchEvent,
  WatchOptions,
  WatchType,
  WriteOperation,
} from "./types.ts";
import { WATCH_TYPES } from "./watch-table.ts";

const CONFIG_PATH = "/zookeeper/config";
/** How long `close` bears with a server that keeps the connection and says nothing. */
const CLOSE_PATIENCE_MS = 5000;
const NO_CHROOT = new Chroot("");

type StateListener = (state: SessionState, change: StateChange) => void;

const nothing = (): void => {};

/** One session with an ensemble. Calls are sent in the order they are made, without waiting for earlier replies. */
export class Client implements AsyncDisposable {
  // Truly private, so that logging a client shows no credentials.
  readonly #session: Session;
  readonly #ports: ClientPorts;
  readonly #caller: Caller;
  readonly #chroot: Chroot;
  readonly #defaultAcl: readonly Acl[];
  readonly #listeners = new Set<StateListener>();
  readonly #updates: Turns;
  readonly #ended = new AbortController();
  #closed: Promise<void> | undefined;

  /** The clock and random source that recipes must share with their client. */
  static portsOf(client: Client): ClientPorts {
    return client.#ports;
  }

  static maxRequestBytesOf(client: Client): number {
    return client.#caller.maxRequestBytes;
  }

  /** Moves to another server if the present one has said nothing since the given time. */
  static leaveIfSilent(client: Client, sinceMs: number): void {
    const { link } = client.#session;
    if (link && link.heardAtMs <= sinceMs) link.drop("it has not answered a lease's renewal");
  }

  /** To the program the client is closed, but its ephemeral nodes stay until `close`. */
  static stop(client: Client): void {
    client.#session.stop();
  }

  /** Lets calls through after `stop`, until the function that it returns is called, once. */
  static noteHolding(client: Client): () => void {
    client.#session.holdings++;
    return () => void client.#session.holdings--;
  }

  /** Fails with BadVersion if another node has taken the path, where the server can check that. */
  static async deleteNode(client: Client, path: string, czxid: bigint): Promise<void> {
    const request = { op: Op.delete, path: client.#chroot.toServer(path), version: versionOf(path) };
    await client.#caller.call(request, path, undefined, nothing, { czxidCheck: encodeCzxidCheck(czxid) });
  }

  constructor(session: Session, chroot: string, options: SessionOptions, ports: ClientPorts) {
    this.#session = session;
    this.#ports = ports;
    this.#updates = new Turns(ports.clock);
    this.#chroot = new Chroot(chroot);
    this.#caller = new Caller(session, this.#chroot, options.maxRequestBytes ?? DEFAULT_MAX_PACKET_BYTES, ports.clock);
    this.#defaultAcl = options.defaultAcl ?? [acl.anyone()];
    session.onState = (state, change) => {
      // Listeners run outside the session's own code, so that they may throw or call back in.
      for (const listener of this.#listeners)
        queueMicrotask(() => this.#listeners.has(listener) && listener(state, change));
      if (states.hasSubscribers) queueMicrotask(() => states.publish({ sessionId: session.id, state, ...change }));
      if (session.ending) this.#ended.abort(errorOf(session.ending.code, session.ending));
    };
    session.onConnectFailed = (server, cause) =>
      queueMicrotask(() => failedConnects.publish({ sessionId: session.id, server, cause }));
  }

  get state(): SessionState {
    return this.#session.state;
  }

  get sessionId(): bigint {
    return this.#session.id;
  }

  get sessionPassword(): Buffer {
    return Buffer.from(this.#session.password);
  }

  /** As the server granted it. */
  get sessionTimeoutMs(): number {
    return this.#session.timeoutMs;
  }

  /** The `host:port` of the present connection. */
  get server(): string | undefined {
    return this.#session.link && this.#session.lastServer;
  }

  /** The newest zxid that this client has seen. */
  get lastZxid(): bigint {
    return this.#session.lastZxid;
  }

  /** Aborts when the session ends for any cause. Its reason is the error that later calls get. */
  get signal(): AbortSignal {
    return this.#ended.signal;
  }

  /** Reports each change of `state`, with its cause and server. Returns a function that stops it. */
  onState(listener: StateListener): () => void {
    this.#listeners.add(listener);
    return () => void this.#listeners.delete(listener);
  }

  /** The path in the result has the number that a sequential node was given. */
  async create(path: string, data: Data = "", options: CreateOptions = {}): Promise<{ path: string; stat: Stat }> {
    const request = createRequest(this.#chroot, path, data, options, this.#defaultAcl);
    const decode = (body: Reader) => ({ path: this.#chroot.toClient(body.string()), stat: readStat(body) });
    try {
      return await this.#caller.call(request, path, options.signal, decode);
    } catch (error) {
      if (!options.recursive || !hasCode(error, "NoNode")) throw error;
      await this.#createParent(request.path, path, options.signal);
      return await this.#caller.call(request, path, options.signal, decode);
    }
  }

  async get(path: string, options: ReadOptions = {}): Promise<NodeData> {
    return await this.#caller.read(Op.getData, this.#chroot, path, options, readNodeData);
  }

  /** Null if there is no such node. Unlike the other reads, it then still sets its watch. */
  async exists(path: string, options: ReadOptions = {}): Promise<Stat | null> {
    return await this.#caller.read(Op.exists, this.#chroot, path, options, (body, found) =>
      found ? readStat(body) : null,
    );
  }

  /** The children's names, sorted. */
  async children(path: string, options: ReadOptions = {}): Promise<string[]> {
    return await this.#caller.read(Op.getChildren, this.#chroot, path, options, readNames);
  }

  async childrenWithStat(path: string, options: ReadOptions = {}): Promise<{ children: string[]; stat: Stat }> {
    const decode = (body: Reader) => ({ children: readNames(body), stat: readStat(body) });
    return await this.#caller.read(Op.getChildren2, this.#chroot, path, options, decode);
  }

  async set(path: string, data: Data, { version, signal }: VersionOptions = {}): Promise<Stat> {
    const request = multiPart(this.#chroot, { op: "set", path, data, version }, this.#defaultAcl);
    return await this.#caller.call(request, path, signal, readStat);
  }

  /** Replaces the node's data, or creates the node and its missing parents. */
  async put(path: string, data: Data, { signal }: Abortable = {}): Promise<Stat> {
    for (;;) {
      const stat =
        (await this.set(path, data, { signal }).catch(ignoring("NoNode"))) ??
        (await this.#createIfMissing(path, data, signal));
      if (stat) return stat;
    }
  }

  /**
   * Compare-and-set: writes what `change` makes of the node's data, and calls it again if another wrote in between.
   * A missing node is given as undefined, and is created with its parents. Returns what was written.
   * This client's updates of one node take turns, since only one of them could win each round.
   */
  async update(
    path: string,
    change: (data: Buffer | undefined, stat: Stat | undefined) => Data | Promise<Data>,
    { signal }: Abortable = {},
  ): Promise<NodeData> {
    return await this.#updates.take(path, signal, async () => {
      for (;;) {
        const old = await retrying(() => this.get(path, { signal }), signal).catch(ignoring("NoNode"));
        const data = await change(old?.data, old?.stat);
        const stat = old
          ? await this.#setIfUnchanged(path, data, old.stat, signal)
          : await this.#createIfMissing(path, data, signal);
        if (stat) return { data: asRead(bytesOf(data)), stat };
      }
    });
  }

  async delete(path: string, options: DeleteOptions = {}): Promise<void> {
    const request = { op: Op.delete, path: this.#chroot.toServer(path), version: versionOf(path, options.version) };
    // The server refuses to delete these, so nothing below them may go first.
    const reserved = request.path === "/" || request.path === "/zookeeper";
    if (options.recursive && reserved) throw errorOf("BadArguments", { path, reason: "this node cannot be deleted" });
    if (options.recursive) await deleteDescendants(this, path, options);
    await this.#caller.call(request, path, options.signal, nothing);
  }

  /** Applies all the operations or none. The error of a failed multi has the `index` and `path` of the one at fault. */
  async multi<const T extends readonly WriteOperation[]>(
    operations: T,
    { signal }: Abortable = {},
  ): Promise<Results<T>> {
    return (await this.#multi(Op.multi, operations, signal)) as Results<T>;
  }

  /** Several reads in one request. A read that fails has its error as its result. */
  async multiRead<const T extends readonly ReadOperation[]>(
    operations: T,
    { signal }: Abortable = {},
  ): Promise<Results<T>> {
    return (await this.#multi(Op.multiRead, operations, signal)) as Results<T>;
  }

  /** A lasting watch. It is in place once the promise resolves, and the node need not exist. */
  async watch(path: string, options: WatchOptions = {}): Promise<Subscription<WatchEvent>> {
    return await this.#caller.watch(this.#chroot, path, options);
  }

  /** Whether the server holds such a watch for this client. */
  async hasWatches(path: string, { type = "any", signal }: Abortable & { type?: WatchType } = {}): Promise<boolean> {
    const request = { op: Op.checkWatches, path: this.#chroot.toServer(path), mode: WATCH_TYPES[type] };
    return (await this.#caller.call(request, path, signal, () => true).catch(ignoring("NoWatcher"))) ?? false;
  }

  /** Ends this client's watches on the path, whoever set them. Fails with NoWatcher if there are none. */
  async removeWatches(path: string, { type = "any", signal }: Abortable & { type?: WatchType } = {}): Promise<void> {
    const request = { op: Op.removeWatches, path: this.#chroot.toServer(path), mode: WATCH_TYPES[type] };
    await this.#caller.call(request, path, signal, () => this.#session.watches.removed(request.path, type));
  }

  async getAcl(path: string, { signal }: Abortable = {}): Promise<{ acl: Acl[]; stat: Stat }> {
    return await this.#caller.call({ op: Op.getACL, path: this.#chroot.toServer(path) }, path, signal, readAclReply);
  }

  /** `version` is compared with the Stat's `aversion`. */
  async setAcl(path: string, acl: readonly Acl[], { version, signal }: VersionOptions = {}): Promise<Stat> {
    const request = { op: Op.setACL, path: this.#chroot.toServer(path), acl, version: versionOf(path, version) };
    return await this.#caller.call(request, path, signal, readStat);
  }

  /** Waits until this client's server has caught up with the leader. */
  async sync(path = "/", { signal }: Abortable = {}): Promise<void> {
    await this.#caller.call({ op: Op.sync, path: this.#chroot.toServer(path) }, path, signal, nothing);
  }

  /** The paths of this session's ephemeral nodes that start with the prefix. */
  async ephemerals(prefix = "/", { signal }: Abortable = {}): Promise<string[]> {
    const chroot = this.#chroot;
    const request = { op: Op.getEphemerals, path: chroot.toServer(prefix) };
    const paths = await this.#caller.call(request, prefix, signal, readNames);
    return paths.filter((path) => chroot.contains(path)).map((path) => chroot.toClient(path));
  }

  /** The number of nodes below the path, at any depth. */
  async countDescendants(path: string, { signal }: Abortable = {}): Promise<number> {
    const request = { op: Op.getAllChildrenNumber, path: this.#chroot.toServer(path) };
    return await this.#caller.call(request, path, signal, (body) => body.int());
  }

  /** Adds an identity to this connection and to every later one. */
  async addAuth(scheme: string, credential: string | Uint8Array, { signal }: Abortable = {}): Promise<void> {
    const request = { op: Op.auth, scheme, credential: Buffer.from(bytesOf(credential) ?? []) };
    await this.#caller.call(request, undefined, signal, () => this.#session.addedAuth.push(request));
  }

  async whoAmI({ signal }: Abortable = {}): Promise<{ scheme: string; user: string }[]> {
    const decode = (body: Reader) => body.vector(() => ({ scheme: body.string(), user: body.string() }));
    return await this.#caller.call({ op: Op.whoAmI }, undefined, signal, decode);
  }

  /** The ensemble's membership as text, whatever the chroot. */
  async getConfig(options: ReadOptions = {}): Promise<NodeData> {
    return await this.#caller.read(Op.getData, NO_CHROOT, CONFIG_PATH, options, readNodeData);
  }

  /** Changes the ensemble's membership, and returns the new one. */
  async reconfig({ add, remove, members, version = -1n, signal }: ReconfigOptions): Promise<NodeData> {
    const [joining = null, leaving = null, whole = null] = [add, remove, members].map(
      (list) => list?.join(",") || null,
    );
    const request = { op: Op.reconfig, joining, leaving, members: whole, fromVersion: version };
    return await this.#caller.call(request, undefined, signal, readNodeData);
  }

  /** Replaces the servers that later connections are made to. The present connection and the chroot stay. */
  setServers(connectString: string): void {
    this.#session.setAddresses(parseConnectString(connectString).addresses);
  }

  /** Lets earlier calls finish, then ends the session, which deletes its ephemeral nodes. It never rejects. */
  close(): Promise<void> {
    this.#closed ??= new Promise((resolve) => {
      const { clock } = this.#ports;
      const giveUpIfSilent = (): void => {
        const leftMs = (this.#session.link?.heardAtMs ?? -Infinity) + CLOSE_PATIENCE_MS - clock.monotonicMs();
        if (leftMs > 0) patience = clock.after(Math.ceil(leftMs), giveUpIfSilent);
        else this.#session.end({ code: "SessionClosed", reason: "closed while no server answered" });
      };
      let patience = clock.after(CLOSE_PATIENCE_MS, giveUpIfSilent);
      this.#session.close(() => resolve(patience.cancel()));
    });
    return this.#closed;
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }

  #multi(
    op: typeof Op.multi | typeof Op.multiRead,
    operations: readonly (WriteOperation | ReadOperation)[],
    signal: AbortSignal | undefined,
  ): Promise<unknown> {
    const parts = operations.map((operation) => multiPart(this.#chroot, operation, this.#defaultAcl));
    if (parts.some((part) => "watch" in part !== (op === Op.multiRead))) {
      throw errorOf("BadArguments", { reason: "multi takes only writes, and multiRead only reads" });
    }
    return this.#caller.call({ op, parts }, undefined, signal, (body) => {
      const results = readMultiResults(body, this.#chroot, operations);
      return op === Op.multi ? (results.find((result) => result instanceof ZooKeeperError) ?? results) : results;
    });
  }

  /** A node that is made in another's place counts its versions from 0 again, so its czxid is compared too. */
  async #setIfUnchanged(
    path: string,
    data: Data,
    old: Stat,
    signal: AbortSignal | undefined,
  ): Promise<Stat | undefined> {
    // Where the write cannot compare it, a last look leaves only the write's own way to the leader uncovered.
    if (!this.#session.link?.grant?.checksCzxid) {
      const look = () => Promise.all([this.sync("/", { signal }), this.exists(path, { signal })]);
      const [, now] = await retrying(look, signal);
      if (now?.mzxid !== old.mzxid) return undefined;
    }
    const request = multiPart(this.#chroot, { op: "set", path, data, version: old.version }, this.#defaultAcl);
    const stat = await this.#caller
      .call(request, path, signal, readStat, { czxidCheck: encodeCzxidCheck(old.czxid) })
      .catch(ignoring("BadVersion", "NoNode"));
    if (!stat || stat.czxid === old.czxid) return stat;
    const reason = "the node was deleted and made again just before the write, which has replaced the new node's data";
    throw errorOf("DataInconsistency", { path, reason });
  }

  async #createIfMissing(path: string, data: Data, signal: AbortSignal | undefined): Promise<Stat | undefined> {
    return (await this.create(path, data, { recursive: true, signal }).catch(ignoring("NodeExists")))?.stat;
  }

  /** Works upwards, so that it needs no permission on the nodes that exist. The chroot is created too. */
  async #createParent(serverPath: string, path: string, signal: AbortSignal | undefined): Promise<void> {
    const parent = parentOf(serverPath);
    const request = {
      op: Op.create2,
      path: parent,
      data: bytesOf(""),
      acl: this.#defaultAcl,
      flags: CreateMode.persistent,
    };
    const create = () => this.#caller.call(request, path, signal, nothing).catch(ignoring("NodeExists"));
    try {
      await create();
    } catch (error) {
      if (!hasCode(error, "NoNode") || parent === "/") throw error;
      await this.#createParent(parent, path, signal);
      await create();
    }
  }
}
