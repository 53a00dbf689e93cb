import { FatalError } from "../../base/assert.ts";
import { counted } from "../../base/counted.ts";
import { hex } from "../../base/zxid.ts";
import { type Change, changesOf } from "../../core/admin/insight/changes.ts";
import type { DataDirectory } from "../../core/storage/directory.ts";
import { DamageError } from "../../core/storage/errors.ts";
import { DecodeError } from "../../protocol/jute.ts";
import { decodeTxn, type Txn } from "../../protocol/txns.ts";
import { follows, type LoggedTxn, loggedTxns } from "./logged-txns.ts";
import { isAfter, type Moment, timeText } from "./moment.ts";

const SLICE_BYTES = 128 * 1024;

export interface LoggedChange extends Change {
  readonly time: string;
  readonly zxid: string;
  readonly session: string;
}

/** Text says what the logs cover, so that an empty answer is not taken for more than it is. */
export type HistoryItem = LoggedChange | string;

/** The changes of a node and all below it, in slices between which a server can do its other work. */
export function* changesUnder(top: string, directory: DataDirectory, after?: Moment): Generator<HistoryItem[]> {
  if (directory.logs().length === 0) throw new FatalError(`${directory.logDir} holds no txn log`);
  const below = top === "/" ? top : `${top}/`;
  const slice: HistoryItem[] = [];
  let bytes = 0;
  let first: Txn | undefined;
  let last: Txn | undefined;
  let count = 0;
  try {
    for (const logged of loggedTxns(directory, after)) {
      bytes += logged.txn.remaining;
      if (bytes > SLICE_BYTES) {
        bytes = 0;
        yield slice.splice(0);
      }
      if (!first && after && !isAfter(logged.txn, after)) continue;
      const txn = decode(logged);
      if (last && !follows(last.zxid, txn.zxid)) {
        const gap = `between ${hex(last.zxid)} and ${hex(txn.zxid)}`;
        slice.push(`This member's logs lack the txns ${gap}. Another's may have them.`);
      }
      first ??= txn;
      last = txn;
      for (const { op, path, cause } of changesOf(txn)) {
        if (path !== top && !path.startsWith(below)) continue;
        count++;
        slice.push({ time: timeText(txn.timeMs), zxid: hex(txn.zxid), op, path, cause, session: hex(txn.sessionId) });
      }
    }
  } catch (error) {
    // What came before the damage is still worth showing.
    yield slice;
    throw error;
  }
  const place = ({ zxid, timeMs }: Txn) => `${hex(zxid)} (${timeText(timeMs)})`;
  const covered = first && last && `${counted(count, "change")} in the txns from ${place(first)} to ${place(last)}`;
  yield [...slice, covered ?? "The logs hold no txn that late"];
}

function decode({ txn, zxid, file }: LoggedTxn): Txn {
  try {
    return decodeTxn(txn);
  } catch (error) {
    throw error instanceof DecodeError
      ? new DamageError(`${file.path}: txn ${hex(zxid)} cannot be decoded: ${error.message}`)
      : error;
  }
}
