/**
 * The JSON that the dashboard's API answers with. The browser's code is checked against this file, so it imports
 * nothing. Zxids and session ids are hex text, as a browser's JSON has no longs.
 */

export type Role =
  "standalone" | "leader" | "follower" | "observer" | "looking" | "read-only" | "syncing" | "down" | "unknown";

/** Since the server started. */
export interface Tally {
  readonly count: number;
  readonly totalMs: number;
}

export interface ElectionView {
  readonly atMs: number;
  readonly cause: string;
  readonly durationMs: number;
  readonly leader: number;
  readonly epoch: number;
  /** The leader was in office already, and only this server was away. */
  readonly isRejoin: boolean;
  /** How this server's clients came through it. Their writes in flight had either been committed, or were sent again. */
  readonly hold?: Readonly<Record<"heldMs" | "clients" | "answeredWrites" | "resentWrites", number>>;
}

/** Who looks, where that is known. */
export interface Visitor {
  readonly name: string;
  readonly isOperator: boolean;
  /** It is an operator who came through `zabra dashboard`, which carries out the actions. */
  readonly mayAct: boolean;
}

export type Action =
  | { readonly kind: "end-session"; readonly session: string }
  | { readonly kind: "transfer-leader"; readonly server: number }
  /** `mzxid` is that of the version that was edited. */
  | { readonly kind: "set"; readonly path: string; readonly mzxid: string; readonly text: string };

export interface UserView {
  readonly name: string;
  readonly logins: readonly string[];
  readonly grants: readonly { readonly path: string; readonly access: "r" | "rw" }[];
  readonly limits: Readonly<Record<string, number>>;
}

export interface UserList {
  readonly users: readonly UserView[];
  /** Only they are told. */
  readonly operators: readonly string[] | undefined;
}

export interface Rights {
  readonly who: string;
  readonly perms: number;
}

export interface Overview {
  readonly visitor: Visitor | undefined;
  /** It serves only operators and users. */
  readonly isLocked: boolean;
  /** When this server's certificate and its authority's end. */
  readonly certificateEndsMs: Readonly<Record<"member" | "authority", number | null>> | undefined;
  readonly version: string;
  readonly serverId: number;
  readonly mode: Role;
  readonly uptimeMs: number;
  readonly zxid: string;
  readonly nodes: number;
  readonly dataBytes: number;
  readonly sessions: number;
  readonly connections: number;
  readonly watches: number;
  readonly freeDiskBytes: number | undefined;
  readonly digestMismatches: number;
  /** Why it is not doing its work, such as a repair, a refusal or a hung disk. */
  readonly trouble: string | undefined;
  /** Which of its certificates end within weeks. */
  readonly expiry: string | undefined;
  /** Of the whole ensemble. */
  readonly txns: number;
  readonly reads: Tally;
  readonly pings: Tally;
  readonly writes: Tally;
  readonly fsyncs: Tally;
  /** Newest first. */
  readonly elections: readonly ElectionView[];
}

/** Null is what this server cannot know. */
export interface MemberView {
  readonly id: number;
  readonly host: string;
  readonly isSelf: boolean;
  readonly role: Role;
  readonly epoch: number | null;
  readonly zxid: string | null;
  /** Txns behind the leader. */
  readonly lag: number | null;
  readonly note?: string;
  /** As in its own overview. */
  readonly trouble?: string;
}

export interface ConnectionView {
  readonly server: number;
  readonly client: string;
  /** On a locked ensemble. */
  readonly user?: string | undefined;
}

export interface SessionView {
  readonly id: string;
  readonly timeoutMs: number | undefined;
  /** The server that made it, which its id tells. */
  readonly openedOn: number;
  /** Where it is connected now, if that is known. The host adds what other members tell. */
  connection: ConnectionView | undefined;
}

export interface SessionRow extends SessionView {
  readonly ephemerals: number;
}

/** One page of a list. */
export interface Paged {
  /** After this page. */
  readonly remaining: number;
  /** What to ask for to get those pages. The first page is asked for with nothing. */
  readonly next: string | undefined;
  readonly previous: string | undefined;
}

export interface SessionPage extends Paged {
  readonly sessions: readonly SessionRow[];
}

export interface EphemeralPage extends Paged {
  /** Oldest first. */
  readonly paths: readonly string[];
  /** Those at or under a node that the caller may not read. */
  readonly hidden: number;
}

export interface SessionDetail {
  readonly session: SessionRow;
}

