const MODULUS = 65521;

/** The most bytes whose sums stay below 2^31, so that they remain small integers. */
const BLOCK_BYTES = 3800;
/** The most bytes whose sums fit in 16 bits, when every fourth byte goes to the same sum. */
const RUN_BYTES = 88;

/** The Adler-32 of [start, end), as a signed 32-bit number. Pass an earlier result to go on from it. */
export function adler32(view: DataView, start: number, end: number, previous = 1): number {
  let low = previous & 0xffff;
  let high = previous >>> 16;
  let at = start | 0;
  while (at < end) {
    const blockEnd = Math.min(end, at + BLOCK_BYTES) | 0;
    while (at + 8 <= blockEnd) {
      const run = Math.min(RUN_BYTES, (blockEnd - at) & ~7);
      // Each of these is two sums of 16 bits: of the bytes 0 and 2 of each word, of the bytes 1 and 3, and of those sums.
      let even = 0;
      let odd = 0;
      let evens = 0;
      let odds = 0;
      for (const runEnd = (at + run) | 0; at < runEnd; at = (at + 8) | 0) {
        const first = view.getInt32(at, true);
        const second = view.getInt32((at + 4) | 0, true);
        const evenBetween = (even + (first & 0x00ff00ff)) | 0;
        const oddBetween = (odd + ((first >>> 8) & 0x00ff00ff)) | 0;
        even = (evenBetween + (second & 0x00ff00ff)) | 0;
        odd = (oddBetween + ((second >>> 8) & 0x00ff00ff)) | 0;
        evens = (evens + evenBetween + even) | 0;
        odds = (odds + oddBetween + odd) | 0;
      }
      // The sums of sums count each byte as if it were the first of its word.
      const excess = (odd & 0xffff) + 2 * (even >>> 16) + 3 * (odd >>> 16);
      const sums = (evens & 0xffff) + (evens >>> 16) + (odds & 0xffff) + (odds >>> 16);
      high = (high + Math.imul(low, run) + 4 * sums - excess) | 0;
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
