import { basename, dirname, join } from "node:path";
import { withFile } from "../../base/files.ts";
import type { Log } from "../../base/ports.ts";
import type { DataDirectory } from "./directory.ts";
import { LOG_HEADER } from "./log/format.ts";
import { copyRange } from "./log/mend.ts";

const DISCARDED_NAME = /^discarded-(\d+)-/;
const KEPT_PILES = 10;

/**
 * What one sync takes out of a history. Zab takes only txns that were never committed, but if the leader has the wrong
 * data, they may have been acknowledged. So they are kept as `discarded-<n>-<name>`, until ten later piles exist.
 */
export class DiscardPile {
  private number: number | undefined;

  constructor(
    private readonly directory: DataDirectory,
    private readonly log: Log,
  ) {}

  move(path: string): void {
    this.directory.renameDurably(path, this.placeFor(path));
  }

  /** Makes a log of the records between two positions of another. */
  copyRecords(path: string, start: number, end: number): void {
    const { directory } = this;
    withFile(directory.disk, path, "read", (source) =>
      directory.writeAtomically(this.placeFor(path), (copy) => {
        copy.write(LOG_HEADER, 0);
        copyRange(source, start, end, copy, LOG_HEADER.length);
      }),
    );
  }

  private placeFor(path: string): string {
    this.number ??= this.makeRoom();
    const keptIn = join(dirname(path), `discarded-${this.number}-${basename(path)}`);
    this.log.warn("Setting aside txns that the leader does not have", { keptIn });
    return keptIn;
  }

  /** Returns this pile's number. */
  private makeRoom(): number {
    const { disk, all } = this.directory;
    const files = all.flatMap((folder) =>
      disk.list(folder).flatMap((name) => {
        const digits = DISCARDED_NAME.exec(name)?.[1];
        return digits ? { path: join(folder, name), pile: Number(digits) } : [];
      }),
    );
    const number = 1 + Math.max(0, ...files.map(({ pile }) => pile));
    for (const { path, pile } of files) if (pile <= number - KEPT_PILES) disk.remove(path);
    return number;
  }
}
