const PAGE_BITS = 11;
const PAGE_MASK = (1 << PAGE_BITS) - 1;

/** Numbered rows of int32, in pages outside the heap. No row has the number 0, and a freed one's number is used again. */
export class Rows {
  /** Every number so far is below this. */
  limit = 1;
  private readonly pages: Int32Array[] = [];
  private readonly views: DataView[] = [];
  /** Each freed row holds the number of the next. */
  private freed = 0;

  constructor(private readonly width: number) {}

  get reservedBytes(): number {
    return this.pages.length * (this.width << PAGE_BITS) * 4;
  }

  get(row: number, field: number): number {
    return (this.pages[row >>> PAGE_BITS] as Int32Array)[(row & PAGE_MASK) * this.width + field] as number;
  }

  set(row: number, field: number, value: number): void {
    (this.pages[row >>> PAGE_BITS] as Int32Array)[(row & PAGE_MASK) * this.width + field] = value;
  }

  /** With `startOf`, it spares a caller that visits many fields the search for each. */
  pageOf(row: number): Int32Array {
    return this.pages[row >>> PAGE_BITS] as Int32Array;
  }

  viewOf(row: number): DataView {
    return this.views[row >>> PAGE_BITS] as DataView;
  }

  startOf(row: number): number {
    return (row & PAGE_MASK) * this.width;
  }

  /** A new row is all zeros. One that was freed is as it was left, but for its first word. */
  allocate(): number {
    const row = this.freed;
    if (row !== 0) {
      this.freed = this.get(row, 0);
      return row;
    }
    if (this.limit >>> PAGE_BITS === this.pages.length) this.addPage();
    return this.limit++;
  }

  free(row: number): void {
    this.set(row, 0, this.freed);
    this.freed = row;
  }

  private addPage(): void {
    const words = new Int32Array(this.width << PAGE_BITS);
    this.pages.push(words);
    this.views.push(new DataView(words.buffer));
  }
}
