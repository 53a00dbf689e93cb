/** Keeps the items with the lowest keys out of any number, for one page of a sorted list. */
export class FirstItems<Item> {
  private readonly kept: { readonly key: string; readonly item: Item }[] = [];
  private cutoff: string | undefined;

  constructor(private readonly limit: number) {}

  offer(key: string, item: Item): void {
    if (this.cutoff !== undefined && key > this.cutoff) return;
    if (this.kept.push({ key, item }) >= 2 * this.limit) this.trim();
  }

  sorted(): Item[] {
    this.trim();
    return this.kept.map(({ item }) => item);
  }

  private trim(): void {
    this.kept.sort((a, b) => (a.key < b.key ? -1 : 1)).splice(this.limit);
    this.cutoff = this.kept[this.limit - 1]?.key;
  }
}
