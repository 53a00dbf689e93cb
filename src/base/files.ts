import type { Disk, DiskFile, OpenMode } from "./ports.ts";

export type Fsync = { readonly file: string } | { readonly directory: string };

/** Changes to small files, as a generator that yields each fsync that must end before it goes on. */
export type FileChanges = Generator<Fsync, void, void>;

/** Makes the changes, or the rest of them, and waits for each fsync on this thread. */
export function changeFilesNow(disk: Disk, changes: FileChanges): void {
  for (let step = changes.next(); !step.done; ) {
    try {
      fsyncNow(disk, step.value);
    } catch (error) {
      changes.throw(error);
    }
    step = changes.next();
  }
}

export function fsyncNow(disk: Disk, target: Fsync): void {
  if ("directory" in target) disk.fsyncDirectory(target.directory);
  else withFile(disk, target.file, "update", (file) => file.fsync());
}

export function withFile<T>(disk: Disk, path: string, mode: OpenMode, use: (file: DiskFile) => T): T {
  const file = disk.open(path, mode);
  try {
    return use(file);
  } finally {
    file.close();
  }
}
