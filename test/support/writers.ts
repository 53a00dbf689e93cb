/** Concurrent writers that remember what was acknowledged, and the checks that none of it was lost. */

import { setTimeout as delay } from "node:timers/promises";
import { expect } from "vitest";
import { Code, CreateMode, codeName, Op } from "../../src/protocol/codes.ts";
import { type Reader, Writer } from "../../src/protocol/jute.ts";
import { readAcl, readStat, readString, type Stat } from "../../src/protocol/records.ts";
import { type Request, writeRequest } from "../../src/protocol/requests.ts";
import { digestMismatches } from "./digest-mismatches.ts";
import type { TestServer } from "./servers.ts";
import { waitFor } from "./wait.ts";
import { OPEN_ACL, type WireClient, WireError } from "./wire.ts";

const WRITERS = 4;
const BATCHES_PER_CONNECTION = 40;
const PAUSE_MS = 10;
const PATIENCE_MS = 60_000;

/**
 * Each writer keeps one session, and moves it to a random server every few batches and whenever its connection is
 * lost. A batch is pipelined, and holds each sort of txn that replicas could apply differently.
 */
export class Writers {
  acknowledged = 0;
  private readonly created = new Map<string, { data: string; czxid: bigint }>();
  private readonly versions: number[] = [];
  private readonly faults: string[] = [];
  private running: Promise<void>[] = [];
  private isStopping = false;

  /** `servers` may be changed while they write. */
  private constructor(
    public servers: TestServer[],
    readonly root: string,
  ) {}

  static async start(servers: TestServer[], root = "/load") {
    const writers = new Writers(servers, root);
    await withClient(servers[0], async (client) => (await client.exists(root)) ?? client.create(root));
    writers.running = Array.from({ length: WRITERS }, (_, id) =>
      writers.write(id).catch((error) => void writers.faults.push(`writer ${id}: ${error}`)),
    );
    await writers.progress();
    return writers;
  }

  /** Resolves once this many more writes have been acknowledged. */
  async progress(count = 50) {
    const target = this.acknowledged + count;
    await waitFor(() => this.acknowledged >= target || this.faults.length > 0, "more writes", PATIENCE_MS);
    expect(this.faults).toEqual([]);
  }

  /** Stops them without waiting, for a test that has ended. */
  abandon() {
    this.isStopping = true;
  }

  /** Stops them, and expects equal trees that hold every acknowledged write. Returns the tree. */
  async verify() {
    this.isStopping = true;
    await Promise.all(this.running);
    expect(this.faults).toEqual([]);
    const tree = await equalTrees(this.servers);
    const lost = [...this.created].filter(([path, { data, czxid }]) => {
      const node = tree.get(path);
      return node?.data !== data || node.stat.czxid !== czxid;
    });
    expect(lost, "acknowledged nodes that are missing or changed").toEqual([]);
    expect(new Set(this.versions).size, "distinct acknowledged versions").toBe(this.versions.length);
    expect(tree.get(this.root).stat.version).toBeGreaterThanOrEqual(this.versions.reduce((a, b) => Math.max(a, b)));
    return tree;
  }

  private async write(id: number) {
    const session = { sessionId: 0n, password: Buffer.alloc(16), lastZxidSeen: 0n, timeoutMs: PATIENCE_MS };
    // Like the Java client's, xids go on rising from one connection to the next.
    let xid = 0;
    while (!this.isStopping) {
      const awake = this.servers.filter((server) => server.running && !server.paused);
      const client = await awake[Math.floor(Math.random() * awake.length)]?.connect(session).catch(() => undefined);
      if (client) {
        if (client.timeoutMs === 0) throw new Error("its session expired");
        Object.assign(session, { sessionId: client.sessionId, password: client.password });
        const send = async (request: Request, code: number = Code.Ok) => {
          const reply = await client.send(request.op, writeRequest(new Writer(), request).written(), ++xid);
          if (reply.code !== code) throw new WireError(reply.code);
          if (code === Code.Ok) this.acknowledged++;
          return reply.body;
        };
        for (let batch = 0; batch < BATCHES_PER_CONNECTION && !this.isStopping; batch++) {
          if (!(await this.writeBatch(send, `${id}-${session.sessionId.toString(16)}-${xid}`))) break;
          await delay(PAUSE_MS);
        }
        if (client.lastZxid > session.lastZxidSeen) session.lastZxidSeen = client.lastZxid;
        client.destroy();
      }
      await delay(PAUSE_MS);
    }
  }

