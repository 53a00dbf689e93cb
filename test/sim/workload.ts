import { CreateMode, Op, Permission } from "../../src/protocol/codes.ts";
import type { Acl } from "../../src/protocol/records.ts";
import type { MultiPart, Request } from "../../src/protocol/requests.ts";
import type { SimClient } from "./client.ts";
import type { SimRandom } from "./random.ts";
import { check } from "./timeline.ts";
import type { World } from "./world.ts";

export const OPEN_ACL: readonly Acl[] = [{ perms: Permission.all, scheme: "world", id: "anyone" }];

/** Few, so that clients collide. */
const PATHS = ["/a", "/a", "/b", "/c", "/a/x", "/a/y", "/b/x", "/c/x", "/a/x/z"];

/** Off while a server takes a txn for the answer to any write of its session with the same xid. */
const CLIENTS_RESTART_XIDS = false;

/** With no fault left, an answer may wait for an election but not for this long. */
const CALM_PATIENCE_MS = 15_000;

/** Keeps one client busy: it connects, moves, and sends runs of requests without waiting for their answers. */
export class Workload {
  /** When the faults stopped. */
  calmSinceMs = Infinity;
  private readonly client: SimClient;
  private readonly random: SimRandom;
  /** How likely it is to leave a server at once with writes in flight, and to come straight back. */
  private readonly hurry: number;
  /** Without ephemerals a local session stays local. */
  private readonly makesEphemerals: boolean;
  private isStopped = false;

  constructor(
    private readonly world: World,
    private readonly meanPauseMs: number,
  ) {
    this.random = world.random.fork();
    this.client = world.addClient(this.random.between(4, 20) * world.setup.tickMs);
    this.client.restartsXids = this.random.chance(0.6) && CLIENTS_RESTART_XIDS;
    this.client.onOpen = () => this.opened();
    this.hurry = this.random.pick([0, 0.2, 0.6]);
    this.makesEphemerals = !world.setup.localSessions || this.random.chance(0.5);
    this.schedule();
  }

  stop(): void {
    this.isStopped = true;
    if (this.client.state === "open" && this.random.chance(0.7)) this.client.send({ op: Op.closeSession });
    else this.client.abandon();
  }

  private schedule(): void {
    this.world.scheduler.after(this.meanPauseMs * this.random.scaled(0.02, 6), () => {
      if (this.isStopped) return;
      this.act();
      this.schedule();
    });
  }

  private act(): void {
    const { client, random, world } = this;
    const isWaiting = client.state === "opening" || client.pending.length > 0;
    const waitedMs = isWaiting ? world.scheduler.nowMs - client.waitingSinceMs : 0;
    if (client.dialledMs > this.calmSinceMs && isWaiting) {
      check(waitedMs < CALM_PATIENCE_MS, "progress", () => `${client.name} gets no answer: ${world.describeServers()}`);
    } else if (client.state === "closed" || waitedMs > (client.timeoutMs * 2) / 3) {
      this.move();
    } else if (client.state !== "opening" && client.pending.length < 20) {
      if (client.state === "open" && random.chance(0.01)) {
        if (random.chance(0.5)) client.abandon();
        else client.send({ op: Op.closeSession });
        return;
      }
      for (let left = random.pick([1, 1, 2, 3, 8]); left > 0; left--) this.sendOne();
      if (random.chance(client.state === "open" ? 0.05 : 0.3)) this.move();
    }
  }

  private opened(): void {
    const { client, random, world } = this;
    if (this.isStopped || this.hurry === 0) return;
    for (let left = random.between(1, 2); left > 0; left--) client.send(this.write());
    if (!random.chance(this.hurry)) return;
    const { dialledMs, server } = client;
    world.scheduler.after(random.scaled(0.01, 3), () => {
      if (this.isStopped || client.dialledMs !== dialledMs || !server) return;
      if (client.pending.some(({ write }) => write)) world.timeline.count("paths", "reconnect with writes in flight");
      client.connect(server);
    });
  }

  private move(): void {
    const { client, random, world } = this;
    const servers = world.machines.filter((machine) => machine.isInstalled);
    const serving = servers.filter((machine) => machine.mode !== "down" && machine.mode !== "looking");
    const server = random.pick(serving.length > 0 && random.chance(0.8) ? serving : servers);
    // A client whose session is in doubt could not use a read-only server, so it gives the session up.
    if (server.mode === "read-only" && random.chance(0.3)) client.abandon();
    client.connect(server.name, !client.session);
  }

  private sendOne(): void {
    const { client, random } = this;
    const roll = random.fraction();
    if (roll < 0.55) {
      client.send(this.write());
    } else if (roll < 0.95) {
      if (roll < 0.7) client.send({ op: Op.sync, path: "/" });
      const op = random.pick([Op.getData, Op.getData, Op.exists, Op.getChildren, Op.getChildren2]);
      client.send({ op, path: this.path(), watch: client.state === "open" && random.chance(0.5) });
    } else if (roll < 0.96 && client.state === "open") {
      client.send({ op: Op.addWatch, path: random.pick(PATHS), mode: random.between(0, 1) });
    } else {
      client.send({ op: Op.ping });
    }
  }

  private write(): Request {
    const { random } = this;
    const roll = random.fraction();
    if (roll < 0.15)
      return { op: Op.multi, parts: Array.from({ length: random.between(1, 4) }, () => this.part(true)) };
    if (roll >= 0.2) return this.part(false);
    const path = this.path();
    return { op: Op.setACL, path, acl: this.acl(), version: random.pick([-1, -1, 0, 1]) };
  }

  private part(mayCheck: boolean): MultiPart {
    const { random } = this;
    const roll = random.fraction();
    if (roll < 0.35) return this.create();
    const path = this.path();
    const version = random.chance(0.7) ? -1 : (this.client.seen.step.nodes.get(path)?.version ?? 0);
    if (roll < 0.6) return { op: Op.delete, path, version };
    if (roll < 0.7 && mayCheck) return { op: Op.check, path, version };
    return { op: Op.setData, path, data: this.data(), version };
  }

  private create(): MultiPart {
    const { random } = this;
    const fields = { path: random.pick(PATHS), data: this.data(), acl: this.acl() };
    const flags = random.pick(this.makesEphemerals ? [0, 0, 0, 1, 1, 2, 3, 4, 5] : [0, 0, 0, 2, 4, 5]);
    if (flags === CreateMode.container) return { op: Op.createContainer, ...fields, flags };
    if (flags !== CreateMode.persistentWithTtl) return { op: random.pick([Op.create, Op.create2]), ...fields, flags };
    return { op: Op.createTTL, ...fields, flags, ttlMs: BigInt(random.between(1, 1000)) };
  }

  /** Mostly one that the client has reason to think is there. The lock's nodes are left alone. */
  private path(): string {
    const { random } = this;
    const known = random.pick([...this.client.seen.step.nodes.keys()]);
    return /^\/[abc]/.test(known) && random.chance(0.7) ? known : random.pick(PATHS);
  }

  private data(): Buffer {
    const { random } = this;
    return Buffer.alloc(
      random.chance(0.02) ? random.between(500, 5000) : random.between(0, 12),
      random.between(0, 255),
    );
  }

  /** Each lets everyone in. They differ so that the ACL table has work to do. */
  private acl(): readonly Acl[] {
    if (this.random.chance(0.8)) return OPEN_ACL;
    return [...OPEN_ACL, { perms: Permission.read, scheme: "digest", id: `user${this.random.between(1, 4)}:x` }];
  }
}
