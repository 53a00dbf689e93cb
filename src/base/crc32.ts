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

/** The CRC-32 of a range, continued from that of the bytes before it. Signed, so that V8 never boxes it. */
export function crc32(view: DataView, start: number, end: number, previous = 0): number {
  if (end - start >= NATIVE_BYTES) {
    return zlibCrc32(new Uint8Array(view.buffer, view.byteOffset + start, end - start), previous >>> 0) | 0;
  }
  let crc = ~previous;
  let at = start;
  for (; at + 8 <= end; at += 8) {
    const low = crc ^ view.getInt32(at, true);
    const high = view.getInt32(at + 4, true);
    crc =
      entry(1792 + (low & 255)) ^
      entry(1536 + ((low >>> 8) & 255)) ^
      entry(1280 + ((low >>> 16) & 255)) ^
      entry(1024 + (low >>> 24)) ^
      entry(768 + (high & 255)) ^
      entry(512 + ((high >>> 8) & 255)) ^
      entry(256 + ((high >>> 16) & 255)) ^
      entry(high >>> 24);
  }
  for (; at < end; at++) crc = entry((crc ^ view.getUint8(at)) & 255) ^ (crc >>> 8);
  return ~crc;
}
