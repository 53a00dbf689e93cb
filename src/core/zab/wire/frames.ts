/**
 * After the handshake, a link with `Features.frames` carries its bytes in frames, in both directions:
 *
 *     length i32, the length with every bit flipped i32, CRC-32 i32, that many bytes
 *
 * A frame is what one flush sends, so a batch of packets costs one checksum. The length has a check of its own, or a
 * reader would wait for bytes that never come. Each CRC goes on from the last, so no frame can be lost or repeated.
 */

import { crc32 } from "../../../base/crc32.ts";
import { DecodeError, type Reader, type Writer } from "../../../protocol/jute.ts";

export const FRAME_HEADER_BYTES = 12;

/**
 * A frame that has reached this size takes no further packet. Nothing in it is read until all of it has come, so on a
 * slow link a long one would hold up the acknowledgements.
 */
export const FULL_FRAME_BYTES = 32 * 1024;

const NONE = -1;

/** Builds frames around packets where they lie, with no copy. */
export class FrameWriter {
  /** Where the body of the frame that is being written starts. */
  private bodyStart = NONE;
  private sentCrc = 0;

  /** Call it before each packet. It leaves room for a header if the packet begins a frame. */
  open(out: Writer): void {
    if (this.bodyStart !== NONE && out.length - this.bodyStart < FULL_FRAME_BYTES) return;
    this.close(out);
    this.bodyStart = out.reserve(FRAME_HEADER_BYTES) + FRAME_HEADER_BYTES;
  }

  /** Call it before `out` is sent. It fills in the last header. */
  close(out: Writer): void {
    const start = this.bodyStart;
    if (start === NONE) return;
    this.bodyStart = NONE;
    const { view, length: end } = out;
    const at = start - FRAME_HEADER_BYTES;
    this.sentCrc = crc32(view, start, end, this.sentCrc);
    view.setInt32(at, end - start);
    view.setInt32(at + 4, ~(end - start));
    view.setInt32(at + 8, this.sentCrc);
  }
}

export class FrameReader {
  private receivedCrc = 0;

  /** Steps over the next frame if it is whole, and returns where its body starts, or else -1. Throws DecodeError. */
  next(input: Reader, maxPacketBytes: number): number {
    const { view, offset } = input;
    if (input.remaining < FRAME_HEADER_BYTES) return NONE;
    const length = view.getInt32(offset);
    if (length !== ~view.getInt32(offset + 4)) throw new DecodeError("a frame's length changed on its way");
    const limit = FULL_FRAME_BYTES + maxPacketBytes;
    if (length >>> 0 > limit) throw new DecodeError(`a frame of ${length >>> 0} bytes is over the limit of ${limit}`);
    const start = offset + FRAME_HEADER_BYTES;
    if (start + length > input.end) return NONE;
    this.receivedCrc = crc32(view, start, start + length, this.receivedCrc);
    if (this.receivedCrc !== view.getInt32(offset + 8)) throw new DecodeError("a frame changed on its way");
    input.offset = start + length;
    return start;
  }
}
