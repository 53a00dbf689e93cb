import type { Address, Timer } from "../base/ports.ts";
import { later, type SessionId, type Zxid } from "../base/zxid.ts";
import { Code, Op } from "../protocol/codes.ts";
import type { ConnectResponse } from "../protocol/handshake.ts";
import { type Grant, readOutcomes } from "../protocol/resumption.ts";
import { addressText } from "./connect-string.ts";
import { type Ending, type ErrorCode, errorCodeOf, errorOf } from "./errors.ts";
import { type Call, type ClientPorts, chore, encodeRequest, Link } from "./link.ts";
import { type Credentials, logIn } from "./login.ts";
import { Oversize } from "./oversize.ts";
import type { SessionState, StateChange } from "./types.ts";
import { WatchTable } from "./watch-table.ts";
import { failWrites, WritesInDoubt } from "./writes-in-doubt.ts";

const MAX_PENDING_CALLS = 1_000_000;
const FIRST_BACKOFF_MS = 20;
const MAX_BACKOFF_MS = 1000;
/** How long `close` looks for a server to tell. After that the session is left to time out. */
const CLOSE_GRACE_MS = 2000;
const NO_PASSWORD = Buffer.alloc(16);

export interface SessionSettings {
  readonly addresses: readonly Address[];
  readonly sessionTimeoutMs: number;
  readonly connectTimeoutMs: number;
  readonly readOnly: boolean;
  /** For the next login. */
  credentials(): Credentials;
  readonly resume: { readonly id: SessionId; readonly password: Buffer } | undefined;
}

/** Keeps one session alive across connections, until it is closed or lost. */
export class Session {
  /** What `addAuth` has added. */
  readonly addedAuth: Credentials["packets"] = [];
  readonly watches = new WatchTable((call) => this.submit(call));
  readonly oversize = new Oversize();
  readonly settings: SessionSettings;
  state: SessionState = "disconnected";
  /** Why no more calls are taken. */
  ending: Ending | undefined;
  id: SessionId;
  password: Buffer;
  timeoutMs: number;
  /** The newest zxid seen in any way. A server that is behind it refuses us, so time never runs backwards. */
  lastZxid: Zxid = 0n;
  /** The link that carries calls. */
  link: Link | undefined;
  /** The `host:port` of the newest link that has carried calls. */
  lastServer: string | undefined;
  /** How many locks and the like the program has yet to release. */
  holdings = 0;
  onState: (state: SessionState, change: StateChange) => void = () => {};
  onConnectFailed: (server: string, cause: string) => void = () => {};

  private readonly ports: ClientPorts;
  private listed: Address[] = [];
  /** A link that is still opening or logging in. */
  private candidate: Link | undefined;
  private waiting: Call[] = [];
  /** Until these are settled no later call is sent, however many connections that takes. */
  private doubts: WritesInDoubt | undefined;
  /** Servers left for having too short a history, since the last that was taken. */
  private passedOver = 0;
  /** Every watch event up to here has arrived. A notification proves no such thing: its txn may have fired others. */
  private watchedZxid: Zxid = 0n;
  /** A session that a read-only server made is unknown to the quorum. */
  private knownToQuorum: boolean;
  private attempts = 0;
  private failures = 0;
  private connectedAtMs: number | undefined;
  private readonly causes = new Map<string, string>();
  private retry: Timer | undefined;
  private deadline: Timer | undefined;
  /** Set while the session takes no calls, but has yet to be closed on the servers. */
  private onClosed: (() => void) | undefined;
  /** Between `stop` and `close`. */
  private isStopping = false;

  constructor(settings: SessionSettings, ports: ClientPorts) {
    this.settings = settings;
    this.ports = ports;
    this.id = settings.resume?.id ?? 0n;
    this.password = settings.resume?.password ?? NO_PASSWORD;
    this.knownToQuorum = settings.resume !== undefined;
    this.timeoutMs = settings.sessionTimeoutMs;
    this.setAddresses(settings.addresses);
  }

