import { crc32 as zlibCrc32 } from "node:zlib";

/** From here on zlib's speed repays the cost of calling it. */
const NATIVE_BYTES = 512;

/** Eight tables of 256, so that a step takes eight bytes. */
const TABLES = new Int32Array(8 * 256);
for (let index = 0; index < TABLES.length; index++) {
  let crc = index < 256 ? index : entry(index - 256);
  for (let bit = 0; bit < 8; bit++) crc = (crc >>> 1) ^ (crc & 1 ? 0xedb88320 : 0);
  TABLES[index] = crc;
}

function entry(index: number): number {
  return TABLES[index] as number;
}

/** What four bytes add to a CRC. The lookups are joined in pairs, so that the processor need not wait for each in turn. */
function ofWord(word: number, laterBytes: number): number {
  const table = 256 * laterBytes;
  const first = entry(table + 768 + (word & 255)) ^ entry(table + 512 + ((word >>> 8) & 255));
  return first ^ (entry(table + 256 + ((word >>> 16) & 255)) ^ entry(table + (word >>> 24)));
}

/** The CRC-32 of a range, continued from that of the bytes before it. Signed, so that V8 never boxes it. */
export function crc32(view: DataView, start: number, end: number, previous = 0): number {
  if (end - start >= NATIVE_BYTES) {
    return zlibCrc32(new Uint8Array(view.buffer, view.byteOffset + start, end - start), previous >>> 0) | 0;
  }
  let crc = ~previous;
  let at = start;
  for (; at + 8 <= end; at += 8)
    crc = ofWord(crc ^ view.getInt32(at, true), 4) ^ ofWord(view.getInt32(at + 4, true), 0);
  if (at + 4 <= end) {
    crc = ofWord(crc ^ view.getInt32(at, true), 0);
    at += 4;
  }
  for (; at < end; at++) crc = entry((crc ^ view.getUint8(at)) & 255) ^ (crc >>> 8);
  return ~crc;
}
