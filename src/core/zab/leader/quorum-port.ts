import type { Stream } from "../../../base/ports.ts";
import { PeerRefusals } from "../../auth/peer-refusals.ts";
import { CHANGED_HANDSHAKE, Channel, maxPeerPacketBytes, Packet, PROTOCOL_VERSION } from "../channel.ts";
import type { Context } from "../context.ts";
import { type LearnerExtension, readExtension } from "../extension.ts";
import { agreeFeatures, type Features, ownFeatures } from "../features.ts";
import { PendingHandshakes } from "../pending-handshakes.ts";

const MAX_FIRST_PACKET_BYTES = 4096;

/** A learner that has said who it is. */
export interface Applicant {
  readonly channel: Channel;
  readonly id: number;
  readonly isObserver: boolean;
  readonly acceptedEpoch: number;
  readonly configVersion: bigint;
  readonly extension: LearnerExtension | undefined;
  readonly features: Features;
}

/**
 * Takes learners' connections in any role. A learner often ends its election a moment before its leader does, so
 * while this server is looking they wait here, where ZooKeeper would refuse them and cost them a second.
 */
export class QuorumPort {
  private readonly handshakes: PendingHandshakes;
  private readonly refusals: PeerRefusals;
  private readonly held = new Map<number, Applicant>();
  private admit: ((applicant: Applicant) => void) | "hold" | "refuse" = "hold";

  constructor(private readonly context: Context) {
    const { config, ports } = context;
    this.handshakes = new PendingHandshakes(ports.clock, config.tickMs * config.syncLimit);
    this.refusals = new PeerRefusals(ports.log);
  }

  accept(stream: Stream): void {
    this.handshakes.enter(stream);
    this.context.auth.asListener(stream, Buffer.alloc(0), (rest) => {
      if (rest instanceof Error) return this.handshakes.leave(stream);
      let applicant: Applicant | undefined;
      const channel: Channel = new Channel(stream, MAX_FIRST_PACKET_BYTES, {
        readable: () => {
          if (!channel.next()) return;
          if (applicant) channel.unexpected("before the leader's answer");
          applicant = readApplicant(channel, this.context.tuning.featuresVersion);
          channel.limitBytes = maxPeerPacketBytes(this.context.config.maxPacketBytes);
          this.present(applicant);
        },
        drained: () => undefined,
        closed: (cause) => {
          // Any other bad first packet is most likely a port scan.
          if (cause.endsWith(CHANGED_HANDSHAKE)) {
            this.refusals.report(
              "Refused a learner",
              stream.remote.host,
              cause,
              this.context.ports.clock.monotonicMs(),
            );
          }
          this.handshakes.leave(stream);
          if (applicant && this.held.get(applicant.id) === applicant) this.held.delete(applicant.id);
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
    for (const applicant of held) if (this.handshakes.holds(applicant.channel.stream)) this.present(applicant);
  }

  close(): void {
    this.setPolicy("refuse");
    this.handshakes.clear();
  }

  private present(applicant: Applicant): void {
    const { stream } = applicant.channel;
    if (typeof this.admit === "function") {
      this.handshakes.leave(stream);
      this.admit(applicant);
    } else if (this.admit === "hold" && this.context.roster.member(applicant.id)) {
      const earlier = this.held.get(applicant.id);
      if (earlier) this.handshakes.expel(earlier.channel.stream);
      this.held.set(applicant.id, applicant);
    } else {
      this.handshakes.leave(stream);
      applicant.channel.destroy();
    }
  }
}

function readApplicant(channel: Channel, featuresVersion: number): Applicant {
  const { type, data } = channel;
  const isObserver = type === Packet.observerInfo;
  if (type !== Packet.followerInfo && !isObserver) channel.unexpected("first");
  const id = Number(data.long());
  if (data.int() < PROTOCOL_VERSION) channel.unexpected("from a ZooKeeper older than 3.4");
  // ZooKeeper 3.4 ends here, and waits. If more follows, this is a longer packet whose length changed on its way.
  if (data.remaining < 8 && channel.raw.remaining > 0) channel.unexpected("with a length that is too short");
  const configVersion = data.remaining >= 8 ? data.long() : 0n;
  const extension = featuresVersion > 0 ? readExtension<LearnerExtension>(data) : undefined;
  const features = agreeFeatures(featuresVersion, extension);
  channel.expectChecksums(features);
  return { channel, extension, features, id, isObserver, acceptedEpoch: channel.epoch, configVersion };
}
