/** Records all that simulated servers receive, and plays such a record to one server alone. */

import type { PeerNetwork, Stream, StreamHandler } from "../../src/base/ports.ts";
import { NO_CREDENTIALS } from "../../src/core/auth/credentials.ts";
import { loadConfig } from "../../src/core/config/load.ts";
import { Replica } from "../../src/core/server/replica.ts";
import { FEATURES_VERSION } from "../../src/core/zab/wire/features.ts";
import { Op } from "../../src/protocol/codes.ts";
import { writeConnectRequest } from "../../src/protocol/handshake.ts";
import { Writer } from "../../src/protocol/jute.ts";
import { type Request, writeRequest } from "../../src/protocol/requests.ts";
import { OPEN_ACL, SUPER_USER } from "../sim/checks/access.ts";
import { Scheduler, SimClock } from "../sim/clock.ts";
import { SimDisk } from "../sim/disk.ts";
import { SimNetwork } from "../sim/network.ts";
import { SimRandom } from "../sim/random.ts";
import {
  CLIENT_PORT,
  ELECTION_PORT,
  firstMemberLines,
  memberLine,
  PLAIN_SETUP,
  QUORUM_PORT,
  zooCfg,
} from "../sim/setup.ts";
import { RandomRequests } from "../support/random-requests.ts";
import type { Input } from "./mutate.ts";

export const STANDALONE = 0;
const PORTS = [CLIENT_PORT, QUORUM_PORT, ELECTION_PORT];
const SILENT = { debug() {}, info() {}, warn() {}, error() {} };
const NO_NETWORK: PeerNetwork = { dial: () => ({ cancel() {} }), probe: () => ({ cancel() {} }) };

/** A record begins with its link, its envelope, and the tenths of a millisecond since the last, in two bytes. */
const RECORD_HEADER_BYTES = 4;
/** Each stands before a body of this length. They are made anew, so that a changed body still fits. */
const ENVELOPES = [
  (length: number) => new Writer().int(length).int(~length).int(0).written(),
  (length: number) => new Writer().int(length).written(),
  () => Buffer.alloc(0),
];
/** In place of an envelope: the other end closes the link. */
const CLOSE = ENVELOPES.length;

const linkOf = (port: number, host: string, isDialled: boolean) =>
  (Number(host.slice(1)) << 3) | (PORTS.indexOf(port) << 1) | Number(isDialled);

export class Server {
  readonly clock: SimClock;
  readonly disk: SimDisk;
  replica!: Replica;

  constructor(
    readonly id: number,
    scheduler = new Scheduler(),
    settings = {},
  ) {
    this.clock = new SimClock(scheduler);
    this.disk = new SimDisk(this.clock, new SimRandom(id));
    this.disk.syncMs = () => 0.2;
    const isStandalone = id === STANDALONE;
    const setup = { ...PLAIN_SETUP, isStandalone, reconfig: !isStandalone, settings };
    this.disk.writeFile("/conf/zoo.cfg", zooCfg(setup, firstMemberLines(setup)));
    if (!isStandalone) this.disk.writeFile("/data/myid", `${id}`);
  }

  /** A second start is that of a new process on the same disk. */
  start(network = NO_NETWORK, featuresVersion = FEATURES_VERSION) {
    const { clock, disk } = this;
    clock.kill();
    disk.restart();
    const ports = { clock, disk, network, random: new SimRandom(this.id), log: SILENT };
    const options = {
      credentials: NO_CREDENTIALS,
      systemUser: "zabra",
      tuning: { featuresVersion, windowBytes: 1024 },
    };
    this.replica = new Replica(loadConfig("/conf/zoo.cfg", {}, disk, "/").config, ports, options);
    this.replica.start();
  }

  accept(port: number, stream: Stream) {
    const { clients, peer } = this.replica;
    if (port === CLIENT_PORT) clients.accept(stream, false);
    else (port === QUORUM_PORT ? peer?.quorumPort : peer?.election)?.accept(stream);
  }

  play(input: Input) {
    const { clock } = this;
    /** One that the server has closed has no handler, and takes nothing until its other end has closed it too. */
    const links = new Map<number, StreamHandler | undefined>();
    const open = (link: number, port: number): Stream => {
      let handler: StreamHandler | undefined;
      const close = () => links.get(link) === handler && links.set(link, undefined);
      const ends = { remote: { host: `s${link >> 3}`, port }, local: { host: `s${this.id}`, port }, unsentBytes: 0 };
      const attach = (next: StreamHandler) => {
        handler = next;
        links.set(link, next);
      };
      return { ...ends, attach, close, destroy: close, write: () => true, pause() {}, resume() {} };
    };
    this.start({
      dial: ({ host, port }, _, done) => clock.after(2, () => done(open(linkOf(port, host, true), port))),
      probe: (_address, _timeout, done) => clock.after(2, () => done(true)),
    });
    for (const record of input.filter(({ length }) => length >= RECORD_HEADER_BYTES)) {
      const [link, envelope] = record;
      const port = PORTS[(link >> 1) & 3];
      const body = record.subarray(RECORD_HEADER_BYTES);
      clock.scheduler.runFor(record.readUint16BE(2) / 10);
      if (envelope < CLOSE) {
        if (port && !links.has(link) && link % 2 === 0) this.accept(port, open(link, port));
        links.get(link)?.onData(Buffer.concat([ENVELOPES[envelope](body.length), body]));
      } else {
        const handler = links.get(link);
        links.delete(link);
        handler?.onClose("the other side closed the connection");
      }
    }
    clock.scheduler.runFor(1000);
  }
}