/** A member that did not tell what it was asked. */
export interface SilentMember {
  readonly server: number;
  readonly cause: string;
}

/** An answer that names sessions, with the members whose clients' addresses it lacks. */
export type Located<Answer> = Answer & { readonly silent: readonly SilentMember[] };

/** A contender's part in a lock or an election. Readers share, and the winner of an election leads. */
export type Turn = "holds" | "shares" | "leads" | "waits";

export interface ChildView {
  readonly name: string;
  readonly dataLength: number;
  readonly numChildren: number;
  readonly owner: SessionView | undefined;
  readonly turn: Turn | undefined;
}

export interface ChildPage extends Paged {
  readonly children: readonly ChildView[];
  /** Of all the children, whatever the filter, so that the filter tells nothing of their names. */
  readonly hidden: number;
}

export interface NodeView extends ChildPage {
  readonly path: string;
  /** The start of the data. */
  readonly base64: string | null;
  readonly stat: Readonly<
    Record<"czxid" | "mzxid" | "pzxid" | "ephemeralOwner", string> &
      Record<"ctime" | "mtime" | "version" | "cversion" | "aversion" | "dataLength" | "numChildren", number>
  >;
  readonly acl: readonly { readonly scheme: string; readonly id: string; readonly perms: number }[];
  readonly rights: readonly Rights[] | undefined;
  readonly owner: SessionView | undefined;
}

export interface CommandView {
  readonly name: string;
  readonly word: string | undefined;
  readonly about: string;
  /** The dashboard runs neither kind: it changes nothing, and it shows no protected path. */
  readonly caution: "resets" | "printsPaths" | undefined;
}

export interface CommandList {
  /** Such as `/commands`. */
  readonly url: string;
  readonly commands: readonly CommandView[];
}

/** What a subtree holds. The bytes are those of the nodes' data. */
export interface Amount {
  readonly nodes: number;
  readonly bytes: number;
}

export interface Usage extends Amount {
  readonly path: string;
  readonly ownBytes: number;
  /** The largest by bytes, and then those that are among the largest by nodes. */
  readonly children: readonly (Amount & { readonly name: string })[];
  readonly rest: Amount & { readonly children: number };
  /** Protected nodes, which are neither entered nor named. */
  readonly hidden: number;
}

export interface ChangeView {
  readonly zxid: string;
  readonly timeMs: number;
  readonly op: "create" | "set" | "setAcl" | "delete";
  readonly path: string;
  /** Why it was deleted, if no request asked for that. */
  readonly cause?: string;
  readonly session: string;
  readonly client: string | null;
}

export interface Horizon {
  /** The time of the oldest txn that the answer covers, if it covers any. */
  readonly sinceMs: number | undefined;
}

export interface RecentChanges extends Horizon {
  readonly path: string;
  /** Of the node and its children, newest first. */
  readonly changes: readonly ChangeView[];
  /** The server remembers more of them than it lists. */
  readonly isCut: boolean;
}

export interface Deletion extends Horizon {
  /** The node's own deletion, and the first of those that took its subtree. */
  readonly found: { readonly last: ChangeView; readonly first: Pick<ChangeView, "zxid" | "timeMs"> } | undefined;
}

export interface SessionEnd extends Horizon {
  readonly found:
    | {
        readonly timeMs: number;
        readonly how: "closed" | "expired";
        readonly operator?: string | undefined;
        readonly client: string | null;
      }
    | undefined;
}

export interface Load {
  /** This and `bytes`, which counts requests and the replies to reads, are per second. */
  readonly requests: number;
  readonly bytes: number;
  readonly watches: number;
}

export interface ClientLoad extends Load, ConnectionView {
  readonly session: string;
  /** Sessions of one host that have left count together, under the id and address of the last. */
  readonly sessions: number;
  readonly hasLeft: boolean;
  /** The one that it asked for most. */
  readonly path: string | null;
}

export interface PathLoad extends Load {
  /** A "*" at the end stands for sequence numbers, or for names that may not be shown. */
  readonly path: string;
}

/** Each list has the leaders by each of the three figures, most requests first. */
export interface Activity {
  /** How far back the count goes. */
  readonly seconds: number;
  /** Of all clients, listed or not. */
  readonly total: Load;
  readonly clients: readonly ClientLoad[];
  readonly paths: readonly PathLoad[];
}

export interface Busiest extends Activity {
  /** Members whose clients are missing from the figures. */
  readonly silent: readonly SilentMember[];
}