  /** Shuffled, so that clients with one connect string spread over the servers. */
  setAddresses(addresses: readonly Address[]): void {
    this.listed = addresses
      .map((address) => ({ address, rank: this.ports.random.fraction() }))
      .sort((a, b) => a.rank - b.rank)
      .map(({ address }) => address);
  }

  /** A name has a turn in each round for every server behind it. */
  private get addresses(): Address[] {
    return this.listed.flatMap((address) => Array(this.ports.serversBehind?.(address.host) ?? 1).fill(address));
  }

  start(): void {
    const { connectTimeoutMs } = this.settings;
    this.giveUpAfter(connectTimeoutMs, "ConnectionLoss", `no server gave a session in ${connectTimeoutMs} ms`);
    this.dial();
  }

  submit(call: Call): void {
    const mayFinish = this.isStopping && this.holdings > 0;
    if (this.ending && !mayFinish) call.onFailure(this.ending.code, this.ending.reason);
    else if (this.waiting.length + (this.link?.unansweredCount ?? 0) >= MAX_PENDING_CALLS) {
      call.onFailure("Throttled", `${MAX_PENDING_CALLS} calls are already waiting for a reply`);
    } else this.enqueue(call);
  }

  /**
   * Ends the watches, but keeps the session and its ephemeral nodes until `close`. Calls are taken only while something
   * is held, so that the work under a lock can save its state.
   */
  stop(): void {
    if (this.ending) return;
    this.isStopping = true;
    this.onClosed = () => {};
    this.refuseCalls({ code: "SessionClosed" });
  }

  /** Takes no more calls, lets the earlier ones finish, and tells the server. */
  close(done: () => void): void {
    this.stop();
    this.isStopping = false;
    if (!this.onClosed) {
      done();
      return;
    }
    const finish = () => this.end({ code: "SessionClosed" });
    this.onClosed = done;
    this.enqueue({ bytes: encodeRequest({ op: Op.closeSession }), retries: 1, onReply: finish, onFailure: finish });
    if (!this.link) this.giveUpAfter(CLOSE_GRACE_MS, "SessionClosed", "closed while no server was reachable");
  }

  /** Stops at once, and tells no server. */
  end(ending: Ending): void {
    const { link, doubts, waiting, onClosed } = this;
    this.link = this.doubts = this.onClosed = undefined;
    this.isStopping = false;
    this.waiting = [];
    link?.destroy();
    this.candidate?.destroy();
    this.retry?.cancel();
    this.deadline?.cancel();
    this.refuseCalls(ending);
    const sent = link?.unanswered().map(({ call }) => call) ?? [];
    const reads = doubts?.giveUp("the session ended before its result was known") ?? [];
    for (const call of [...sent, ...reads, ...waiting]) call.onFailure(ending.code, ending.reason);
    onClosed?.();
  }

  private enqueue(call: Call): void {
    const link = this.doubts ? undefined : this.link;
    if (this.waiting.length === 0 && link?.mayTake(call)) link.send(call);
    else this.waiting.push(call);
  }

  private sendWaiting(link: Link): void {
    let count = 0;
    for (const call of this.waiting) {
      if (!link.mayTake(call)) break;
      if (!call.abandoned) link.send(call);
      count++;
    }
    if (count > 0) this.waiting.splice(0, count);
  }

  private refuseCalls(ending: Ending): void {
    if (this.ending) return;
    this.ending = ending;
    const { code } = ending;
    const cause = errorOf(code, ending).reason ?? code;
    const refused = code === "AuthFailed" || code === "SessionClosedRequireAuth";
    this.enter(refused ? "auth-failed" : code === "SessionClosed" ? "closed" : "expired", cause);
    this.watches.endAll(ending);
  }

  private enter(state: SessionState, cause: string): void {
    if (this.state === state) return;
    this.state = state;
    this.onState(state, { server: this.lastServer, cause });
  }

