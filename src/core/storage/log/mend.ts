import type { DiskFile } from "../../../base/ports.ts";
import { writeSyncedLength } from "./format.ts";

const PIECE_BYTES = 1024 * 1024;

export interface LogExtent {
  /** Where its good records end. */
  readonly length: number;
  /** As its header has it. Undefined if the header does not say. */
  readonly syncedLength: number | undefined;
}

/**
 * Cuts a log to its good records and makes them durable. An fsync is not enough for that. If the last process ended on
 * a failed one, Linux has marked those pages clean: they can be read, but reach the disk only if written again.
 */
export function mendLog(file: DiskFile, { length, syncedLength }: LogExtent, isNewest: boolean): void {
  if (isNewest) copyRange(file, syncedLength ?? 0, length, file, syncedLength ?? 0);
  if (file.size() > length) file.truncate(length);
  file.fsync();
  if (syncedLength !== undefined && syncedLength !== length) writeSyncedLength(file, length);
}

/** In pieces, so that a long range takes little memory. */
export function copyRange(from: DiskFile, start: number, end: number, to: DiskFile, at: number): void {
  for (let position = start; position < end; position += PIECE_BYTES) {
    const piece = Buffer.allocUnsafe(Math.min(PIECE_BYTES, end - position));
    to.write(piece.subarray(0, from.read(piece, position)), at + position - start);
  }
}
