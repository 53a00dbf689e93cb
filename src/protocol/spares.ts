/**
 * Empty buffers for the whole process to use again. V8 answers a steady flow of new ones with several full
 * collections a second, and each new page costs a fault.
 */

import { type Memory, viewOf } from "./jute.ts";

export const MAX_SPARE_BYTES = 8 * 1024 ** 2;

/** By the logarithm of their size. */
const spares: Memory[][] = Array.from({ length: 33 }, () => []);
let spareBytes = 0;

/** Its size is the least power of two that will do, whether it is new or not. It may hold old bytes. */
export function takeSpare(leastBytes: number): Memory {
  const sizeClass = sizeClassOf(leastBytes);
  const spare = spares[sizeClass]?.pop();
  if (spare) spareBytes -= spare.bytes.length;
  const bytes = spare?.bytes ?? Buffer.allocUnsafe(2 ** sizeClass);
  return spare ?? { bytes, view: viewOf(bytes) };
}

/** For what `takeSpare` gave, once nothing will read it again. */
export function giveBack({ bytes, view }: Memory): void {
  if (bytes.length === 0 || bytes.length > MAX_SPARE_BYTES) return;
  if (spareBytes + bytes.length > MAX_SPARE_BYTES) {
    // Otherwise the sizes of one burst would keep out those that are needed now.
    for (const ofOneSize of spares) ofOneSize.length = 0;
    spareBytes = 0;
  }
  spares[sizeClassOf(bytes.length)]?.push({ bytes, view });
  spareBytes += bytes.length;
}

function sizeClassOf(bytes: number): number {
  return 32 - Math.clz32(bytes - 1);
}