  private giveUpAfter(delayMs: number, code: ErrorCode, summary: string): void {
    this.deadline?.cancel();
    this.deadline = this.ports.clock.after(Math.max(0, delayMs), () => {
      const causes = [...this.causes].map(([address, cause]) => `${address}: ${cause}`).join("; ");
      const reason = causes ? `${summary} (${causes})` : summary;
      const expired = this.ending ? undefined : this.ports.expiredCredential?.();
      this.end(expired ? { code: "AuthFailed", reason: `${expired}, and ${reason}` } : { code, reason });
    });
  }

  /** While a read-only server carries the calls, this looks for a server that can write. */
  private dial(): void {
    const { settings, addresses } = this;
    const address = addresses[this.attempts++ % addresses.length] as Address;
    const hello = {
      lastZxidSeen: this.lastZxid,
      timeoutMs: settings.sessionTimeoutMs,
      sessionId: this.knownToQuorum ? this.id : 0n,
      password: this.knownToQuorum ? this.password : NO_PASSWORD,
      // A server that can write is preferred: each has a turn before a read-only one is accepted.
      readOnly: settings.readOnly && !this.link && this.failures >= addresses.length,
      wantsGrant: true as const,
    };
    const budgetMs = this.connectedAtMs === undefined ? settings.connectTimeoutMs : this.timeoutMs;
    const link: Link = new Link(address, hello, budgetMs / Math.max(2, addresses.length), this.ports, {
      onHandshake: (response) => this.accept(link, response),
      onNotification: (type, path, zxid) => {
        if (zxid > this.lastZxid) this.lastZxid = zxid;
        this.watches.deliver(type, path, zxid);
      },
      onReplyHeader: (op, code, zxid) => this.noteReply(op, code, zxid),
      onIdle: () => link === this.link && !this.doubts && this.sendWaiting(link),
      onDrop: (cause) => {
        this.causes.set(addressText(address), cause);
        if (link === this.link) this.disconnect(link, cause);
        else {
          this.failures++;
          this.onConnectFailed(addressText(address), cause);
        }
        this.dialLater();
      },
    });
    this.candidate = link;
  }

  /** Tries each server without a pause, then waits longer after every round. */
  private dialLater(): void {
    this.candidate?.destroy();
    this.retry?.cancel();
    if (this.ending && !this.onClosed) return;
    const rounds = this.failures / this.addresses.length;
    const ceilingMs = Math.min(FIRST_BACKOFF_MS * 2 ** (rounds - 1), MAX_BACKOFF_MS, this.timeoutMs / 10);
    const pauseMs = this.link ? MAX_BACKOFF_MS : rounds > 0 && Number.isInteger(rounds) ? ceilingMs : 0;
    this.retry = this.ports.clock.after((pauseMs * (1 + this.ports.random.fraction())) / 2, () => this.dial());
  }

  private accept(link: Link, response: ConnectResponse): void {
    // ClickHouse Keeper cannot resume a session, and gives a new one in its place.
    if (response.timeoutMs <= 0 || (this.knownToQuorum && response.sessionId !== this.id)) {
      this.end({ code: "SessionExpired" });
      return;
    }
    if (this.link) this.disconnect(this.link, "a server that can write was found");
    else if (link.grant && this.passOver(link, link.grant)) return;
    // No server that is behind this connection's start may take the next, or it could mistake which resume is the later.
    if (link.grant) this.lastZxid = later(this.lastZxid, link.grant.zxid);
    this.id = response.sessionId;
    this.password = response.password;
    this.timeoutMs = response.timeoutMs;
    this.knownToQuorum ||= !response.readOnly;
    const { startSasl, packets } = this.settings.credentials();
    logIn(link, { startSasl, packets: [...packets, ...this.addedAuth] }, (refusal) => {
      if (refusal) this.end({ code: "AuthFailed", reason: refusal });
      else this.serve(link, response.readOnly === true);
    });
  }

