/** A byte that changes between two members, as when a router's memory fails and TCP's checksum misses it. */

import { agreeFeatures, type Features } from "../../src/core/zab/wire/features.ts";
import { endsHandshake } from "./checks/peer-link.ts";
import type { Machine } from "./machine.ts";
import type { SimRandom } from "./random.ts";
import { ELECTION_PORT, QUORUM_PORT } from "./setup.ts";
import type { SimStream } from "./stream.ts";
import { check } from "./timeline.ts";
import type { World } from "./world.ts";

/** Where a txn's type begins. */
const TXN_OP = 28;
/** Where the length of a packet's data begins. */
const PACKET_LENGTH = 12;

/**
 * Any byte of a frame, a handshake or an election link may change. A link without frames protects less, and no member could notice
 * more than this on it: a txn that cannot be decoded and, if neither end is ZooKeeper, a snapshot that has changed.
 */
const PARTS = ["frame", "handshake", "greeting", "vote", "snapshot", "txn's type"] as const;
export type Part = (typeof PARTS)[number];

export function featuresBetween(one: Machine, other: Machine): Features {
  return agreeFeatures(one.featuresVersion, { version: other.featuresVersion });
}

export function linkFaults({ byteChanges }: World): Record<string, (target: Machine) => boolean> {
  return Object.fromEntries(
    PARTS.map((part) => [`changed byte in a ${part}`, (target: Machine) => byteChanges.arm(part, target)]),
  );
}

/** Changes the bytes, and sees to it that their reader gives up the link. */
export class ByteChanges {
  private readonly armed = new Set<string>();
  /** The readers' ends. */
  private readonly changed = new Set<SimStream>();
  private readonly random: SimRandom;

  constructor(private readonly world: World) {
    this.random = world.random.fork();
  }

  /** A byte will change in the next such part that the target is sent. */
  arm(part: Part, target: Machine): true {
    this.armed.add(`${part} ${target.name}`);
    return true;
  }

  disarm(): void {
    this.armed.clear();
  }

  /** A server may complain of a bad packet only as it gives up a link on which a byte did change. */
  explainsBadPacket({ host }: Machine): boolean {
    return [...this.changed].some((end) => end.host === host && end.closedAtMs === this.world.scheduler.nowMs);
  }

  /** For a link without frames. Call it while the write that holds the part is made. */
  sending(part: "snapshot" | "txn", writer: SimStream, from: Machine, to: Machine, start: number, end: number): void {
    if (part === "txn") this.change("txn's type", writer, to, () => start + TXN_OP);
    else if (Math.min(from.featuresVersion, to.featuresVersion) > 0) {
      writer.hasChangedSnapshot ||= this.change(part, writer, to, () => this.random.between(start, end - 1));
    }
  }

  /** For one direction of a link with frames or sealed votes. It adds to the hooks that the two ends have. */
  watch(writer: SimStream, from: Machine, to: Machine): void {
    const reader = writer.peer;
    const isQuorumLink = [writer, reader].some(({ local }) => local.port === QUORUM_PORT);
    const laterPart = isQuorumLink ? "frame" : "vote";
    let nextPart: Part = isQuorumLink ? "handshake" : reader.local.port === ELECTION_PORT ? "greeting" : "vote";
    const [{ onWrite }, { onRead }] = [writer, reader];
    let [writtenBytes, readBytes, dueAtByte] = [0, 0, Number.POSITIVE_INFINITY];
    writer.onWrite = (bytes) => {
      onWrite?.(bytes);
      const part = nextPart;
      if (part !== "handshake" || endsHandshake(bytes)) nextPart = laterPart;
      writtenBytes += bytes.length;
      // After a changed length the reader waits for more bytes, and has not looked at those that change later.
      const isFirst = !this.changed.has(reader);
      if (!this.change(part, writer, to, () => this.pickPlace(bytes.length))) return;
      if (isFirst && showsAtOnce(part, bytes, writer.change?.at ?? 0)) dueAtByte = writtenBytes;
    };
    reader.onRead = (bytes) => {
      onRead?.(bytes);
      readBytes += bytes.length;
      if (readBytes < dueAtByte || !to.replica) return;
      const isRefused = reader.closedAtMs !== undefined;
      check(isRefused, "changed bytes are refused", () => `${to.name} takes a changed byte from ${from.name}`);
      this.world.timeline.count("paths", "changed byte refused");
    };
  }

  /** Headers and trailers are short, and have the most ways to go wrong. */
  private pickPlace(length: number): number {
    const { random } = this;
    const near = random.between(0, Math.min(length, 24) - 1);
    return random.pick([near, length - 1 - near, random.between(0, length - 1)]);
  }

  private change(part: Part, writer: SimStream, to: Machine, pickPlace: () => number): boolean {
    if (this.armed.size === 0 || writer.change || !this.armed.delete(`${part} ${to.name}`)) return false;
    writer.change = { at: pickPlace(), mask: part === "txn's type" ? 0x10 : this.random.between(1, 255) };
    this.world.timeline.note("fault", `byte ${writer.change.at} changes in a ${part} for ${to.name}`);
    this.changed.add(writer.peer);
    return true;
  }
}

/**
 * What ZooKeeper must be able to read has lengths with no check of their own, and a greeting with no room for a seal. A
 * reader of those may have to wait for more bytes, or for its time limit. The other checkers see that no harm comes of it.
 */
function showsAtOnce(part: Part, bytes: Buffer, at: number): boolean {
  if (part === "greeting" || part === "vote") return part === "vote" && at >= 4;
  return part === "frame" || at < PACKET_LENGTH || (at >= PACKET_LENGTH + 4 && at < bytes.length - 4);
}