  /** False if the connection was lost. */
  private async writeBatch(send: (request: Request, code?: number) => Promise<Reader>, name: string) {
    const { root } = this;
    const node = { data: Buffer.from(name), acl: OPEN_ACL };
    const passing = `${root}/passing-${name}`;
    const results = await Promise.allSettled([
      send({ op: Op.create2, path: `${root}/n-`, flags: CreateMode.persistentSequential, ...node }).then((body) => {
        const path = body.string();
        if (this.created.has(path)) throw new Error(`${path} was created twice`);
        this.created.set(path, { data: name, czxid: readStat(body).czxid });
      }),
      send({ op: Op.create, path: passing, flags: CreateMode.ephemeral, ...node }),
      send({ op: Op.setData, path: root, data: node.data, version: -1 }).then((body) => {
        this.versions.push(readStat(body).version);
      }),
      send({ op: Op.delete, path: `${root}/missing`, version: -1 }, Code.NoNode),
      send({
        op: Op.multi,
        parts: [
          { op: Op.setData, path: passing, data: null, version: 0 },
          { op: Op.delete, path: passing, version: 1 },
        ],
      }),
    ]);
    const errors = results.flatMap((result) => (result.status === "rejected" ? [result.reason] : []));
    const [first] = errors;
    if (first && first.code !== codeName(Code.ConnectionLoss)) throw first;
    return first === undefined;
  }
}

export interface DumpedNode {
  data: string | undefined;
  stat: Stat;
  acl: unknown;
}

/** Runs `action` in a session of its own, and again if the connection is lost. */
export async function withClient<T>(server: TestServer, action: (client: WireClient) => Promise<T>): Promise<T> {
  const deadlineMs = Date.now() + PATIENCE_MS;
  for (;;) {
    let client: WireClient | undefined;
    try {
      client = await server.connect({ timeoutMs: PATIENCE_MS });
      return await action(client);
    } catch (error) {
      if (error.code !== "ConnectionLoss" || Date.now() > deadlineMs) throw error;
    } finally {
      await client?.close();
    }
    await delay(PAUSE_MS);
  }
}

/** Every node but the membership, whose mtime is each server's own. */
export function dumpTree(server: TestServer) {
  return withClient(server, async (client) => {
    const tree = new Map<string, DumpedNode>();
    const visit = async (path: string): Promise<string[]> => {
      const [{ data, stat }, acl] = await Promise.all([client.get(path), client.ok({ op: Op.getACL, path })]);
      tree.set(path, { data: data?.toString("latin1"), stat, acl: acl.vector(readAcl) });
      if (stat.numChildren === 0) return [];
      const names = (await client.ok({ op: Op.getChildren, path, watch: false })).vector(readString);
      return names.map((name) => `${path === "/" ? "" : path}/${name}`).filter((each) => each !== "/zookeeper/config");
    };
    await client.sync();
    const queue = ["/"];
    while (queue.length > 0) {
      for (const paths of await Promise.all(queue.splice(-500).map(visit))) for (const path of paths) queue.push(path);
    }
    return tree;
  });
}

/** Expects the same paths, data, Stats and ACLs on every server, and no digest mismatch in any log. */
export async function equalTrees(servers: TestServer[]) {
  let trees: Map<string, DumpedNode>[] = [];
  let differences: unknown[] = [];
  // A last write or an expiring session may land between two dumps. A real difference stays.
  for (let attempt = 0; attempt < 3 && (attempt === 0 || differences.length > 0); attempt++) {
    trees = await Promise.all(servers.map(dumpTree));
    differences = [...new Set(trees.flatMap((tree) => [...tree.keys()]))]
      .map((path) => ({ path, nodes: trees.map((tree) => tree.get(path)) }))
      .filter(({ nodes }) => new Set(nodes.map(asText)).size > 1);
  }
  expect(differences.slice(0, 3), `servers ${servers.map(({ id }) => id)} differ`).toEqual([]);
  expect(digestMismatches(servers)).toEqual([]);
  return trees[0];
}

function asText(node: DumpedNode | undefined) {
  return JSON.stringify(node, (_, value) => (typeof value === "bigint" ? String(value) : value));
}
