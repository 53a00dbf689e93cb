import { changeFilesNow, type FileChanges, type Fsync, fsyncNow } from "../../base/files.ts";
import type { Disk } from "../../base/ports.ts";
import type { Syncer } from "./syncer.ts";

/**
 * Changes to other files that must be durable before the txn log takes anything more, as a new membership must be
 * before its txn. They are made in order, in the background, so that the server goes on serving reads.
 */
export class PendingConfigWrites {
  onDone: () => void = () => undefined;
  private readonly queue: FileChanges[] = [];
  private running: Fsync | undefined;

  constructor(
    private readonly disk: Disk,
    private readonly syncer: Syncer,
  ) {}

  get areDone(): boolean {
    return this.queue.length === 0;
  }

  add(changes: FileChanges): void {
    if (this.queue.push(changes) === 1) this.advance();
  }

  /** Blocks. It overtakes the fsync that is running. */
  finishNow(): void {
    if (this.areDone) return;
    if (this.running) fsyncNow(this.disk, this.running);
    this.running = undefined;
    for (const changes of this.queue.splice(0)) changeFilesNow(this.disk, changes);
    this.onDone();
  }

  private advance(): void {
    const step = this.queue[0]?.next();
    this.running = step?.value || undefined;
    if (!step) {
      this.onDone();
    } else if (step.done) {
      this.queue.shift();
      this.advance();
    } else {
      this.fsync(step.value, () => this.running === step.value && this.advance());
    }
  }

  private fsync(target: Fsync, done: () => void): void {
    if ("directory" in target) {
      this.syncer.syncDirectory(target.directory, done);
      return;
    }
    const file = this.disk.open(target.file, "update");
    this.syncer.syncFile(file, () => {
      file.close();
      done();
    });
  }
}
