import type { Clock, Disk, DiskFile } from "../../base/ports.ts";

/** Runs the fsyncs of a server that is serving, off its main thread, and knows how long they have been waiting. */
export class Syncer {
  /** Oldest first. */
  private readonly outstanding = new Set<{ readonly startMs: number }>();

  constructor(
    private readonly disk: Disk,
    private readonly clock: Clock,
  ) {}

  get stalledMs(): number {
    const [oldest] = this.outstanding;
    return oldest ? this.clock.monotonicMs() - oldest.startMs : 0;
  }

  syncFile(file: DiskFile, done: () => void): void {
    file.fsyncInBackground(this.tracked(done));
  }

  syncDirectory(directory: string, done: () => void): void {
    this.disk.fsyncDirectoryInBackground(directory, this.tracked(done));
  }

  private tracked(done: () => void): () => void {
    const sync = { startMs: this.clock.monotonicMs() };
    this.outstanding.add(sync);
    return () => {
      this.outstanding.delete(sync);
      done();
    };
  }
}
