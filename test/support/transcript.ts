/**
 * Plays a transcript against one real replica, server 1 of three, on the simulator's clock, disk and network.
 * The transcript is server 2, which speaks plain ZooKeeper, and one client. Server 3 is down. A line is one of:
 *
 *     peer > proposal 1:1 /a     server 2 sends this packet; 1:1 is the zxid of epoch 1 and counter 1
 *     peer < ack 1:1, ack 1:2    it has been sent exactly these since it last looked, pings aside; or "nothing"
 *     client > create /a         the client sends these, with no wait between them
 *     client < create Ok         it has been sent exactly these since it last looked
 *     disk hangs                 and "disk answers"
 *     elected peer               the election chooses server 2; or "elected server"
 *     server follower /a /b      the replica's mode, and the nodes of its tree
 *     voters 1,2,3 then 1,2      the replica's committed voters, and those of a change that is open
 *
 * In a packet, 1,2,3@1:5 is a membership with these voters, and that zxid as its version.
 */

import { expect } from "vitest";
import { counterOf, epochOf, makeZxid } from "../../src/base/zxid.ts";
import { encodeGreeting, encodeVote, NOBODY, readVote } from "../../src/core/zab/election/vote.ts";
import { Packet, PROTOCOL_VERSION, SNAP_SIGNATURE } from "../../src/core/zab/wire/packets.ts";
import { codeName, Op, opName, Xid } from "../../src/protocol/codes.ts";
import { writeConnectRequest } from "../../src/protocol/handshake.ts";
import { Reader, Writer } from "../../src/protocol/jute.ts";
import { readIdentity, writeAcl } from "../../src/protocol/records.ts";
import { readRequest, writeRequest } from "../../src/protocol/requests.ts";
import { SimClock } from "../sim/clock.ts";
import { SimRandom } from "../sim/random.ts";
import { CLIENT_PORT, ELECTION_PORT, memberLine, PLAIN_SETUP, QUORUM_PORT } from "../sim/setup.ts";
import { World } from "../sim/world.ts";
import { OPEN_ACL } from "./wire.ts";

/** After each line, which is time enough for all that it sets off. */
const SETTLE_MS = 100;

/** Server 2 follows server 1 in epoch 1, or leads it. */
export const FOLLOWING = `
  elected peer
  peer < followerInfo 0:0
  peer > leaderInfo 1:0
  peer < ackEpoch 0:0
  peer > diff 0:0, newLeader 1:0, upToDate
  peer < ack 1:0, ack 1:0`;
export const LEADING = `
  elected server
  peer > followerInfo 0:0
  peer < leaderInfo 1:0
  peer > ackEpoch 0:0
  peer < diff 0:0, newLeader 1:0
  peer > ack 1:0
  peer < upToDate`;

const zxidOf = (text: string) => makeZxid(...(text.split(":").map(Number) as [number, number]));

function withMembership(word: string) {
  const [ids, version] = word.split("@");
  if (!version) return word;
  const lines = ids.split(",").map((id) => memberLine(Number(id), "participant"));
  return [...lines, `version=${zxidOf(version).toString(16)}`].join("\n");
}

