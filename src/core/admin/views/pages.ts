import type { Paged } from "./answers.ts";
import { FirstItems } from "./first-items.ts";

export const PAGE_ROWS = 100;

/** Picks one page out of items that come in any order. Past the end of the list, it is the last page. */
export class PagePicker<Item> {
  private readonly following: FirstItems<Item>;
  /** Nearest first: enough for a last page, the page before it, and the item that that one follows. */
  private readonly preceding: FirstItems<Item>;
  private followingCount = 0;

  constructor(
    private readonly after: Item,
    private readonly compare: (a: Item, b: Item) => number,
    private readonly keyOf: (item: Item) => string,
  ) {
    this.following = new FirstItems(PAGE_ROWS, compare);
    this.preceding = new FirstItems(2 * PAGE_ROWS + 1, (a, b) => compare(b, a));
  }

  offer(item: Item): void {
    const follows = this.compare(item, this.after) > 0;
    if (follows) this.followingCount++;
    (follows ? this.following : this.preceding).offer(item);
  }

  page(): Paged & { readonly items: readonly Item[] } {
    const preceding = [...this.preceding.sorted()];
    const items = this.followingCount > 0 ? this.following.sorted() : preceding.splice(0, PAGE_ROWS).reverse();
    const [last, beforePrevious] = [items.at(-1), preceding[PAGE_ROWS]];
    return {
      items,
      remaining: Math.max(0, this.followingCount - PAGE_ROWS),
      next: last && this.keyOf(last),
      previous: preceding.length === 0 ? undefined : beforePrevious ? this.keyOf(beforePrevious) : "",
    };
  }
}
