import { counterOf, hex, type Zxid } from "../../../src/base/zxid.ts";
import type { Features } from "../../../src/core/zab/wire/features.ts";
import { FRAME_HEADER_BYTES } from "../../../src/core/zab/wire/frames.ts";
import { Packet, SNAP_SIGNATURE } from "../../../src/core/zab/wire/packets.ts";
import { Reader } from "../../../src/protocol/jute.ts";
import { readIdentity } from "../../../src/protocol/records.ts";
import { txnZxid } from "../../../src/protocol/txn-header.ts";
import { check } from "../timeline.ts";

export type PacketName = keyof typeof Packet;

const NAMES = new Map(Object.entries(Packet).map(([name, type]) => [type as number, name as PacketName]));
const RULE = "packet order";
const PACKET_HEADER_BYTES = 16;

type Found = (part: "snapshot" | "txn", start: number, end: number) => void;

/** Reads one link between a leader and a learner, and holds both to the order that a Java peer insists on, or Zabra. */
export class PeerLinkChecks {
  private readonly uncommitted: Zxid[] = [];
  private lastAcked = 0n;
  private isInSnapshot = false;
  private readonly isPastHandshake = { leader: false, learner: false };
  private awaitsNewLeaderAck = false;

  constructor(
    private readonly name: string,
    private readonly features: Features,
    private readonly saw: (packet: PacketName, isFromLeader: boolean) => void,
  ) {}

  /** On a link without frames, `onFound` hears where each txn and each piece of a snapshot lies. */
  fromLeader(bytes: Buffer, onFound: Found): void {
    const reader = this.packetsIn(bytes, "leader");
    const found = this.features.frames ? () => undefined : onFound;
    while (this.skipSnapshot(reader, found) && reader.remaining > 0) {
      const start = reader.offset + PACKET_HEADER_BYTES;
      const [packet, zxid] = readPacket(reader);
      if (packet === "proposal" || packet === "inform") found("txn", start, reader.offset - 4);
      if (packet === "proposal") {
        this.uncommitted.push(zxid);
      } else if (packet === "proposals") {
        check(this.features.batches, RULE, () => `${this.name}: an older learner is sent ${packet}`);
        for (const batch = new Reader().point(reader, start, reader.offset - 4); batch.remaining > 0; )
          this.uncommitted.push(txnZxid(new Reader(batch.buffer() ?? undefined)));
      } else if (packet === "commit" || packet === "commitAndActivate") {
        const count = this.features.batches ? this.uncommitted.indexOf(zxid) + 1 : 1;
        const isInTurn = this.uncommitted.splice(0, count).at(-1) === zxid;
        check(isInTurn, RULE, () => `${this.name}: COMMIT ${hex(zxid)} is out of turn`);
      } else if (packet === "durable") {
        check(this.features.followerCommits, RULE, () => `${this.name}: an older learner is sent ${packet}`);
      } else if (packet === "newLeader" || packet === "upToDate") {
        check(this.uncommitted.length === 0, RULE, () => `${this.name}: an open proposal comes before ${packet}`);
      }
      this.isInSnapshot = packet === "snap";
      this.saw(packet === "proposals" ? "proposal" : packet, true);
    }
  }

  fromLearner(bytes: Buffer): void {
    for (const reader = this.packetsIn(bytes, "learner"); reader.remaining > 0; ) {
      const [packet, zxid] = readPacket(reader);
      // Only a Zabra leader is sent these.
      if (packet === "heartbeat") continue;
      const isTxnAck = packet === "ack" && counterOf(zxid) > 0;
      const isInTurn = !this.awaitsNewLeaderAck || (packet === "ack" && !isTxnAck);
      check(isInTurn, RULE, () => `${this.name}: ${packet} ${hex(zxid)} overtakes the ack of NEWLEADER`);
      this.awaitsNewLeaderAck = packet === "ackEpoch";
      if (isTxnAck) {
        const isNext =
          this.lastAcked === 0n || this.features.batches ? zxid > this.lastAcked : zxid === this.lastAcked + 1n;
        check(isNext, RULE, () => `${this.name}: ACK ${hex(zxid)} follows ACK ${hex(this.lastAcked)}`);
        this.lastAcked = zxid;
      }
      this.saw(packet, false);
    }
  }

  /** After the handshake, each write is of whole frames. */
  private packetsIn(bytes: Buffer, sender: "leader" | "learner"): Reader {
    const isFramed = this.features.frames && this.isPastHandshake[sender];
    this.isPastHandshake[sender] ||= endsHandshake(bytes);
    const input = new Reader(bytes);
    if (!isFramed) return input;
    const bodies: Buffer[] = [];
    while (input.remaining > 0) {
      const length = bytes.readInt32BE(input.skip(FRAME_HEADER_BYTES));
      bodies.push(bytes.subarray(input.skip(length), input.offset));
    }
    return new Reader(Buffer.concat(bodies));
  }

  /** False if the snapshot goes on past these bytes. */
  private skipSnapshot(reader: Reader, found: Found): boolean {
    if (!this.isInSnapshot) return true;
    const at = reader.bytes.indexOf(SNAP_SIGNATURE, reader.offset);
    const end = at < 0 ? reader.end : at;
    if (end > reader.offset) found("snapshot", reader.offset, end);
    if (at >= 0) reader.offset = at + SNAP_SIGNATURE.length;
    this.isInSnapshot = at < 0;
    return at >= 0;
  }
}

/** Each packet of the handshake is a write of its own. */
export function endsHandshake(write: Buffer): boolean {
  return write.readInt32BE(0) === Packet.leaderInfo || write.readInt32BE(0) === Packet.ackEpoch;
}

function readPacket(reader: Reader): [PacketName, Zxid] {
  const type = reader.int();
  const packet = NAMES.get(type);
  check(packet, RULE, () => `a packet has the unknown type ${type}`);
  const zxid = reader.long();
  reader.skip(Math.max(0, reader.length()));
  reader.vector(readIdentity);
  return [packet, zxid];
}
