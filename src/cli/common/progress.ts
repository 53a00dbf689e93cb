const EVERY_MS = 2000;

/** Tells standard error how many nodes a long command has done. A short one stays silent. */
export class Progress {
  count = 0;
  private toldAt = performance.now();

  constructor(
    private readonly verb: string,
    private readonly total?: number,
  ) {}

  add(nodes: number): void {
    this.count += nodes;
    if (performance.now() - this.toldAt < EVERY_MS) return;
    this.toldAt = performance.now();
    console.error(`${this.verb} ${this.count}${this.total === undefined ? "" : ` of ${this.total}`} nodes`);
  }
}
