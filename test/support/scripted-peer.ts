/** A test plays server 1 of three, packet by packet, against a real server 2. Server 3 is down. */

import { once } from "node:events";
import { connect, createServer, type Socket } from "node:net";
import { expect, onTestFinished } from "vitest";
import { epochOf, makeZxid } from "../../src/base/zxid.ts";
import { encodeVote, readGreeting, readVote, type Vote } from "../../src/core/zab/election/vote.ts";
import { Packet, PROTOCOL_VERSION, SNAP_SIGNATURE } from "../../src/core/zab/wire/packets.ts";
import { Op } from "../../src/protocol/codes.ts";
import { Reader, TruncatedError, Writer } from "../../src/protocol/jute.ts";
import { readIdentity, writeAcl } from "../../src/protocol/records.ts";
import { type Request, writeRequest } from "../../src/protocol/requests.ts";
import { decodeTxn } from "../../src/protocol/txns.ts";
import { prepareEnsemble } from "./ensembles.ts";
import type { Kind, ServersOptions } from "./servers.ts";
import { waitFor } from "./wait.ts";
import { OPEN_ACL } from "./wire.ts";

/** Follows the known fields of every vote, FOLLOWERINFO and LEADERINFO that the script sends. */
const EXTENSION = Buffer.from("a later release's fields");

type PacketName = keyof typeof Packet;

export class PeerSocket {
  isClosed = false;
  /** Whether `next` answers pings and passes over them, as a learner does. */
  answersPings = false;
  private unread = Buffer.alloc(0);

  constructor(readonly socket: Socket) {
    socket.setNoDelay(true);
    socket.on("data", (chunk) => (this.unread = Buffer.concat([this.unread, chunk])));
    socket.on("error", () => socket.destroy());
    socket.on("close", () => (this.isClosed = true));
  }

  /** Tries until the port is open. */
  static async dial(port: number) {
    const peer = await waitFor(async () => {
      const socket = connect(port, "127.0.0.1");
      await once(socket, "connect");
      return new PeerSocket(socket);
    });
    onTestFinished(() => void peer.socket.destroy());
    return peer;
  }

  /** Undefined if the connection closes first. */
  async read<T>(decode: (reader: Reader) => T): Promise<T | undefined> {
    for (;;) {
      const reader = new Reader(this.unread);
      try {
        const value = decode(reader);
        this.unread = this.unread.subarray(reader.offset);
        return value;
      } catch (error) {
        if (!(error instanceof TruncatedError)) throw error;
      }
      if (this.isClosed) return undefined;
      await new Promise<void>((resolve) => {
        const wake = () => {
          this.socket.off("data", wake).off("close", wake);
          resolve();
        };
        this.socket.on("data", wake).on("close", wake);
      });
    }
  }

  async next() {
    for (;;) {
      const packet = await this.read(readPacket);
      if (packet?.name !== "ping" || !this.answersPings) return packet;
      this.send("ping", packet.zxid, Buffer.alloc(0));
    }
  }

  /** What has arrived so far must be pings. */
  async answerWaitingPings() {
    while (this.unread.length > 0) this.send("ping", (await this.expect("ping")).zxid, Buffer.alloc(0));
  }

  async expect(name: PacketName, zxid?: bigint) {
    const packet = await this.next();
    expect(packet).toMatchObject(zxid === undefined ? { name } : { name, zxid });
    return packet;
  }

  /** The txn of the next packet, which must be a proposal. */
  async proposal() {
    return decodeTxn(new Reader((await this.expect("proposal")).data));
  }

  /** The names of all packets until the other side closes. */
  async rest() {
    const names: PacketName[] = [];
    for (let packet = await this.next(); packet; packet = await this.next()) names.push(packet.name);
    return names;
  }

  send(name: PacketName, zxid: bigint, data: Uint8Array | null = null) {
    this.socket.write(new Writer().int(Packet[name]).long(zxid).buffer(data).int(-1).written());
  }

  /** Forwards a client's request, as a learner does. */
  forward(sessionId: bigint, cxid: number, request: Request | { op: number; raw: Buffer }) {
    const out = new Writer().long(sessionId).int(cxid).int(request.op);
    const data = ("raw" in request ? out.raw(request.raw) : writeRequest(out, request)).written();
    this.socket.write(new Writer().int(Packet.request).long(-1n).buffer(data).int(0).written());
  }

  /** Proposes a node named after the zxid's counter. */
  propose(zxid: bigint, digest?: bigint) {
    const txn = new Writer().long(1n).int(1).long(zxid).long(1n).int(Op.create);
    const counter = Number(zxid & 0xffff_ffffn);
    txn.string(`/n${counter}`).buffer(null).vector(OPEN_ACL, writeAcl).boolean(false).int(counter);
    if (digest !== undefined) txn.int(2).long(digest);
    this.send("proposal", zxid, txn.written());
    return txn.written();
  }

