/** All that the deterministic core knows of the world. Node fills these in, and the simulator with seeded fakes. */

export interface Timer {
  cancel(): void;
}

export interface Clock {
  /** Milliseconds, with fractions, that never jump. Every timeout uses this. */
  monotonicMs(): number;
  /** Whole milliseconds since 1970, which may jump. Only for what is stored or shown. */
  wallMs(): number;
  after(delayMs: number, action: () => void): Timer;
  /** Runs after all input of this turn of the event loop; from a deferred action, after the next turn's. */
  defer(action: () => void): void;
}

export interface Random {
  bytes(count: number): Buffer;
  /** From 0 up to, but not including, 1. */
  fraction(): number;
}

export type LogFields = Readonly<Record<string, string | number | boolean>>;

export interface Log {
  debug(message: string, fields?: LogFields): void;
  info(message: string, fields?: LogFields): void;
  warn(message: string, fields?: LogFields): void;
  error(message: string, fields?: LogFields): void;
}

export interface Address {
  /** A name or an IP address; IPv6 has no brackets. */
  readonly host: string;
  readonly port: number;
}

export interface StreamHandler {
  /** The bytes are only lent: copy what must outlive the call. */
  onData(bytes: Buffer): void;
  /** `unsentBytes` has fallen to zero. */
  onDrain(): void;
  /** The other side or the network ended the stream. */
  onClose(cause: string): void;
}

/** An ordered byte stream. No method calls the handler before it returns, and none is heard after `close` or `destroy`. */
export interface Stream {
  readonly remote: Address;
  readonly local: Address;
  /** The subject of the peer's verified TLS certificate, in RFC 2253 form. */
  readonly certificateSubject?: string;
  readonly unsentBytes: number;
  /** Starts the flow of data, or hands it to another handler. */
  attach(handler: StreamHandler): void;
  /** Returns true if the bytes have left and may be overwritten; otherwise the stream keeps them. */
  write(bytes: Buffer): boolean;
  pause(): void;
  resume(): void;
  /** Closes once what was written has left, or after a bounded wait. */
  close(): void;
  destroy(): void;
}

export interface Network {
  /** Resolves the name anew. `done` is called once, never before this returns, and not after a cancel. */
  dial(address: Address, timeoutMs: number, done: (result: Stream | Error) => void): Timer;
}

export interface PeerNetwork extends Network {
  /** As `dial`, but it only finds out whether something listens there, and sends nothing. */
  probe(address: Address, timeoutMs: number, done: (isOpen: boolean) => void): Timer;
}

/**
 * Every method throws if the disk fails. Writes reach the page cache at once and survive power loss after a sync;
 * before it, each sector of 512 bytes survives or not on its own. What a failed sync covered may stay readable and
 * yet never reach the disk, whatever a later sync says, unless it is written again.
 */
export interface DiskFile {
  size(): number;
  /** Fills `into` unless the file ends first, and returns the count of bytes read. */
  read(into: Buffer, position: number): number;
  write(bytes: Buffer, position: number): void;
  /** Cuts the file, or extends it with zeros. */
  truncate(size: number): void;
  fsync(): void;
  /** Covers what was written before the call. The file must stay open until `done`. */
  fsyncInBackground(done: (error?: Error) => void): void;
  close(): void;
  /** For a file that has been removed: its last close frees its blocks, which can take long. */
  closeInBackground(): void;
}

/** "create" makes an empty file that other users cannot read, in place of any that was there. */
export type OpenMode = "read" | "update" | "create";

export interface DiskSpace {
  /** The same for all directories of one file system. */
  readonly device: number;
  readonly freeBytes: number;
  readonly totalBytes: number;
}

/** A created, renamed or removed name survives power loss only after `fsyncDirectory`. */
export interface Disk {
  exists(path: string): boolean;
  /** Names in sorted order. */
  list(directory: string): string[];
  /** Undefined if the file system does not tell. */
  space(directory: string): DiskSpace | undefined;
  /** Makes missing parents too, durably. */
  makeDirectory(directory: string): void;
  open(path: string, mode: OpenMode): DiskFile;
  rename(from: string, to: string): void;
  /** Gives `path` the mode and the owner of `model`, if that exists. */
  copyAccess(model: string, path: string): void;
  remove(path: string): void;
  fsyncDirectory(directory: string): void;
  /** Covers the names that changed before the call. */
  fsyncDirectoryInBackground(directory: string, done: (error?: Error) => void): void;
  /** Makes one gzip member on another thread. The bytes must stay as they are until `done`. */
  gzipInBackground(bytes: Buffer, level: number, done: (member: Buffer) => void): void;
}

export interface Ports {
  readonly clock: Clock;
  readonly random: Random;
  readonly log: Log;
  readonly network: PeerNetwork;
  readonly disk: Disk;
}
