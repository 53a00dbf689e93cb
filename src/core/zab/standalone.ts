import { Queue } from "../../base/queue.ts";
import type { Zxid } from "../../base/zxid.ts";
import { Code } from "../../protocol/codes.ts";
import type { Reader } from "../../protocol/jute.ts";
import type { Context, Proposer } from "./context.ts";
import type { History } from "./history.ts";

/** A quorum of one with no epochs: a txn is committed when it is durable, and zxids simply count on. */
export class Standalone implements Proposer {
  readonly resumesLoggedAfter = undefined;
  private readonly syncs = new Queue<{ readonly zxid: Zxid; readonly done: () => void }>();
  private next: Zxid;

  constructor(
    private readonly history: History,
    private readonly events: Context["events"],
    private readonly serverId: number,
  ) {
    this.next = history.loggedZxid + 1n;
    history.onDurable = () => this.onDurable();
  }

  nextZxid(): Zxid {
    return this.next;
  }

  propose(txn: Reader): void {
    this.next++;
    this.history.append(txn);
  }

  sync(done: () => void): void {
    if (this.history.appliedZxid === this.history.loggedZxid) done();
    else this.syncs.push({ zxid: this.history.loggedZxid, done });
  }

  confirm(done: () => void): void {
    done();
  }

  planReconfig(): number {
    return Code.Unimplemented;
  }

  private onDurable(): void {
    const { durableZxid } = this.history;
    this.events.acknowledged?.(durableZxid);
    this.events.committed?.(durableZxid, [this.serverId]);
    this.history.applyThrough(durableZxid);
    for (let sync = this.syncs.peek(); sync && sync.zxid <= durableZxid; sync = this.syncs.peek()) {
      this.syncs.shift();
      sync.done();
    }
  }
}
