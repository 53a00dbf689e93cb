import { crc32 as zlibCrc32 } from "node:zlib";

/** From here on zlib's speed repays the cost of calling it. */
const NATIVE_BYTES = 512;

/** Eight tables of 256, so that a step takes eight bytes. */
const TABLES = new Int32Array(8 * 256);
for (let index = 0; index < TABLES.length; index++) {
  let crc = index < 256 ? index : (TABLES[index - 256] as number);
  for (let bit = 0; bit < 8; bit++) crc = (crc >>> 1) ^ (crc & 1 ? 0xedb88320 : 0);
  TABLES[index] = crc;
}

/** The CRC-32 of a range, continued from that of the bytes before it. Signed, so that V8 never boxes it. */
export function crc32(view: DataView, start: number, end: number, previous = 0): number {
  if (end - start >= NATIVE_BYTES) {
    return zlibCrc32(new Uint8Array(view.buffer, view.byteOffset + start, end - start), previous >>> 0) | 0;
  }
  // The lookups are written out, because V8 stops inlining a helper once it has inlined this into a large caller.
  const tables = TABLES;
  let crc = ~previous;
  let at = start | 0;
  for (; at + 8 <= end; at = (at + 8) | 0) {
    const first = crc ^ view.getInt32(at, true);
    const second = view.getInt32((at + 4) | 0, true);
    crc =
      (tables[768 + (second & 255)] as number) ^
      (tables[512 + ((second >>> 8) & 255)] as number) ^
      (tables[256 + ((second >>> 16) & 255)] as number) ^
      (tables[second >>> 24] as number);
    const low = (tables[1792 + (first & 255)] as number) ^ (tables[1536 + ((first >>> 8) & 255)] as number);
    crc ^= low ^ ((tables[1280 + ((first >>> 16) & 255)] as number) ^ (tables[1024 + (first >>> 24)] as number));
  }
  if (at + 4 <= end) {
    const word = crc ^ view.getInt32(at, true);
    const low = (tables[768 + (word & 255)] as number) ^ (tables[512 + ((word >>> 8) & 255)] as number);
    crc = low ^ ((tables[256 + ((word >>> 16) & 255)] as number) ^ (tables[word >>> 24] as number));
    at += 4;
  }
  for (; at < end; at++) crc = (tables[(crc ^ view.getUint8(at)) & 255] as number) ^ (crc >>> 8);
  return ~crc;
}
