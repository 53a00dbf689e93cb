import { makeZxid } from "../../../base/zxid.ts";
import { MAX_SERVERS } from "../../config/membership.ts";
import { Packet } from "../channel.ts";
import type { Context } from "../context.ts";
import type { Applicant } from "../leader/quorum-port.ts";
import { beatMs, tickLimit } from "../time-limits.ts";

interface Outsider {
  readonly applicant: Applicant;
  silentMs: number;
  /** A quorum has confirmed the leader since it came, so it truly is no member. */
  isConfirmed: boolean;
  /** It will vote if a change of members needs it. */
  isReady: boolean;
}

/**
 * The servers that have come to a leader and that no list names. They get no data, and wait here until one does.
 *
 * An empty server does not vote, in case it is a member that has lost what it acknowledged. One that is told by a
 * confirmed leader that it is no member owes nothing. It may vote from then on, so a reconfig may count on it.
 */
export class Outsiders {
  private readonly waiting = new Map<number, Outsider>();

  constructor(
    private readonly context: Context,
    private readonly confirm: (done: () => void) => void,
  ) {}

  get readyIds(): number[] {
    const ready = [...this.waiting.values()].filter(({ isReady, applicant }) => isReady && !applicant.isObserver);
    return ready.map(({ applicant }) => applicant.id);
  }

  add(applicant: Applicant): void {
    const { id, channel, extension } = applicant;
    const [oldest] = this.waiting.keys();
    this.dismiss(this.waiting.size >= MAX_SERVERS && !this.waiting.has(id) ? (oldest ?? id) : id);
    // ZooKeeper votes also when it is empty.
    const outsider = { applicant, silentMs: 0, isConfirmed: false, isReady: extension === undefined };
    this.waiting.set(id, outsider);
    channel.listener = {
      readable: () => {
        while (channel.next()) {
          if (channel.type !== Packet.heartbeat) channel.unexpected("from a server that is no member");
          outsider.silentMs = 0;
          outsider.isReady = true;
        }
      },
      drained: () => undefined,
      closed: () => this.waiting.get(id) === outsider && this.waiting.delete(id),
    };
    this.context.lineage.report(id, "A server waits to be added", "no member's list and no reconfig names it");
    this.confirm(() => {
      outsider.isConfirmed = true;
      if (this.waiting.get(id) === outsider) this.tell(outsider);
    });
  }

  takeNamed(isNamed: (id: number) => boolean): Applicant[] {
    const named = [...this.waiting.values()].map(({ applicant }) => applicant).filter(({ id }) => isNamed(id));
    for (const { id } of named) this.waiting.delete(id);
    return named;
  }

  beat(): void {
    const { config } = this.context;
    for (const [id, outsider] of this.waiting) {
      outsider.silentMs += beatMs(config);
      if (outsider.silentMs > tickLimit(config, "initLimit").ms) this.dismiss(id);
      else this.tell(outsider);
    }
  }

  close(): void {
    for (const id of this.waiting.keys()) this.dismiss(id);
  }

  private tell({ applicant: { channel, features }, isConfirmed }: Outsider): void {
    if (!features.listEdits || !isConfirmed) return;
    channel.send(Packet.outsider, makeZxid(this.context.history.currentEpoch, 0));
    channel.flush();
  }

  private dismiss(id: number): void {
    this.waiting.get(id)?.applicant.channel.destroy();
    this.waiting.delete(id);
  }
}
