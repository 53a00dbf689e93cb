import type { Zxid } from "../base/zxid.ts";

/** How far a lasting watch has got in the history. A txn may fire many events, and a connection may end among them. */
export class WatchPlace {
  /** How many events it has had of the txn that follows. */
  private count = 0;

  constructor(
    /** It has had every event up to here. */
    public afterZxid: Zxid,
  ) {}

  /** Every event up to this zxid has arrived. */
  reach(zxid: Zxid): void {
    if (zxid <= this.afterZxid) return;
    this.afterZxid = zxid;
    this.count = 0;
  }

  /** An event has arrived. */
  pass(zxid: Zxid): void {
    this.reach(zxid - 1n);
    if (zxid > this.afterZxid) this.count++;
  }

  /** A test for the events of one replay, in their order: whether the watch has yet to have this one. */
  newsFilter(): (zxid: Zxid) => boolean {
    const { afterZxid } = this;
    let toSkip = this.count;
    return (zxid) => zxid > afterZxid && (zxid > afterZxid + 1n || toSkip-- <= 0);
  }
}
