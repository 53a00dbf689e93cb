import type { Stream } from "../../../base/ports.ts";
import { RareWarnings } from "../../../base/rare-warnings.ts";
import type { Context } from "../context.ts";
import { CHANGED_HANDSHAKE, Channel, maxPeerPacketBytes } from "../wire/channel.ts";
import { ownFeatures } from "../wire/features.ts";
import { PendingHandshakes } from "../wire/pending-handshakes.ts";
import { receiveLearnerInfo } from "./discovery.ts";
import type { LearnerInfo } from "./learner-handler.ts";

const MAX_FIRST_PACKET_BYTES = 4096;

/**
 * Takes learners' connections in any role. A learner often ends its election a moment before its leader does, so
 * while this server is looking they wait here, where ZooKeeper would refuse them and cost them a second.
 */
export class QuorumPort {
  private readonly handshakes: PendingHandshakes;
  private readonly refusals: RareWarnings;
  private readonly held = new Map<number, LearnerInfo>();
  private admit: ((info: LearnerInfo) => void) | "hold" | "refuse" = "hold";

  constructor(private readonly context: Context) {
    const { config, ports } = context;
    this.handshakes = new PendingHandshakes(ports.clock, config.tickMs * config.syncLimit);
    this.refusals = new RareWarnings(ports.log, () => ports.clock.monotonicMs());
  }

  accept(stream: Stream): void {
    this.handshakes.enter(stream);
    this.context.auth.asListener(stream, Buffer.alloc(0), (rest) => {
      if (rest instanceof Error) return this.handshakes.leave(stream);
      let info: LearnerInfo | undefined;
      const channel: Channel = new Channel(stream, MAX_FIRST_PACKET_BYTES, {
        readable: () => {
          if (!channel.next()) return;
          if (info) channel.unexpected("before the leader's answer");
          info = receiveLearnerInfo(this.context, channel);
          channel.limitBytes = maxPeerPacketBytes(this.context.config.maxPacketBytes);
          this.present(info);
        },
        drained: () => undefined,
        closed: (cause) => {
          // Any other bad first packet is most likely a port scan.
          if (cause.endsWith(CHANGED_HANDSHAKE))
            this.refusals.warn("Refused a learner", { peer: stream.remote.host, cause });
          this.handshakes.leave(stream);
          if (info && this.held.get(info.id) === info) this.held.delete(info.id);
        },
      });
      if (ownFeatures(this.context.tuning.featuresVersion).frames) channel.offerChecksums();
      channel.start(rest);
    });
  }

  setPolicy(admit: QuorumPort["admit"]): void {
    this.admit = admit;
    const held = [...this.held.values()];
    this.held.clear();
    for (const info of held) if (this.handshakes.holds(info.channel.stream)) this.present(info);
  }

  close(): void {
    this.setPolicy("refuse");
    this.handshakes.clear();
  }

  private present(info: LearnerInfo): void {
    const { stream } = info.channel;
    if (typeof this.admit === "function") {
      this.handshakes.leave(stream);
      this.admit(info);
    } else if (this.admit === "hold" && this.context.roster.member(info.id)) {
      const earlier = this.held.get(info.id);
      if (earlier) this.handshakes.expel(earlier.channel.stream);
      this.held.set(info.id, info);
    } else {
      this.handshakes.leave(stream);
      info.channel.destroy();
    }
  }
}
