/**
 * A snapshot is a header, the tree and a seal: the Adler-32 of all before it as an i64, and the string "/".
 * ZooKeeper 3.6 added a sealed digest after that, and 3.9 a sealed zxid. Either may be absent.
 */

import { adler32 } from "../../../base/adler32.ts";
import type { Zxid } from "../../../base/zxid.ts";
import { Writer } from "../../../protocol/jute.ts";
import { DIGEST_VERSION } from "../../../protocol/txns.ts";
import type { FrozenTree } from "../../state/tree/tree.ts";

/** "ZKSN", format 2, database -1. */
export const SNAPSHOT_HEADER: Buffer = new Writer().int(0x5a4b534e).int(2).long(-1n).written();

export const SEAL_BYTES = 13;

/** About a millisecond of work. */
const SLICE_BYTES = 128 * 1024;

export interface SnapshotDigest {
  readonly zxid: Zxid;
  readonly value: bigint;
}

/**
 * What follows the tree. "unverified" has ZooKeeper's blank in place of the digest. "none" is the only form that
 * ZooKeeper 3.9 opens with digests switched off, as well as on.
 */
export type Trailer = "digest" | "unverified" | "none";

/** The plain bytes of a snapshot in slices, each lent until the next. The caller closes `state`. */
export function* snapshotSlices(
  state: FrozenTree,
  trailer: Trailer,
  sliceBytes = SLICE_BYTES,
): Generator<Buffer, void> {
  const out = new Writer().raw(SNAPSHOT_HEADER);
  let checksum = 1;
  while (!state.write(out, sliceBytes)) {
    checksum = adler32(out.view, 0, out.length, checksum);
    yield out.written();
    out.length = 0;
  }
  let summed = 0;
  const seal = (): void => {
    checksum = adler32(out.view, summed, out.length, checksum);
    summed = out.length;
    out.int(0).int(checksum).string("/");
  };
  seal();
  if (trailer !== "none") {
    const hasDigest = trailer === "digest";
    out.long(hasDigest ? state.zxid : 0n).int(DIGEST_VERSION);
    out.long(hasDigest ? state.digest : 0n);
    seal();
    out.long(state.zxid);
    seal();
  }
  yield out.written();
}
