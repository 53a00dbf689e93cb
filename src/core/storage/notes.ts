import { join } from "node:path";
import type { FileChanges } from "../../base/files.ts";
import { replacingText } from "../config/files.ts";
import { KEPT_MEMBERS_FILE } from "../config/kept-members.ts";
import type { DataDirectory } from "./directory.ts";
import { NEWEST_LOG_NOTE } from "./newest-log.ts";
import type { Syncer } from "./syncer.ts";

export const NOTE_NAMES = [
  "ensembleId",
  "refused",
  "recovering",
  "restored",
  "sessionKey",
  "sessionPasswords",
  "replaces",
  NEWEST_LOG_NOTE,
  KEPT_MEMBERS_FILE,
] as const;

const MAX_NOTE_BYTES = 512 * 1024;

export type NoteName = (typeof NOTE_NAMES)[number];

/** Small files beside a member's history that say whose it is. ZooKeeper ignores them, and they go when it goes. */
export class Notes {
  private readonly texts = new Map<NoteName, string>();

  constructor(private readonly directory: DataDirectory) {}

  load(): void {
    this.texts.clear();
    for (const name of NOTE_NAMES) {
      const text = this.directory.readText(this.pathOf(name), MAX_NOTE_BYTES);
      if (text !== undefined) this.texts.set(name, text);
    }
  }

  get(name: NoteName): string | undefined {
    return this.texts.get(name);
  }

  /** Durable on return. Undefined removes the note. */
  set(name: NoteName, text: string | undefined): void {
    const { directory } = this;
    const path = this.pathOf(name);
    if (text === this.get(name)) return;
    if (text !== undefined) directory.writeText(path, `${text}\n`);
    else if (directory.disk.exists(path)) directory.removeDurably(path);
    if (text === undefined) this.texts.delete(name);
    else this.texts.set(name, text);
  }

  /** As `set`, in steps that need not block. */
  setting(name: NoteName, text: string): FileChanges {
    this.texts.set(name, text);
    return replacingText(this.directory.disk, this.pathOf(name), `${text}\n`);
  }

  /** For a server that is serving, and a note that a power cut may take or fill with zeros. */
  addInBackground(name: NoteName, text: string, syncer: Syncer): void {
    const { directory } = this;
    this.texts.set(name, text);
    const file = directory.disk.open(this.pathOf(name), "create");
    file.write(Buffer.from(`${text}\n`), 0);
    syncer.syncFile(file, () => {
      file.close();
      syncer.syncDirectory(directory.snapshotDir, () => undefined);
    });
  }

  clear(): void {
    this.load();
    for (const name of NOTE_NAMES) this.set(name, undefined);
  }

  private pathOf(name: NoteName): string {
    return join(this.directory.snapshotDir, name);
  }
}
