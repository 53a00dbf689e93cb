/** Keeps the first few of any number of items. */
export class Largest<Item> {
  private readonly kept: Item[] = [];
  private last: Item | undefined;

  constructor(
    private readonly limit: number,
    private readonly order: (a: Item, b: Item) => number,
  ) {}

  offer(item: Item): void {
    if (this.last !== undefined && this.order(item, this.last) >= 0) return;
    if (this.kept.push(item) >= 2 * this.limit) this.sorted();
  }

  sorted(): Item[] {
    this.kept.sort(this.order).splice(this.limit);
    this.last = this.kept[this.limit - 1];
    return this.kept;
  }
}
