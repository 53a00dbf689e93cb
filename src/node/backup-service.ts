/**
 * Backups over the socket of the directory lock, which only the server's own user can reach. The request is one line.
 * The answer is the line `ok <zxid>` and then a snapshot, or the line `error <cause>`.
 */

import type { Socket } from "node:net";
import { pipeline } from "node:stream/promises";
import { setImmediate as nextTurn } from "node:timers/promises";
import { messageOf } from "../base/assert.ts";
import type { Log } from "../base/ports.ts";
import { hex } from "../base/zxid.ts";
import type { Config } from "../core/config/config.ts";
import type { FrozenTree } from "../core/state/tree/tree.ts";
import { snapshotSlices } from "../core/storage/snapshot/format.ts";
import type { DirectoryLock } from "./directory-lock.ts";

export const BACKUP_REQUEST = "backup\n";

/** A frozen tree keeps a copy of each node that changes, so neither their number nor their life is open-ended. */
export const BACKUP_IDLE_MS = 60_000;
const MAX_BACKUPS = 2;

export interface BackupSource {
  /** The committed state, with all that any member had acknowledged at the call. */
  freezeCommitted(done: (state: FrozenTree | Error) => void): void;
}

export function serveBackups(lock: DirectoryLock, source: BackupSource, config: Config, log: Log): void {
  let running = 0;
  const begin = (socket: Socket): void => {
    if (running >= MAX_BACKUPS) {
      socket.end(`error ${MAX_BACKUPS} other backups are running\n`);
      return;
    }
    running++;
    socket.once("close", () => running--);
    source.freezeCommitted((state) => {
      if (state instanceof Error) socket.end(`error ${state.message}\n`);
      else void send(socket, state, config, log);
    });
  };
  lock.onConnection = (socket) => {
    let request = "";
    socket.setTimeout(BACKUP_IDLE_MS, () => socket.destroy());
    socket.on("data", (chunk) => {
      request += chunk.toString("latin1");
      if (request === BACKUP_REQUEST) begin(socket);
      else if (!BACKUP_REQUEST.startsWith(request)) socket.destroy();
    });
  };
}

async function send(socket: Socket, state: FrozenTree, config: Config, log: Log): Promise<void> {
  async function* answer(): AsyncGenerator<Buffer> {
    yield Buffer.from(`ok ${hex(state.zxid)}\n`);
    for (const slice of snapshotSlices(state, config.digestEnabled ? "digest" : "unverified")) {
      yield Buffer.from(slice);
      await nextTurn();
    }
  }
  try {
    await pipeline(answer, socket);
    log.info("Sent a backup", { zxid: hex(state.zxid) });
  } catch (error) {
    log.warn("A backup was broken off", { cause: messageOf(error) });
  } finally {
    state.close();
  }
}
