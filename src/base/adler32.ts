const MODULUS = 65521;

/** The most bytes whose sums stay below 2^31, so that they remain small integers. A multiple of four. */
const BLOCK_BYTES = 3800;

/** The Adler-32 of [start, end), as a signed 32-bit number. Pass an earlier result to go on from it. */
export function adler32(view: DataView, start: number, end: number, previous = 1): number {
  let low = previous & 0xffff;
  let high = previous >>> 16;
  let at = start;
  while (at < end) {
    const blockEnd = Math.min(end, at + BLOCK_BYTES);
    // Four bytes a step: each product gathers a weighted sum of two of them in its upper half.
    for (; at + 4 <= blockEnd; at += 4) {
      const word = view.getInt32(at, true);
      const even = word & 0x00ff00ff;
      const odd = (word >>> 8) & 0x00ff00ff;
      high = (high + (low << 2) + ((Math.imul(even, 0x00040002) + Math.imul(odd, 0x00030001)) >>> 16)) | 0;
      low = (low + (Math.imul(even + odd, 0x00010001) >>> 16)) | 0;
    }
    for (; at < blockEnd; at++) {
      low += view.getUint8(at);
      high += low;
    }
    low %= MODULUS;
    high %= MODULUS;
  }
  return (high << 16) | low;
}
