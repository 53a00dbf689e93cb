/**
 * A txn names its session, but not the client or the user behind it. So a server notes each session that connects to it, in a file
 * of its `dataDir` that ZooKeeper does not look at. The file is for people: it is not synced, and may fail harmlessly.
 */

import { appendFile, readFile, rename, stat } from "node:fs/promises";
import { join } from "node:path";
import querystring from "node:querystring";
import { setTimeout as sleep } from "node:timers/promises";
import { messageOf } from "../base/assert.ts";
import type { Log } from "../base/ports.ts";
import { hex, type SessionId } from "../base/zxid.ts";
import { clientOf } from "../core/admin/views/sessions.ts";
import { isProven, userOf } from "../core/auth/schemes.ts";
import type { Replica } from "../core/server/replica.ts";
import type { Identity } from "../protocol/records.ts";

const NAME = "zabra-sessions";
const OLDER_NAME = `${NAME}.old`;
/** In each of the two files: about 130,000 connections, or half as many with their users. */
const MAX_FILE_BYTES = 8 * 1024 * 1024;
/** Past this, while the disk does not answer, notes are dropped. */
const MAX_UNWRITTEN_CHARACTERS = 1024 * 1024;
const MAX_NAMES = 3;
const MAX_USER_CHARACTERS = 200;
const PAUSE_MS = 100;

export function keepSessionJournal(replica: Replica): void {
  const { config, ports, clients } = replica;
  const journal = new SessionJournal(config.dataDir, ports.log);
  /** A client may add identities all day, which must not push other clients out of the journal. */
  const noted = new WeakMap<object, string>();
  const note = (sessionId: SessionId): void => {
    const session = clients.admission.attached.get(sessionId);
    const identities = session?.auth.identities ?? [];
    const name = replica.tree.grants?.nameOf(identities);
    const names = name ? [name] : identities.filter(({ scheme }) => isProven(scheme)).map(nameOf);
    const user = names.slice(0, MAX_NAMES).join(" and ").slice(0, MAX_USER_CHARACTERS);
    if (!session || noted.get(session) === user) return;
    noted.set(session, user);
    const client = clientOf(replica, sessionId) ?? "";
    journal.note(sessionId, client, user);
    ports.log.debug("A session connected", { session: hex(sessionId), client });
  };
  replica.hub.listen({ connected: note, identified: note });
}

/** Anyone can make up a digest's name, so it must not pass for a user's. */
function nameOf(identity: Identity): string {
  return identity.scheme === "digest" ? `digest:${userOf(identity)}` : identity.id;
}

export class SessionJournal {
  private unwritten = "";
  private isWriting = false;
  private hasWarned = false;

  constructor(
    private readonly dataDir: string,
    private readonly log: Log,
  ) {}

  /** The user may have been cut within a character, which its way through a Buffer mends. */
  note(session: SessionId, client: string, user = ""): void {
    if (this.unwritten.length > MAX_UNWRITTEN_CHARACTERS) return;
    this.unwritten += `${new Date().toISOString()} ${hex(session)} ${client}${user && ` ${encodeURIComponent(`${Buffer.from(user)}`)}`}\n`;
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

/** All that a member's journal holds. */
export async function readJournal(dataDir: string): Promise<string> {
  const texts = [OLDER_NAME, NAME].map((name) => readFile(join(dataDir, name), "utf8").catch(() => ""));
  return (await Promise.all(texts)).join("");
}

interface Note {
  readonly timeMs: number;
  readonly client: string;
  readonly user: string | undefined;
}

/** Who was behind each session, by the journals of one or more members. */
export class SessionClients {
  private readonly notes = new Map<string, Note[]>();

  constructor(journals: readonly string[]) {
    const lines = journals.join("\n").matchAll(/^(\S+) (0x[\da-f]+) (\S+)(?: (\S+))?\n/gm);
    for (const [, time = "", session = "", client = "", user] of lines) {
      const known = this.notes.get(session) ?? [];
      known.push({ timeMs: Date.parse(time), client, user: user && querystring.unescape(user) });
      this.notes.set(session, known);
    }
    for (const known of this.notes.values()) known.sort((a, b) => a.timeMs - b.timeMs);
  }

  /** The connection that the session had last made by then, or else the first that is known, with all its logins. */
  at(session: string, timeMs: number): Note | undefined {
    const known = this.notes.get(session) ?? [];
    const then = known.findLast((note) => note.timeMs <= timeMs) ?? known[0];
    return known.findLast(({ client }) => client === then?.client);
  }
}