interface Recording {
  seed: number;
  /** The server whose input is wanted. */
  id: number;
  /** That of the other members. */
  featuresVersion?: number;
  /** It misses the first writes, and so is sent a snapshot. */
  isLate?: boolean;
  settings?: object;
}

/** Clients use each server in turn. Server 3 leads an ensemble. */
export function record({ seed, id, featuresVersion, isLate, settings }: Recording) {
  const scheduler = new Scheduler();
  const network = Object.assign(new SimNetwork(scheduler, new SimRandom(seed)), { latencyMs: () => 1, splitChance: 0 });
  const servers = (id === STANDALONE ? [id] : [1, 2, 3]).map((each) => new Server(each, scheduler, settings));
  const input: Input = [];
  let lastTime = 0;
  const note = (link: number, envelope: number, body: Buffer) => {
    // It arrives a millisecond later, and a little more keeps an answer behind its question.
    const time = Math.round(scheduler.nowMs * 10) + 11;
    input.push(Buffer.concat([Buffer.of(link, envelope, (time - lastTime) >> 8, time - lastTime), body]));
    lastTime = time;
  };
  network.onConnect = (dialer, acceptor) => {
    const own = [dialer, acceptor].find(({ host }) => host.name === `s${id}`);
    if (!own) return;
    const link = linkOf(acceptor.local.port, own.remote.host, own === dialer);
    if (own === acceptor) note(link, CLOSE, Buffer.alloc(0));
    own.peer.onWrite = (bytes) => {
      const sizes = ENVELOPES.map((wrap) => wrap(0).length);
      const envelope = sizes.findIndex((size, at) =>
        ENVELOPES[at](bytes.length - size).equals(bytes.subarray(0, size)),
      );
      note(link, envelope, bytes.subarray(sizes[envelope]));
    };
  };
  const start = (server: Server) => {
    const host = network.addHost(`s${server.id}`, server.clock);
    for (const port of PORTS) host.listen(port, (stream) => server.accept(port, stream));
    if (server.id === id) lastTime = Math.round(scheduler.nowMs * 10);
    server.start(host, server.id === id ? undefined : featuresVersion);
  };
  const client = network.addHost("c9", new SimClock(scheduler));
  const random = new SimRandom(seed);
  const use = (server: Server) => {
    if (!scheduler.runUntil(() => server.replica.mode !== "looking")) throw new Error(`s${server.id} does not serve`);
    client.dial({ host: `s${server.id}`, port: CLIENT_PORT }, 1000, (stream) => {
      if (stream instanceof Error) throw stream;
      for (const [at, frame] of framesOf(random).entries()) {
        client.clock.after(at, () => stream.write(new Writer().buffer(frame.written()).written()));
      }
    });
    scheduler.runFor(100);
  };
  const subject = servers.find((server) => server.id === id);
  for (const server of servers) if (!isLate || server !== subject) start(server);
  if (subject !== servers.at(-1) || id === 3) use(servers[1]);
  if (isLate) start(subject);
  use(subject);
  return { input, server: subject };
}

function framesOf(random: SimRandom): Writer[] {
  const connect = new Writer();
  const session = { timeoutMs: 400, sessionId: 0n, password: Buffer.alloc(16), readOnly: false, lastZxidSeen: 0n };
  writeConnectRequest(connect, { ...session, wantsGrant: random.chance(0.5) || undefined });
  const writes = new RandomRequests(random);
  const create = (path: string, text = "") => ({
    op: Op.create,
    path,
    data: Buffer.from(text),
    acl: OPEN_ACL,
    flags: 0,
  });
  const path = "/a";
  const lists = { data: [path], exist: ["/b"], child: ["/"], persistent: [path], recursive: ["/"] };
  const reads = [
    ...[Op.getData, Op.getChildren, Op.getChildren2, Op.exists].map((op) => ({ op, path, watch: true })),
    ...[Op.getACL, Op.sync, Op.getEphemerals, Op.getAllChildrenNumber, Op.whoAmI, Op.ping].map((op) => ({ op, path })),
    ...[Op.addWatch, Op.checkWatches, Op.removeWatches].map((op) => ({ op, path, mode: 1 })),
    { op: Op.setWatches2, relativeZxid: 1n, ...lists },
    { op: Op.multiRead, parts: [{ op: Op.getData, path, watch: false }] },
  ];
  const requests = [
    { op: Op.auth, scheme: "digest", credential: Buffer.from(SUPER_USER) },
    ...[create(path), create("/zookeeper/quota/a"), create("/zookeeper/quota/a/zookeeper_limits", "count=9,bytes=-1")],
    create("/zookeeper/quota/a/zookeeper_stats", "count=0,bytes=0"),
    ...random.shuffled([...Array.from({ length: 8 }, () => writes.write()), ...random.shuffled(reads).slice(0, 5)]),
    {
      op: Op.reconfig,
      joining: memberLine(random.between(4, 5), "observer"),
      leaving: null,
      members: null,
      fromVersion: -1n,
    },
    random.pick([{ op: Op.closeSession }, { op: Op.ping }, { op: Op.sasl, token: Buffer.alloc(0) }]),
  ] as Request[];
  return [connect, ...requests.map((request, xid) => writeRequest(new Writer().int(xid + 1).int(request.op), request))];
}
