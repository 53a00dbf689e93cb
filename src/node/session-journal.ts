/**
 * A txn names its session, but not the client behind it. So a server notes each session that connects to it, in a file
 * of its `dataDir` that ZooKeeper does not look at. The file is for people: it is not synced, and may fail harmlessly.
 */

import { appendFile, readFile, rename, stat } from "node:fs/promises";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { messageOf } from "../base/assert.ts";
import type { Log } from "../base/ports.ts";
import { hex, type SessionId } from "../base/zxid.ts";
import { clientOf } from "../core/admin/insight/activity.ts";
import type { Replica } from "../core/server/replica.ts";

const NAME = "zabra-sessions";
const OLDER_NAME = `${NAME}.old`;
/** About 130,000 connections in each of the two files. */
const MAX_FILE_BYTES = 8 * 1024 * 1024;
/** Past this, while the disk does not answer, notes are dropped. */
const MAX_UNWRITTEN_CHARACTERS = 1024 * 1024;
const PAUSE_MS = 100;

export function keepSessionJournal(replica: Replica): void {
  const { config, ports } = replica;
  const journal = new SessionJournal(config.dataDir, ports.log);
  replica.hub.listen({
    connected(sessionId) {
      const client = clientOf(replica, sessionId) ?? "";
      journal.note(sessionId, client);
      ports.log.debug("A session connected", { session: hex(sessionId), client });
    },
  });
}

export class SessionJournal {
  private unwritten = "";
  private isWriting = false;
  private hasWarned = false;

  constructor(
    private readonly dataDir: string,
    private readonly log: Log,
  ) {}

  note(session: SessionId, client: string): void {
    if (this.unwritten.length > MAX_UNWRITTEN_CHARACTERS) return;
    this.unwritten += `${new Date().toISOString()} ${hex(session)} ${client}\n`;
    if (!this.isWriting) void this.writeAll();
  }

  private async writeAll(): Promise<void> {
    const path = join(this.dataDir, NAME);
    for (this.isWriting = true; this.unwritten !== ""; await sleep(PAUSE_MS)) {
      const lines = this.unwritten;
      this.unwritten = "";
      try {
        await appendFile(path, lines, { mode: 0o600 });
        if ((await stat(path)).size > MAX_FILE_BYTES) await rename(path, join(this.dataDir, OLDER_NAME));
      } catch (error) {
        if (!this.hasWarned) this.log.warn("Cannot note the addresses of sessions", { cause: messageOf(error) });
        this.hasWarned = true;
      }
    }
    this.isWriting = false;
  }
}

/** What a member's journal holds. */
export class SessionAddresses {
  private readonly connections = new Map<string, { readonly timeMs: number; readonly client: string }[]>();

  static async read(dataDir: string): Promise<SessionAddresses> {
    const addresses = new SessionAddresses();
    for (const name of [OLDER_NAME, NAME]) {
      const text = await readFile(join(dataDir, name), "utf8").catch(() => "");
      for (const [, time = "", session = "", client = ""] of text.matchAll(/^(\S+) (0x[\da-f]+) (\S+)\n/gm)) {
        const known = addresses.connections.get(session) ?? [];
        known.push({ timeMs: Date.parse(time), client });
        addresses.connections.set(session, known);
      }
    }
    return addresses;
  }

  /** The address from which the session had last connected by then, or else the first that is known. */
  at(session: SessionId, timeMs: number): string | undefined {
    const known = this.connections.get(hex(session));
    return (known?.findLast((connection) => connection.timeMs <= timeMs) ?? known?.[0])?.client;
  }
}
