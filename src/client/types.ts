/** The types of the client's options and results. docs/client.md explains each. */

import type { Acl, Stat } from "../protocol/records.ts";
import type { ZooKeeperError } from "./errors.ts";

/** The last three are final. */
export type SessionState = "connected" | "read-only" | "disconnected" | "expired" | "auth-failed" | "closed";

export interface StateChange {
  /** The `host:port` that was gained or lost, or the last one in use. */
  readonly server: string | undefined;
  readonly cause: string;
}

/** Text is stored as UTF-8. Null is Java's null, which reads back as an empty Buffer. */
export type Data = string | Uint8Array | null;

export interface Abortable {
  /** Rejects the call with the signal's reason. A write that was already sent may still be applied. */
  readonly signal?: AbortSignal;
}

export interface SessionOptions extends Abortable {
  /** The server may choose another within its limits. Default 30,000. */
  readonly sessionTimeoutMs?: number;
  /** How long `connect` keeps trying. Default 10,000. */
  readonly connectTimeoutMs?: number;
  /** Accept a server that is cut off from its quorum, until one that can write is found. */
  readonly readOnly?: boolean;
  /** Presented on every connection, such as `{ scheme: "digest", credential: "user:password" }`. */
  readonly auth?: readonly { readonly scheme: string; readonly credential: string | Uint8Array }[];
  /** SASL DIGEST-MD5: a user of the servers' JAAS file. */
  readonly sasl?: { readonly user: string; readonly password: string };
  /** For nodes created without an `acl`. Default: anyone may do anything. */
  readonly defaultAcl?: readonly Acl[];
  /** The servers' `jute.maxbuffer`. Default 1,048,575. */
  readonly maxRequestBytes?: number;
  /** Take over a live session. */
  readonly session?: { readonly id: bigint; readonly password: Uint8Array };
}

export interface NodeEvent {
  readonly type: "created" | "changed" | "deleted" | "children";
  readonly path: string;
  /** The txn that caused it. Servers before 3.9 do not say, nor does any for what a one-time watch missed while disconnected. */
  readonly zxid: bigint | undefined;
}

/** "resync": events may have been missed, so read again what you depend on. */
export type WatchEvent = NodeEvent | { readonly type: "resync"; readonly path: string };

/** "ended": the watch will never fire, because the session ended or `removeWatches` removed it. */
export type ChangeEvent = NodeEvent | { readonly type: "ended"; readonly path: string };

export type WatchType = "data" | "children" | "persistent" | "recursive" | "any";

/** Leaving a `for await` loop closes it too. */
export interface Subscription<T> extends AsyncIterableIterator<T>, AsyncDisposable {
  close(): void;
}

export interface ReadOptions extends Abortable {
  /** Sets a one-time watch together with the read. It is called at most once, and not after `signal` aborts. */
  readonly onChange?: (event: ChangeEvent) => void;
}

export interface WatchOptions extends Abortable {
  /** Report on every node below the path too. Such a watch has no "children" events. */
  readonly recursive?: boolean;
  /** Begin with the events of the txns after this one, or with "resync" if the server cannot tell them. */
  readonly afterZxid?: bigint;
}

export interface NodeOptions {
  readonly ephemeral?: boolean;
  readonly sequential?: boolean;
  /** The server deletes it some time after its last child. */
  readonly container?: boolean;
  /** The server deletes it once it has no children and has not changed for this long. */
  readonly ttlMs?: number;
  readonly acl?: readonly Acl[];
}

export interface CreateOptions extends NodeOptions, Abortable {
  /** Create missing parents first. */
  readonly recursive?: boolean;
}

export interface VersionOptions extends Abortable {
  /** Fail with BadVersion unless the node has this version. */
  readonly version?: number;
}

export interface DeleteOptions extends VersionOptions {
  /** Delete all below it first. This is not atomic. */
  readonly recursive?: boolean;
}

export interface ReconfigOptions extends Abortable {
  /** Lines such as `server.4=host:2888:3888;2181`. */
  readonly add?: readonly string[];
  readonly remove?: readonly number[];
  /** The whole new membership, in place of `add` and `remove`. */
  readonly members?: readonly string[];
  /** Fail with BadVersion unless this is the current config's version. */
  readonly version?: bigint;
}

export interface NodeData {
  readonly data: Buffer;
  readonly stat: Stat;
}

export type WriteOperation =
  | ({ readonly op: "create"; readonly path: string; readonly data?: Data } & NodeOptions)
  | { readonly op: "set"; readonly path: string; readonly data: Data; readonly version?: number }
  | { readonly op: "delete"; readonly path: string; readonly version?: number }
  | { readonly op: "check"; readonly path: string; readonly version?: number };

export interface ReadOperation {
  readonly op: "get" | "children";
  readonly path: string;
}

interface ResultOf {
  create: { readonly path: string };
  set: Stat;
  delete: undefined;
  check: undefined;
  get: NodeData | ZooKeeperError;
  children: string[] | ZooKeeperError;
}

/** One result for each operation, typed by its `op`. */
export type Results<Operations extends readonly (WriteOperation | ReadOperation)[]> = {
  -readonly [Index in keyof Operations]: ResultOf[Operations[Index]["op"]];
};

/** Where the client's Kerberos secret is, and whom it expects at the other end. */
export interface KerberosOptions {
  /** Such as `app/host@EXAMPLE.COM`. A keytab needs it. */
  readonly principal?: string;
  /** A file's path. The client then gets and replaces its tickets by itself. */
  readonly keytab?: string;
  /** Used without a keytab, and read anew for each connection. Default: `KRB5CCNAME`, or the system's. */
  readonly ticketCache?: string;
  /** The servers' principal. Default `zookeeper/_HOST`, in which `_HOST` is the server that was dialled. */
  readonly service?: string;
  /** Whether `_HOST` is the name that a reverse lookup gives. Default true, as in Java. */
  readonly canonicalizeHost?: boolean;
}
