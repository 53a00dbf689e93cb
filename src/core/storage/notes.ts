import { join } from "node:path";
import { readTextFile } from "../config/files.ts";
import { type DataDirectory, unfinishedPathOf } from "./directory.ts";
import type { Syncer } from "./syncer.ts";

export const NOTE_NAMES = ["ensembleId", "refused", "recovering"] as const;

type NoteName = (typeof NOTE_NAMES)[number];

/** Small files beside a member's history that say whose it is. ZooKeeper ignores them, and they go when it goes. */
export class Notes {
  private readonly texts = new Map<NoteName, string>();
  /** The background write that may still give its file a name. */
  private pending: { readonly name: NoteName } | undefined;

  constructor(private readonly directory: DataDirectory) {}

  load(): void {
    const { disk } = this.directory;
    this.texts.clear();
    this.pending = undefined;
    for (const name of NOTE_NAMES) {
      if (disk.exists(this.pathOf(name))) this.texts.set(name, readTextFile(disk, this.pathOf(name)).trim());
    }
  }

  get(name: NoteName): string | undefined {
    return this.texts.get(name);
  }

  /** Durable on return. Undefined removes the note. */
  set(name: NoteName, text: string | undefined): void {
    const { directory } = this;
    const path = this.pathOf(name);
    if (this.pending?.name === name) this.pending = undefined;
    else if (text === this.get(name)) return;
    if (text !== undefined) directory.writeText(path, `${text}\n`);
    else if (directory.disk.exists(path)) directory.removeDurably(path);
    if (text === undefined) this.texts.delete(name);
    else this.texts.set(name, text);
  }

  /** For a server that is serving, and a note that it is safe to lose. */
  addInBackground(name: NoteName, text: string, syncer: Syncer): void {
    const { directory } = this;
    const path = this.pathOf(name);
    const pending = { name };
    this.pending = pending;
    this.texts.set(name, text);
    const file = directory.openUnfinished(path, "create");
    file.write(Buffer.from(`${text}\n`), 0);
    syncer.syncFile(file, () => {
      file.close();
      if (this.pending !== pending || !directory.disk.exists(unfinishedPathOf(path))) return;
      directory.disk.rename(unfinishedPathOf(path), path);
      syncer.syncDirectory(directory.snapshotDir, () => {
        if (this.pending === pending) this.pending = undefined;
      });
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
