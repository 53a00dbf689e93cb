import { hex, type Zxid } from "../../base/zxid.ts";
import type { Reader } from "../../protocol/jute.ts";
import { txnTimeMs, txnZxid } from "../../protocol/txn-header.ts";

/** A place in the history: just after a zxid, or just after a millisecond on the leader's clock. */
export type Moment = { readonly zxid: Zxid } | { readonly timeMs: number };

export function justBefore(moment: Moment): Moment {
  return "zxid" in moment ? { zxid: moment.zxid - 1n } : { timeMs: moment.timeMs - 1 };
}

export function isAfter(txn: Reader, moment: Moment): boolean {
  if ("zxid" in moment) return txnZxid(txn) > moment.zxid;
  return txnTimeMs(txn) > moment.timeMs;
}

export function momentText(moment: Moment): string {
  return "zxid" in moment ? `zxid ${hex(moment.zxid)}` : new Date(moment.timeMs).toISOString();
}

/** Neighbours in a log or a snapshot are mostly of the same second, and a Date is slow to print. */
let last = { second: Number.NaN, text: "" };

export function timeText(ms: number): string {
  const second = Math.floor(ms / 1000);
  if (second !== last.second) last = { second, text: new Date(1000 * second).toJSON()?.slice(0, -"000Z".length) ?? "" };
  return last.text ? `${last.text}${String(ms - 1000 * second).padStart(3, "0")}Z` : String(ms);
}
