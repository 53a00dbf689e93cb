/** Memory for names and data, outside the heap. A slot is known by its number together with the size asked for. */

import { type Memory, viewOf } from "../../../protocol/jute.ts";
import type { Span } from "../../../protocol/span.ts";

const PAGE_BYTES = 128 * 1024;
const NO_SLOT = -1;

/** Sizes go up by 8 bytes to 256, then by eight steps for each doubling. */
function classOf(size: number): number {
  if (size <= 256) return size === 0 ? 0 : (size - 1) >>> 3;
  const stepBits = 28 - Math.clz32(size - 1);
  return 8 * (stepBits - 2) + ((size - 1) >>> stepBits);
}

function sizeOf(sizeClass: number): number {
  return sizeClass < 32 ? 8 * (sizeClass + 1) : (9 + (sizeClass & 7)) * 2 ** ((sizeClass >>> 3) + 1);
}

class Page implements Memory {
  readonly bytes: Buffer;
  readonly view: DataView;
  used = 0;
  /** Slots from here on were never handed out, so the system has not yet backed them with memory. */
  untouched = 0;
  /** Each freed slot holds the index of the next. */
  freed = NO_SLOT;
  /** Its place among its slab's pages that have room. */
  position = 0;

  constructor(
    readonly number: number,
    size: number,
  ) {
    this.bytes = Buffer.allocUnsafeSlow(size);
    this.view = viewOf(this.bytes);
  }
}

/** Slots of one size. An emptied page is given back, so that memory can move to other sizes. */
class Slab {
  private readonly slotBits: number;
  private readonly slotsPerPage: number;
  private readonly pages: (Page | undefined)[] = [];
  private readonly withRoom: Page[] = [];
  private readonly spareNumbers: number[] = [];

  constructor(private readonly slotBytes: number) {
    this.slotBits = Math.max(0, Math.floor(Math.log2(PAGE_BYTES / slotBytes)));
    this.slotsPerPage = 1 << this.slotBits;
  }

  get reservedBytes(): number {
    return (this.pages.length - this.spareNumbers.length) * this.slotsPerPage * this.slotBytes;
  }

  allocate(): number {
    const page = this.withRoom.length > 0 ? (this.withRoom[this.withRoom.length - 1] as Page) : this.addPage();
    let index = page.freed;
    if (index === NO_SLOT) index = page.untouched++;
    else page.freed = page.view.getInt32(index * this.slotBytes, true);
    if (++page.used === this.slotsPerPage) this.withRoom.pop();
    return (page.number << this.slotBits) | index;
  }

  free(slot: number): void {
    const page = this.pages[slot >>> this.slotBits] as Page;
    const index = slot & (this.slotsPerPage - 1);
    page.view.setInt32(index * this.slotBytes, page.freed, true);
    page.freed = index;
    if (page.used-- === this.slotsPerPage) page.position = this.withRoom.push(page) - 1;
    // The last page with room stays, or one node that comes and goes would allocate a page each time.
    if (page.used === 0 && this.withRoom.length > 1) this.dropPage(page);
  }

  locate(slot: number, size: number, into: Span): Span {
    const start = (slot & (this.slotsPerPage - 1)) * this.slotBytes;
    return into.point(this.pages[slot >>> this.slotBits] as Page, start, start + size);
  }

  private addPage(): Page {
    const page = new Page(this.spareNumbers.pop() ?? this.pages.length, this.slotsPerPage * this.slotBytes);
    this.pages[page.number] = page;
    page.position = this.withRoom.push(page) - 1;
    return page;
  }

  private dropPage(page: Page): void {
    const last = this.withRoom.pop() as Page;
    if (last !== page) {
      last.position = page.position;
      this.withRoom[page.position] = last;
    }
    this.pages[page.number] = undefined;
    this.spareNumbers.push(page.number);
  }
}

export class Slabs {
  private readonly slabs: (Slab | undefined)[] = [];

  get reservedBytes(): number {
    return this.slabs.reduce((sum, slab) => sum + (slab?.reservedBytes ?? 0), 0);
  }

  /** Whether a slot of one size serves for the other. */
  fits(size: number, newSize: number): boolean {
    return classOf(size) === classOf(newSize);
  }

  allocate(size: number): number {
    const sizeClass = classOf(size);
    this.slabs[sizeClass] ??= new Slab(sizeOf(sizeClass));
    return this.slabs[sizeClass].allocate();
  }

  free(slot: number, size: number): void {
    (this.slabs[classOf(size)] as Slab).free(slot);
  }

  locate(slot: number, size: number, into: Span): Span {
    return (this.slabs[classOf(size)] as Slab).locate(slot, size, into);
  }
}
