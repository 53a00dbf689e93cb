/** Does each thing on Apache ZooKeeper and on Zabra, and fails at the first difference. */

import { inspect, isDeepStrictEqual } from "node:util";
import { expect } from "vitest";
import { Op } from "../../src/protocol/codes.ts";
import { childOf } from "../../src/protocol/paths.ts";
import type { Request } from "../../src/protocol/requests.ts";
import type { TestServer } from "../support/servers.ts";
import type { WireClient } from "../support/wire.ts";
import { describeReply } from "./differential-replies.ts";

/** One client, with a connection to each server. */
export interface Seat {
  readonly name: string;
  readonly user: string | undefined;
  clients: WireClient[];
}

export class Pair {
  requestCount = 0;
  eventCount = 0;
  /** Each "op code" that both servers gave. */
  readonly outcomes = new Set<string>();
  private readonly sessions: bigint[][] = [[], []];
  private readonly recent: unknown[] = [];

  /** Apache's first. */
  constructor(
    readonly servers: TestServer[],
    private readonly eventsHaveZxids: boolean,
  ) {}

  async open(seat: Seat) {
    seat.clients = await Promise.all(this.servers.map((server) => server.connect({ timeoutMs: 60_000 })));
    for (const [side, client] of seat.clients.entries()) this.sessions[side].push(client.sessionId);
    await this.logIn(seat);
  }

  /** Resumes the session on a new connection, which has no watches. */
  async reconnect(seat: Seat) {
    const resume = ({ sessionId, password }: WireClient, side: number) =>
      this.servers[side].connect({ sessionId, password, timeoutMs: 60_000 });
    const old = seat.clients;
    seat.clients = await Promise.all(old.map(resume));
    for (const client of old) client.destroy();
    await this.logIn(seat);
  }

  /** Sends the requests without waiting in between. Returns the replies, and checks the events that came before them. */
  async send(seat: Seat, ...requests: Request[]) {
    this.recent.push(...requests.map((request) => ({ seat: seat.name, ...request })));
    this.recent.splice(0, this.recent.length - 12);
    this.requestCount += requests.length;
    const [apache, zabra] = await Promise.all(
      seat.clients.map(async (client, side) => {
        const replies = await Promise.all(requests.map((request) => client.call(request)));
        return replies.map((reply, index) => describeReply(requests[index].op, reply, this.sessions[side]));
      }),
    );
    this.compare(zabra, apache, "replies");
    for (const [index, { code }] of apache.entries()) this.outcomes.add(`${requests[index].op} ${code}`);
    return apache;
  }

  /** Call it after a reply to the seat, when every earlier event has arrived. */
  compareEvents(seat: Seat, inAnyOrder = false) {
    const [apache, zabra] = seat.clients.map(({ events }) => {
      const lines = events
        .splice(0)
        .map(({ type, path, zxid }) => `${type} ${path} ${this.eventsHaveZxids ? zxid : ""}`);
      return inAnyOrder ? lines.sort() : lines;
    });
    this.compare(zabra, apache, `events of ${seat.name}`);
    this.eventCount += apache.length;
  }

  /** Compares every node. Returns them parents first, as the servers showed them. */
  async walk(seat: Seat) {
    const nodes: { path: string; results: unknown[] }[] = [];
    const paths = ["/"];
    for (const path of paths) {
      const reads = [Op.getChildren, Op.getData, Op.getACL].map((op) => ({ op, path, watch: false }));
      const results = (await this.send(seat, ...reads)).map(({ result }) => result);
      paths.push(...(results[0] as string[]).map((name) => childOf(path, name)));
      nodes.push({ path, results });
    }
    return nodes;
  }

  /** Each server now holds what the other one wrote. */
  swapSides() {
    this.servers.reverse();
    this.sessions.reverse();
  }

  private async logIn(seat: Seat) {
    if (seat.user) await this.send(seat, { op: Op.auth, scheme: "digest", credential: Buffer.from(seat.user) });
  }

  private compare(zabra: unknown, apache: unknown, what: string) {
    if (isDeepStrictEqual(zabra, apache)) return;
    const history = this.recent.map((request) => inspect(request, { depth: 5, breakLength: Number.POSITIVE_INFINITY }));
    expect(zabra, `${what} after ${this.requestCount} requests, lastly:\n${history.join("\n")}\n`).toStrictEqual(
      apache,
    );
  }
}