export function play(transcript: string, setup = {}) {
  const player = new Player(new World({ ...PLAIN_SETUP, tickMs: 2000, ...setup }, new SimRandom(1)));
  for (const [index, text] of transcript.split("\n").entries()) {
    const line = text.replace(/#.*/, "").trim();
    if (line) player.play(line, `line ${index + 1}: ${line}`);
  }
}

/** One end of a stream, whose input piles up until it is looked at. */
class End {
  isClosed = false;
  private chunks = [];

  constructor(readonly stream) {
    const onClose = () => (this.isClosed = true);
    stream.attach({ onData: (bytes) => this.chunks.push(Buffer.from(bytes)), onDrain() {}, onClose });
  }

  take(readOne: (input: Reader) => string | undefined) {
    const items = [];
    for (const input = new Reader(Buffer.concat(this.chunks.splice(0))); input.remaining > 0; )
      items.push(readOne(input));
    return [...items, this.isClosed && "closed"].filter(Boolean).join(", ") || "nothing";
  }
}

class Player {
  private readonly server;
  private readonly peerHost;
  private readonly clientHost;
  private election: End;
  private peer: End;
  private client: End;
  /** The client's requests by xid, the first being its handshake. */
  private sent: string[] = [];
  private isGreeted = false;
  /** What the replica has forwarded, and the transcript has not yet made txns of. */
  private readonly forwarded = [];

  constructor(private readonly world: World) {
    this.server = world.machines[0];
    this.peerHost = world.machines[1].host;
    this.clientHost = world.network.addHost("client", new SimClock(world.scheduler));
    this.world.network.onConnect = undefined;
    this.peerHost.listen(QUORUM_PORT, (stream) => (this.peer = new End(stream)));
    // A transcript may break the rules that the simulator holds its own peers to.
    this.server.isChecked = false;
    this.server.logged = () => undefined;
    this.server.start();
    this.election = this.dial(this.peerHost, ELECTION_PORT);
    this.election.stream.write(encodeGreeting(2, { host: this.peerHost.name, port: ELECTION_PORT }));
    this.settle();
  }

  play(line: string, label: string) {
    const [, who, way = "", rest] = /^(\w+) (?:([<>]) )?(.*)$/.exec(line);
    const items = rest.split(", ").map((item) => item.split(" ").map(withMembership));
    if (who + way === "peer>") this.peer.stream.write(Buffer.concat(items.map((item) => this.packet(item))));
    else if (who + way === "peer<")
      expect(
        this.peer.take((input) => this.readPacket(input)),
        label,
      ).toBe(rest);
    else if (who + way === "client>") this.request(items);
    else if (who + way === "client<")
      expect(
        this.client.take((input) => this.readReply(input)),
        label,
      ).toBe(rest);
    else if (who === "disk") this.server.disk[{ hangs: "hang", answers: "answer" }[rest]]();
    else if (who === "elected") this.elect(rest === "peer" ? 2 : 1);
    else if (line === "peer closes") this.peer.stream.close();
    else if (who === "voters") expect(this.describeVoters(), label).toBe(rest);
    else expect(this.describeServer(), label).toBe(line);
    this.settle();
  }

  private settle() {
    this.world.scheduler.runFor(SETTLE_MS);
  }

  private describeServer() {
    const { mode, tree } = this.server.replica;
    return ["server", mode, ...[...tree.paths()].filter((path) => !/^\/?$|^\/zookeeper/.test(path)).sort()].join(" ");
  }

  private describeVoters() {
    const { committed, proposed } = this.server.replica.roster;
    return proposed ? `${committed.voters} then ${proposed.voters}` : `${committed.voters}`;
  }

  private dial(host, port: number) {
    let end: End;
    host.dial({ host: this.server.name, port }, SETTLE_MS, (stream) => (end = new End(stream)));
    this.settle();
    return end;
  }

  /** Agrees with the replica's latest vote, or outranks it. */
  private elect(leader: number) {
    let vote: ReturnType<typeof readVote>;
    this.election.take((input) => {
      vote = readVote(new Reader(input.buffer()));
      return undefined;
    });
    if (vote.leader === NOBODY.leader) {
      // A replica that is empty, or has just led, stands only once it hears from a quorum.
      this.election.stream.write(encodeVote({ ...vote, extension: undefined }));
      this.settle();
      return this.elect(leader);
    }
    this.election.stream.write(encodeVote({ ...vote, leader, extension: undefined }));
    if (leader === 1) this.peer = this.dial(this.peerHost, QUORUM_PORT);
  }

  private packet([name, at = "0:0", ...words]: string[]) {
    const zxid = zxidOf(at);
    const data = new Writer();
    if (name === "followerInfo") data.long(2n).int(PROTOCOL_VERSION).long(0n);
    if (name === "leaderInfo") data.int(PROTOCOL_VERSION);
    if (name === "ackEpoch") data.int(epochOf(zxid));
    if (name === "proposal" && words[0] === "reconfig") this.writeReconfig(data, zxid, words[1]);
    else if (name === "proposal") this.writeTxn(data, zxid, words[0]);
    if (name === "request" && words[0] === "sync") data.long(1n).int(1).int(Op.sync).string("/");
    if (name === "request" && words[0] === "createSession") data.long(1n).int(0).int(Op.createSession).int(30_000);
    if (name === "request" && words[0] === "reconfig") data.long(0n).int(0).int(Op.reconfig).string(words[1]);
    if (name === "commitAndActivate") data.long(2n);
    if (name === "newLeader" && words[0]) data.raw(Buffer.from(words[0]));
    const out = new Writer().int(Packet[name]).long(zxid).buffer(data.written()).int(0);
    if (name !== "snap") return out.written();
    out.int(0).int(0);
    const node = (path: string, text = "") => out.string(path).string(text).long(-1n).raw(Buffer.alloc(60));
    node("");
    for (const word of words) {
      if (word.startsWith("/")) node(word);
      else for (const path of ["/zookeeper", "/zookeeper/config"]) node(path, word);
    }
    return out.string("/").string(SNAP_SIGNATURE).written();
  }

  /** With a path it is some other client's create. Without one it is the oldest write that the replica forwarded. */
  private writeTxn(out: Writer, zxid: bigint, othersPath?: string) {
    const others = { session: 1n, cxid: 1, op: Op.create, path: othersPath };
    const { session, cxid, op, path } = othersPath ? others : this.forwarded.shift();
    out.long(session).int(cxid).long(zxid).long(1n).int(op);
    if (op === Op.createSession) out.int(30_000);
    else out.string(path).buffer(null).vector(OPEN_ACL, writeAcl).boolean(false).int(1);
  }

  private writeReconfig(out: Writer, zxid: bigint, membership: string) {
    out.long(1n).int(1).long(zxid).long(1n).int(Op.reconfig).string("/zookeeper/config").string(membership).int(-1);
  }

  private readPacket(input: Reader) {
    const type = input.int();
    const name = Object.keys(Packet).find((key) => Packet[key] === type);
    const [zxid, data] = [input.long(), new Reader(input.buffer() ?? undefined)];
    input.vector(readIdentity);
    if (name === "ping") return undefined;
    if (name === "upToDate" || name === "sync") return name;
    if (name !== "request") return `${name} ${zxid < 0n ? "none" : `${epochOf(zxid)}:${counterOf(zxid)}`}`;
    const [session, cxid, op] = [data.long(), data.int(), data.int()];
    if (op !== Op.sync) this.forwarded.push({ session, cxid, op, path: readRequest(op, data)?.path });
    return `request ${opName(op)}`;
  }

  private request(items: string[][]) {
    const out = new Writer();
    for (const [name, path, watch] of items) {
      const start = out.beginSized();
      if (name === "connect") {
        this.client = this.dial(this.clientHost, CLIENT_PORT);
        const session = { sessionId: 0n, password: Buffer.alloc(16), timeoutMs: 30_000, readOnly: false };
        writeConnectRequest(out, { ...session, lastZxidSeen: 0n });
      } else {
        const request = { op: Op[name], path, watch: watch === "watch", data: null, acl: OPEN_ACL, flags: 0 };
        writeRequest(out.int(this.sent.length).int(request.op), request);
      }
      this.sent.push(name);
      out.endSized(start);
    }
    this.client.stream.write(out.written());
  }

  private readReply(input: Reader) {
    const frame = new Reader(input.buffer());
    if (!this.isGreeted) {
      this.isGreeted = true;
      return "connected";
    }
    const [xid, , code] = [frame.int(), frame.long(), frame.int()];
    if (xid !== Xid.notification) return `${this.sent[xid]} ${codeName(code)}`;
    frame.skip(8);
    return `event ${frame.string()}`;
  }
}
