const PAGE_BITS = 12;
const PAGE_MASK = (1 << PAGE_BITS) - 1;

/** An endless array of int32, all zero at first. It takes memory a page at a time and never copies itself. */
export class Column {
  private readonly pages: (Int32Array | undefined)[] = [];

  get(index: number): number {
    const page = this.pages[index >>> PAGE_BITS];
    return page === undefined ? 0 : (page[index & PAGE_MASK] as number);
  }

  set(index: number, value: number): void {
    const number = index >>> PAGE_BITS;
    while (this.pages.length <= number) this.pages.push(undefined);
    this.pages[number] ??= new Int32Array(PAGE_MASK + 1);
    this.pages[number][index & PAGE_MASK] = value;
  }
}