  sendSnapshot(zxid: bigint, paths: string[]) {
    const out = new Writer().int(0).int(0);
    for (const path of ["", "/zookeeper", "/zookeeper/quota", "/zookeeper/config", ...paths]) {
      out.string(path).buffer(null).long(-1n).raw(Buffer.alloc(60));
    }
    this.send("snap", zxid);
    this.socket.write(out.string("/").string(SNAP_SIGNATURE).written());
  }
}

function readPacket(reader: Reader) {
  const type = reader.int();
  const name = Object.keys(Packet).find((key) => Packet[key] === type) as PacketName;
  const packet = { name, zxid: reader.long(), data: reader.buffer() };
  for (let count = reader.int(); count > 0; count--) readIdentity(reader);
  return packet;
}

async function listen(port: number, accept: (peer: PeerSocket) => unknown) {
  const sockets: Socket[] = [];
  const server = createServer((socket) => {
    sockets.push(socket);
    accept(new PeerSocket(socket));
  });
  onTestFinished(() => {
    server.close();
    for (const socket of sockets) socket.destroy();
  });
  await once(server.listen(port, "127.0.0.1"), "listening");
}

/** Starts server 2, and answers its votes so that `leader` wins. */
async function elect(kind: Kind, leader: 1 | 2, options: ServersOptions) {
  const ensemble = await prepareEnsemble({ servers: [kind, kind, kind], ...options });
  const [scripted, server] = ensemble.members;
  const votes: Vote[] = [];
  const electionLinks: PeerSocket[] = [];
  const learners: PeerSocket[] = [];
  await listen(scripted.ports.quorum, (peer) => learners.push(peer));
  await listen(scripted.ports.election, async (link) => {
    electionLinks.push(link);
    await link.read(readGreeting);
    const nextVote = () => link.read((reader) => readVote(new Reader(reader.buffer())));
    for (let vote = await nextVote(); vote; vote = await nextVote()) {
      votes.push(vote);
      if (vote.state !== "looking") continue;
      // An empty member votes for no ensemble's history, but it does for a standalone server's.
      const history = vote.epoch > 0 ? { epoch: 99 } : { epoch: 0, zxid: 1n };
      const answer = encodeVote(leader === 2 ? vote : { ...vote, leader, ...history }).subarray(4);
      link.socket.write(new Writer().buffer(Buffer.concat([answer, EXTENSION])).written());
    }
  });
  await server.start();
  return { ensemble, server, votes, electionLinks, learners };
}

/** The script is the leader of epoch 1. It has had ACKEPOCH, and the first packet of the sync is its to send. */
export async function scriptLeader(kind: Kind, options: ServersOptions = {}) {
  const scene = await elect(kind, 1, options);
  const accept = async (epoch = 1) => {
    const link = await waitFor(() => scene.learners.shift(), "the server to dial its leader");
    await link.expect("followerInfo");
    link.send("leaderInfo", makeZxid(epoch, 0), new Writer().int(PROTOCOL_VERSION).raw(EXTENSION).written());
    return { link, lastZxid: (await link.expect("ackEpoch")).zxid };
  };
  return { ...scene, accept, link: (await accept()).link };
}

/** From NEWLEADER to the follower's second ack. */
export async function finishSync(link: PeerSocket) {
  const epochStart = makeZxid(1, 0);
  link.send("newLeader", epochStart);
  await link.expect("ack", epochStart);
  link.send("upToDate", -1n);
  await link.expect("ack", epochStart);
}

/** The script is a follower with no data, which has sent ACKEPOCH. */
export async function scriptFollower(kind: Kind, options: ServersOptions = {}) {
  const scene = await elect(kind, 2, options);
  const join = async (id: number, lastZxid = 0n) => {
    const link = await PeerSocket.dial(scene.server.ports.quorum);
    const info = new Writer().longNumber(id).int(PROTOCOL_VERSION).long(0n).raw(EXTENSION);
    link.send("followerInfo", 0n, info.written());
    expect(epochOf((await link.expect("leaderInfo")).zxid)).toBe(1);
    link.send("ackEpoch", lastZxid, new Writer().int(0).written());
    link.answersPings = true;
    return link;
  };
  return { ...scene, join, link: await join(1) };
}

export const SCRIPTED_SESSION = 0x0100_0000_0000_0001n;

/** The script is an up-to-date follower, whose session was opened by the txn (1,1). */
export async function scriptServingFollower(kind: Kind, options: ServersOptions = {}) {
  const scene = await scriptFollower(kind, options);
  const { link } = scene;
  await link.expect("diff");
  const newLeader = await link.expect("newLeader", makeZxid(1, 0));
  link.send("ack", newLeader.zxid);
  await link.expect("upToDate");
  link.send("ack", newLeader.zxid);
  link.forward(SCRIPTED_SESSION, 0, { op: Op.createSession, raw: new Writer().int(60_000).written() });
  await acknowledgeNext(link);
  return { ...scene, newLeader };
}

/** Takes one proposal through to its commit. */
export async function acknowledgeNext(link: PeerSocket) {
  const txn = await link.proposal();
  link.send("ack", txn.zxid);
  await link.expect("commit", txn.zxid);
  return txn;
}
