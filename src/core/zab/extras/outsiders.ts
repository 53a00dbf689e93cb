import { makeZxid } from "../../../base/zxid.ts";
import { MAX_SERVERS } from "../../config/membership.ts";
import type { Context } from "../context.ts";
import type { LearnerInfo } from "../leader/learner-handler.ts";
import { Silence, tickLimit } from "../time-limits.ts";
import type { Channel } from "../wire/channel.ts";
import { NO_ZXID, Packet } from "../wire/packets.ts";
import type { ReadBarriers } from "./read-barriers.ts";

interface Outsider {
  readonly info: LearnerInfo;
  readonly silence: Silence;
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
    private readonly barriers: ReadBarriers,
  ) {}

  get readyIds(): number[] {
    const ready = [...this.waiting.values()].filter(({ isReady, info }) => isReady && !info.isObserver);
    return ready.map(({ info }) => info.id);
  }

  add(info: LearnerInfo): void {
    const { id, channel, features } = info;
    const [oldest] = this.waiting.keys();
    this.dismiss(this.waiting.size >= MAX_SERVERS && !this.waiting.has(id) ? (oldest ?? id) : id);
    // ZooKeeper votes also when it is empty.
    const outsider = {
      info,
      silence: new Silence(this.context.config),
      isConfirmed: false,
      isReady: features.version === 0,
    };
    this.waiting.set(id, outsider);
    channel.listener = {
      readable: () => {
        while (channel.next()) {
          if (channel.type !== Packet.heartbeat) channel.unexpected("from a server that is no member");
          outsider.silence.reset();
          outsider.isReady = true;
        }
      },
      drained: () => undefined,
      closed: () => this.waiting.get(id) === outsider && this.waiting.delete(id),
    };
    this.context.identity.report(id, "A server waits to be added", "no member's list and no reconfig names it");
    this.barriers.confirm(() => {
      outsider.isConfirmed = true;
      if (this.waiting.get(id) === outsider) this.tell(outsider);
    });
  }

  takeNamed(isNamed: (id: number) => boolean): LearnerInfo[] {
    const named = [...this.waiting.values()].map(({ info }) => info).filter(({ id }) => isNamed(id));
    for (const { id } of named) this.waiting.delete(id);
    return named;
  }

  beat(): void {
    const { config } = this.context;
    for (const [id, outsider] of this.waiting) {
      outsider.silence.beat();
      if (outsider.silence.exceeds(tickLimit(config, "initLimit"))) this.dismiss(id);
      else this.tell(outsider);
    }
  }

  close(): void {
    for (const id of this.waiting.keys()) this.dismiss(id);
  }

  private tell({ info: { channel, features }, isConfirmed }: Outsider): void {
    if (!features.listEdits || !isConfirmed) return;
    channel.send(Packet.outsider, makeZxid(this.context.history.currentEpoch, 0));
    channel.flush();
  }

  private dismiss(id: number): void {
    this.waiting.get(id)?.info.channel.destroy();
    this.waiting.delete(id);
  }
}

/** The outsider's end. Its answer tells the leader that it is alive, and no longer under repair. */
export function receiveOutsider({ history, roster }: Context, channel: Channel): void {
  if (!roster.isVoter(roster.selfId) && (history.repairing || history.isEmpty)) {
    roster.saveWithEpoch(channel.epoch);
    history.saveAcceptedEpoch(Math.max(channel.epoch, history.acceptedEpoch));
    history.finishRepair();
  }
  channel.send(Packet.heartbeat, NO_ZXID);
  channel.flush();
}
