import type { Zxid } from "../../base/zxid.ts";
import type { Writer } from "../../protocol/jute.ts";

const HEADER_BYTES = 20;

/** Starts a reply in place, so that its body needs no copy. Pass the result to `endReply`. */
export function beginReply(out: Writer, xid: number, zxid: Zxid): number {
  const start = out.reserve(HEADER_BYTES);
  out.view.setInt32(start + 4, xid);
  out.view.setBigInt64(start + 8, zxid);
  return start;
}

export function endReply(out: Writer, start: number, code: number): void {
  out.view.setInt32(start + 16, code);
  out.endSized(start);
}
