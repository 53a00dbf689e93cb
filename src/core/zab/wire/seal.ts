/**
 * A checksum for a message that cannot go in a frame, because its reader may be ZooKeeper or have no `Features.frames`: a vote, or
 * a packet of the handshake on a quorum link. It stands at the end, where those readers ignore it:
 *
 *     the message, CRC-32 i32, two marks i32
 *
 * Either mark shows that a message is sealed, so no changed byte makes it pass for an older peer's.
 */

import { crc32 } from "../../../base/crc32.ts";
import { DecodeError, type Reader, type Writer } from "../../../protocol/jute.ts";

/** Neither is text in UTF-8, nor an epoch, which is what other peers' messages end with. */
const FIRST_MARK = 0xff5a4252 | 0;
const SECOND_MARK = 0xff53454c | 0;
const SEAL_BYTES = 12;

/** Seals what `out` holds from `start` on. The checksum also covers `envelope`: what the reader learns from elsewhere. */
export function seal(out: Writer, start: number, envelope: Writer): Writer {
  const crc = checksum(envelope, out.view, start, out.length);
  return out.int(crc).int(FIRST_MARK).int(SECOND_MARK);
}

/** Checks an unread message and cuts its seal off. False if it has none. Throws DecodeError with `complaint`. */
export function unseal(message: Reader, envelope: Writer, complaint: string): boolean {
  if (message.remaining < SEAL_BYTES) return false;
  const { view, offset } = message;
  const end = message.end - SEAL_BYTES;
  const hasFirst = view.getInt32(end + 4) === FIRST_MARK;
  const hasSecond = view.getInt32(end + 8) === SECOND_MARK;
  if (!hasFirst && !hasSecond) return false;
  const isIntact = hasFirst && hasSecond && view.getInt32(end) === checksum(envelope, view, offset, end);
  if (!isIntact) throw new DecodeError(complaint);
  message.end = end;
  return true;
}

function checksum(envelope: Writer, view: DataView, start: number, end: number): number {
  return crc32(view, start, end, crc32(envelope.view, 0, envelope.length));
}
