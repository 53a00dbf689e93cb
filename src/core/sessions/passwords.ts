import { createHmac, timingSafeEqual } from "node:crypto";
import { FatalError } from "../../base/assert.ts";
import type { Ports } from "../../base/ports.ts";
import type { SessionId, Zxid } from "../../base/zxid.ts";
import { DecodeError, type Reader, Writer } from "../../protocol/jute.ts";
import { isKeyed, PASSWORD_BYTES, zooKeepersPassword } from "./ids.ts";

/**
 * After the last member is upgraded, new sessions get ZooKeeper's passwords for this long, so that a downgrade ends no
 * session.
 */
export const WAY_BACK_DAYS = 7;
/** The note `sessionPasswords` holds this when the data is new, so that no downgrade needs to be allowed for. */
export const KEYED_AT_ONCE = "0";

const DAY_MS = 86_400_000;
const KEY_BYTES = 32;
const KEY_TEXT = /^[0-9a-f]{64}$/;
const POLICY_TEXT = /^\d+( -?\d+)*$/;

type NoteName = "sessionKey" | "sessionPasswords";

interface Store {
  readonly loggedZxid: Zxid;
  readonly tree: { readonly sessions: ReadonlyMap<SessionId, number>; readonly grants?: object | undefined };
  readonly notes: { get(name: NoteName): string | undefined; set(name: NoteName, text: string): void };
  addNoteInBackground(name: NoteName, text: string): void;
}

/**
 * Makes and checks session passwords. ZooKeeper's can be computed from the session's id, which any reader of an
 * ephemeral node sees. Zabra's are an HMAC of the id, under a key that lies beside the data and is in no txn or snapshot.
 * The id says which kind a session has, so a session keeps its password for life.
 *
 * Each server makes a key at its first start, and replaces it with its leader's before it takes any of that leader's
 * history. So whoever has a session in its tree, and whoever is elected for its history, has the key to it.
 *
 * New sessions get ZooKeeper's kind while a member may know no other, and for `WAY_BACK_DAYS` afterwards.
 */
export class SessionPasswords {
  private key = "";
  /** The time from which new sessions get keyed passwords, by the wall clock. */
  private keyedFromMs = 0;
  /** The members that ran ZooKeeper or an older Zabra when last seen, or that may have. */
  private oldMembers: readonly number[] = [];

  constructor(
    /** The setting `sessionSecret`, which takes the place of the key for new sessions. */
    private readonly secret: string | undefined,
    private readonly ports: Pick<Ports, "clock" | "random" | "log">,
    private readonly store: Store,
  ) {}

  get keysNewSessions(): boolean {
    if (this.secret !== undefined) return false;
    // Grants close the way back, and one user must not take over another's session.
    if (this.store.tree.grants) return true;
    return this.oldMembers.length === 0 && this.ports.clock.wallMs() >= this.keyedFromMs;
  }

  /** Data that says nothing of passwords was written by ZooKeeper or an older Zabra, which the others may still run. */
  load(otherMembers: readonly number[]): void {
    const { notes, loggedZxid, tree } = this.store;
    if (otherMembers.length > 0) refuseIfKeyIsLost({ notes, tree });
    if (!this.takePolicy(notes.get("sessionPasswords") ?? "") && loggedZxid > 0n) this.awaitMembers(otherMembers);
    const key = notes.get("sessionKey") ?? "";
    this.key = KEY_TEXT.test(key) ? key : this.ports.random.bytes(KEY_BYTES).toString("hex");
    this.save();
    if (!this.keysNewSessions) this.explain();
  }

  of(sessionId: SessionId): Buffer {
    const key = isKeyed(sessionId) ? this.key : this.secret;
    if (key === undefined) return zooKeepersPassword(sessionId);
    return createHmac("sha256", key).update(sessionId.toString()).digest().subarray(0, PASSWORD_BYTES);
  }

  matches(sessionId: SessionId, password: Buffer): boolean {
    return password.length === PASSWORD_BYTES && timingSafeEqual(password, this.of(sessionId));
  }

  /** At the leader. `isOld` is undefined for a member that is not there to tell. Returns whether anything changed. */
  review(members: readonly number[], isOld: (id: number) => boolean | undefined): boolean {
    const oldMembers = members.filter((id) => isOld(id) ?? this.oldMembers.includes(id));
    if (oldMembers.join() === this.oldMembers.join()) return false;
    this.awaitMembers(oldMembers);
    this.store.addNoteInBackground("sessionPasswords", this.policy);
    this.explain();
    return true;
  }

  /** For the leader's learners. */
  encode(): Buffer {
    return new Writer().string(this.key).string(this.policy).written();
  }

  /** At a learner. The key changes only before a sync, and is then durable on return. */
  adopt(data: Reader, isServing: boolean): void {
    const key = data.string();
    const before = this.policy;
    if (!KEY_TEXT.test(key) || !this.takePolicy(data.string())) throw new DecodeError("its session key is unreadable");
    this.key = key;
    if (!isServing) this.save();
    else if (this.policy !== before) this.store.addNoteInBackground("sessionPasswords", this.policy);
  }

  /** At a learner, before a sync. Such a leader does not say what the other members run. */
  followOldLeader(otherMembers: readonly number[]): void {
    if (otherMembers.join() !== this.oldMembers.join()) this.awaitMembers(otherMembers);
    this.save();
  }

  private get policy(): string {
    return [this.keyedFromMs, ...this.oldMembers].join(" ");
  }

  private takePolicy(text: string): boolean {
    if (!POLICY_TEXT.test(text)) return false;
    const [keyedFromMs = 0, ...oldMembers] = text.split(" ").map(Number);
    this.keyedFromMs = keyedFromMs;
    this.oldMembers = oldMembers;
    return true;
  }

  private awaitMembers(oldMembers: readonly number[]): void {
    this.oldMembers = oldMembers;
    this.keyedFromMs = Math.ceil(this.ports.clock.wallMs()) + WAY_BACK_DAYS * DAY_MS;
  }

  private save(): void {
    this.store.notes.set("sessionPasswords", this.policy);
    this.store.notes.set("sessionKey", this.key);
  }

  private explain(): void {
    if (this.secret !== undefined) return;
    const { oldMembers, keyedFromMs } = this;
    const until =
      oldMembers.length > 0
        ? `${WAY_BACK_DAYS} days after the upgrade of servers ${oldMembers}`
        : new Date(keyedFromMs).toISOString();
    this.ports.log.info("New sessions get ZooKeeper's passwords, which can be computed, to keep the way back open", {
      until,
    });
  }
}

/** If such a member were elected, a new key would replace the one that the others still have, and end the sessions. */
export function refuseIfKeyIsLost({ notes, tree }: Pick<Store, "notes" | "tree">): void {
  if (notes.get("sessionPasswords") === undefined || KEY_TEXT.test(notes.get("sessionKey") ?? "")) return;
  if (![...tree.sessions.keys()].some(isKeyed)) return;
  throw new FatalError("version-2/sessionKey is missing or damaged. Copy it from another member, or run zabra repair");
}
