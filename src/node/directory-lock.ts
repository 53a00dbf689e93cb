import { createHash, randomBytes } from "node:crypto";
import { once } from "node:events";
import {
  chmodSync,
  closeSync,
  lstatSync,
  mkdirSync,
  mkdtempSync,
  openSync,
  readdirSync,
  realpathSync,
  rmSync,
  symlinkSync,
  writeFileSync,
} from "node:fs";
import { connect, createServer, type Socket } from "node:net";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { FatalError, messageOf } from "../base/assert.ts";

const PREFIX = ".zabra-lock-";

/** The least of Linux and macOS. A longer path would be cut silently. */
const MAX_SOCKET_PATH_BYTES = 103;

/** How SMB, FAT and the shared folders of virtual machines refuse to make a socket. */
const NO_SOCKETS = new Set(["ENOTSUP", "EOPNOTSUPP", "ENOSYS", "EPERM", "EINVAL"]);

export interface DirectoryLock {
  /** Where the socket is: in the directory itself, unless its file system cannot hold one. */
  readonly home: string;
  /** Gets each connection to the lock, which only its owner's user can make. One that closes in silence is a probe. */
  onConnection: (socket: Socket) => void;
  release(): void;
}

/**
 * Keeps other processes out of an existing directory. The lock is a listening Unix socket in it, which dies with its
 * process and works across containers. Each claimant listens under a name of its own and only then looks for others,
 * so two that start together cannot both win. On Windows the name is an empty file, and the socket a pipe of that name.
 */
export async function lockDirectory(directory: string): Promise<DirectoryLock> {
  let hint = "";
  try {
    return await claim(directory, directory).catch((error: NodeJS.ErrnoException) => {
      if (error.syscall !== "listen" || !NO_SOCKETS.has(error.code ?? "")) throw error;
      hint = ". Its file system cannot hold a Unix socket, so TMPDIR must name a writable directory that can";
      const home = standInFor(directory);
      mkdirSync(home, { recursive: true, mode: 0o700 });
      if (!isOursAlone(home)) throw new Error(`others can write to ${home}`);
      return claim(directory, home);
    });
  } catch (error) {
    throw error instanceof FatalError ? error : new FatalError(`Cannot lock ${directory}: ${messageOf(error)}${hint}`);
  }
}

async function claim(directory: string, home: string): Promise<DirectoryLock> {
  const name = PREFIX + randomBytes(6).toString("hex");
  const file = join(home, name);
  const server = createServer((socket) => lock.onConnection(socket.on("error", () => socket.destroy()))).unref();
  const lock: DirectoryLock = {
    home,
    onConnection: (socket) => socket.destroy(),
    release() {
      server.close();
      rmSync(file, { force: true });
    },
  };
  try {
    await withSocketPath(home, name, (path) => once(server.listen(path), "listening"));
    // A failed accept, for want of descriptors, does not end the lock.
    server.on("error", () => undefined);
    if (process.platform === "win32") writeFileSync(file, "");
    for (const other of lockNames(home).filter((found) => found !== name)) {
      const holder = await tryConnect(home, other);
      holder?.destroy();
      if (holder) throw new FatalError(`${directory} is in use by another Zabra process`);
      rmSync(join(home, other), { force: true });
    }
    // This also fails if a rival took our socket for a dead one just before it listened.
    chmodSync(file, 0o600);
    return lock;
  } catch (error) {
    if (server.listening) lock.release();
    throw error;
  }
}

/** A connection to the process that holds the directory, if one does. */
export async function connectToLockHolder(directory: string): Promise<Socket | undefined> {
  for (const home of [directory, ...[standInFor(directory)].filter(isOursAlone)]) {
    for (const name of lockNames(home)) {
      const holder = await tryConnect(home, name);
      if (holder) return holder;
    }
  }
  return undefined;
}

function standInFor(directory: string): string {
  return join(tmpdir(), PREFIX + createHash("sha256").update(realpathSync(directory)).digest("hex").slice(0, 16));
}

/** Anyone can make a name in the temporary directory, and so could pose as the server. */
function isOursAlone(path: string): boolean {
  const stat = lstatSync(path, { throwIfNoEntry: false });
  return stat?.isDirectory() === true && stat.uid === process.getuid?.() && (stat.mode & 0o077) === 0;
}

function lockNames(directory: string): string[] {
  return readdirSync(directory).filter((name) => name.startsWith(PREFIX));
}

function tryConnect(directory: string, name: string): Promise<Socket | undefined> {
  return withSocketPath(directory, name, async (path) => {
    const socket = connect(path);
    try {
      await once(socket, "connect");
      return socket;
    } catch (error) {
      const { code } = error as NodeJS.ErrnoException;
      if (code === "ECONNREFUSED" || code === "ENOENT") return undefined;
      throw new FatalError(
        `Cannot tell whether ${directory} is in use (${code}). If no server runs on it, remove ${join(directory, name)}`,
      );
    }
  });
}

async function withSocketPath<T>(directory: string, name: string, use: (path: string) => Promise<T>): Promise<T> {
  if (process.platform === "win32") return use(`\\\\.\\pipe\\${name}`);
  const path = join(directory, name);
  if (Buffer.byteLength(path) <= MAX_SOCKET_PATH_BYTES) return use(path);
  // This way needs no place to write, which a container may not have.
  if (process.platform === "linux") {
    const descriptor = openSync(directory, "r");
    return use(`/proc/self/fd/${descriptor}/${name}`).finally(() => closeSync(descriptor));
  }
  // TMPDIR may itself be too long.
  const scratch = mkdtempSync("/tmp/zabra-");
  try {
    symlinkSync(resolve(directory), join(scratch, "link"));
    return await use(join(scratch, "link", name));
  } finally {
    rmSync(scratch, { recursive: true });
  }
}
