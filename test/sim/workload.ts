import { Op } from "../../src/protocol/codes.ts";
import { SUPER_USER, USERS } from "./checks/access.ts";
import type { SimClient } from "./client.ts";
import type { SimRandom } from "./random.ts";
import { RequestPicker } from "./requests.ts";
import { check } from "./timeline.ts";
import type { World } from "./world.ts";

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
  /** How long it waits for an answer before it moves, in session timeouts. Some sit through any election. */
  private readonly patience: number;
  private readonly requests: RequestPicker;
  /** Until then it sends nothing but pings. */
  private idleUntilMs = 0;
  private isStopped = false;

  constructor(
    private readonly world: World,
    private readonly meanPauseMs: number,
  ) {
    const random = world.random.fork();
    this.random = random;
    this.client = world.addClient(random.between(4, 20) * world.setup.tickMs);
    this.client.restartsXids = random.chance(0.6);
    this.client.user = random.pick([undefined, undefined, ...USERS, ...USERS, SUPER_USER]);
    this.client.onOpen = () => this.opened();
    this.patience = random.pick([0.2, 2 / 3, 3, 3]);
    this.hurry = random.pick([0, 0.2, 0.6]);
    const habits = {
      makesEphemerals: !world.setup.localSessions || random.chance(0.5),
      secrecy: random.pick([0, 0.2, 0.6]),
      setsQuotas: random.chance(0.15),
    };
    this.requests = new RequestPicker(random, habits, () => this.client.seen.step);
    this.schedule();
  }

  private get isIdle(): boolean {
    return this.world.scheduler.nowMs < Math.min(this.idleUntilMs, this.calmSinceMs);
  }

  stop(): void {
    this.isStopped = true;
    if (this.client.state === "open" && this.random.chance(0.7)) this.client.send({ op: Op.closeSession });
    else this.client.abandon();
  }

  private schedule(): void {
    const pauseMs = this.isIdle ? this.client.timeoutMs / 3 : this.meanPauseMs * this.random.scaled(0.02, 6);
    this.world.scheduler.after(pauseMs, () => {
      if (this.isStopped) return;
      this.act();
      this.schedule();
    });
  }

  private act(): void {
    const { client, random, world } = this;
    const isWaiting = client.state === "opening" || client.pending.length > 0;
    const waitedMs = isWaiting ? world.scheduler.nowMs - client.waitingSinceMs : 0;
    // No server holds a handshake for a whole timeout. Longer waits could keep every client at servers that stand still.
    const patience = client.state === "opening" ? Math.min(this.patience, 1) : this.patience;
    if (client.dialledMs > this.calmSinceMs && isWaiting) {
      check(waitedMs < CALM_PATIENCE_MS, "progress", () => `${client.name} gets no answer: ${world.describeServers()}`);
    } else if (client.state === "closed" || waitedMs > client.timeoutMs * patience) {
      this.move(client.state === "opening" ? client.server : undefined);
    } else if (client.state === "open" && this.isIdle) {
      client.send({ op: Op.ping });
    } else if (client.state !== "opening" && client.pending.length < 20) {
      if (client.state === "open" && random.chance(0.07)) {
        this.changeWays();
        return;
      }
      for (let left = random.pick([1, 1, 2, 3, 8]); left > 0; left--) this.sendOne();
      if (random.chance(client.state === "open" ? 0.05 : 0.3)) this.move();
    }
  }

  private changeWays(): void {
    const { client, random, world } = this;
    const roll = random.fraction();
    if (roll < 0.1) {
      client.abandon();
    } else if (roll < 0.2) {
      client.send({ op: Op.closeSession });
    } else if (roll < 0.4) {
      world.timeline.note(client.name, "lives on pings alone");
      this.idleUntilMs = world.scheduler.nowMs + client.timeoutMs * random.between(2, 3);
    } else if (roll < 0.7) {
      client.authenticate(random.pick(USERS));
    } else {
      this.readSlowly();
    }
  }

  /** Replies pile up at the server, among them those that a committed write behind them forces out. */
  private readSlowly(): void {
    const { client, random, requests, world } = this;
    world.timeline.note(client.name, "asks for much, and stops reading");
    client.stopReading(random.scaled(20, 1000));
    const read = requests.largestRead();
    for (let rounds = random.between(1, 2); rounds > 0; rounds--) {
      if (random.chance(0.7)) client.send(random.chance(0.7) ? requests.write() : { op: Op.sync, path: "/" });
      for (let left = random.between(5, 25); left > 0; left--) client.send(read);
    }
    if (random.chance(0.5)) client.send(requests.write());
  }

  private opened(): void {
    const { client, random, world } = this;
    if (this.isStopped || this.isIdle || this.hurry === 0) return;
    for (let left = random.between(1, 2); left > 0; left--) client.send(this.requests.write());
    if (!random.chance(this.hurry)) return;
    const { dialledMs, server } = client;
    world.scheduler.after(random.scaled(0.01, 3), () => {
      if (this.isStopped || client.dialledMs !== dialledMs || !server) return;
      if (client.pending.some(({ write }) => write)) world.timeline.count("paths", "reconnect with writes in flight");
      if (random.chance(0.7)) client.connect(server);
      else this.move();
    });
  }

  /** As a real client, it does not go straight back to a server that has left its handshake unanswered. */
  private move(silentServer?: string): void {
    const { client, random, world } = this;
    const installed = world.machines.filter((machine) => machine.isInstalled);
    const servers = installed.filter(({ name }) => name !== silentServer || installed.length === 1);
    const serving = servers.filter((machine) => machine.mode !== "down" && machine.mode !== "looking");
    const server = random.pick(serving.length > 0 && random.chance(0.8) ? serving : servers);
    // A client whose session is in doubt could not use a read-only server, so it gives the session up.
    if (server.mode === "read-only" && random.chance(0.3)) client.abandon();
    if (random.chance(0.2)) client.timeoutMs = random.between(4, 20) * world.setup.tickMs;
    client.connect(server.name, !client.session);
  }

  private sendOne(): void {
    const { client, random, requests } = this;
    const roll = random.fraction();
    if (roll < 0.55) {
      client.send(requests.write());
    } else if (roll < 0.94) {
      if (roll < 0.7) client.send({ op: Op.sync, path: "/" });
      client.send(requests.read(client.state === "open"));
    } else {
      client.send(roll < 0.98 && client.state === "open" ? requests.watchChange() : { op: Op.ping });
    }
  }
}