  /** A server that has just restarted may lack the history that we need, which the others still have. */
  private passOver(link: Link, { resultsAfter, eventsAfter }: Grant): boolean {
    const isShort = (this.doubts && this.doubts.afterZxid < resultsAfter) || this.watches.isBehind(eventsAfter);
    // One server is lost, and the last that is left is taken as it is.
    if (!isShort || this.ending || this.passedOver >= this.addresses.length - 2) return false;
    this.passedOver++;
    this.expireAfter(link);
    link.drop("its history is too short");
    return true;
  }

  private serve(link: Link, readOnly: boolean): void {
    const cause = this.lastServer ? `it has reconnected after losing ${this.lastServer}` : "it has connected";
    this.link = link;
    this.lastServer = addressText(link.address);
    this.candidate = undefined;
    this.connectedAtMs = this.ports.clock.monotonicMs();
    this.deadline?.cancel();
    this.causes.clear();
    this.passedOver = 0;
    this.watches.restore(link, this.watchedZxid);
    if (this.doubts && link.grant) this.askOutcomes(link, this.doubts);
    else this.proceed(link, this.doubts?.giveUp("the next server cannot tell what became of it") ?? []);
    if (this.ending) return;
    this.enter(readOnly ? "read-only" : "connected", cause);
    if (readOnly) this.dialLater();
  }

  private askOutcomes(link: Link, doubts: WritesInDoubt): void {
    const bytes = doubts.nextQuestion();
    const onReply: Call["onReply"] = (code, body) =>
      this.proceed(link, code === Code.Ok ? doubts.settle(readOutcomes(body)) : doubts.giveUp(errorCodeOf(code)));
    if (bytes) link.send(chore(bytes, onReply));
    else this.proceed(link, doubts.giveUp("all attempts to learn what became of it were lost too"));
  }

  /** Sends what is left from the last connection, and then the calls that were made since. */
  private proceed(link: Link, left: readonly Call[]): void {
    this.doubts = undefined;
    this.waiting = [...left, ...this.waiting];
    this.sendWaiting(link);
  }

  private expireAfter({ heardAtMs }: Link): void {
    const summary = `no server was reachable for the session timeout of ${this.timeoutMs} ms`;
    this.giveUpAfter(heardAtMs + this.timeoutMs - this.ports.clock.monotonicMs(), "SessionExpired", summary);
  }

  private noteReply(op: number, code: number, zxid: Zxid): void {
    if (code === Code.SessionExpired || (code === Code.SessionClosedRequireAuth && op !== Op.sasl)) {
      this.end({ code: errorCodeOf(code) });
      return;
    }
    if (zxid > this.lastZxid) this.lastZxid = zxid;
    // Watches are restored in batches, and the reply to one says nothing of the next.
    if (zxid > this.watchedZxid && op !== Op.setWatches && op !== Op.setWatches2) this.watchedZxid = zxid;
  }

  private disconnect(link: Link, cause: string): void {
    link.destroy();
    this.link = undefined;
    const now = this.ports.clock.monotonicMs();
    // A server that accepts us and drops us at once must not be dialled in a tight loop.
    this.failures = now - (this.connectedAtMs ?? now) < MAX_BACKOFF_MS ? this.failures + 1 : 0;
    if (!this.ending || this.isStopping) this.expireAfter(link);
    else this.giveUpAfter(CLOSE_GRACE_MS, "SessionClosed", "closed while no server was reachable");
    if (!this.ending) this.enter("disconnected", cause);
    this.watches.suspend(link);
    // This link carried no call of the program's.
    if (this.doubts) return;
    const sent = link.unanswered();
    this.oversize.noteLoss(sent);
    const reason = `the connection to ${addressText(link.address)} was lost before the reply (${cause})`;
    this.doubts = link.grant && WritesInDoubt.among(sent, link.grant.serverId, link.throughZxid, reason);
    if (!this.doubts) this.waiting = [...failWrites(sent, link.throughZxid, reason), ...this.waiting];
  }
}
