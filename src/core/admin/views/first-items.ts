/** Keeps the first items in some order out of any number, such as the largest or one page of a list. */
export class FirstItems<Item> {
  private readonly kept: Item[] = [];
  private cutoff: Item | undefined;

  constructor(
    private readonly limit: number,
    private readonly compare: (a: Item, b: Item) => number,
  ) {}

  offer(item: Item): void {
    if (this.cutoff !== undefined && this.compare(item, this.cutoff) >= 0) return;
    if (this.kept.push(item) >= 2 * this.limit) this.trim();
  }

  sorted(): readonly Item[] {
    this.trim();
    return this.kept;
  }

  private trim(): void {
    this.kept.sort(this.compare).splice(this.limit);
    this.cutoff = this.kept[this.limit - 1];
  }
}
