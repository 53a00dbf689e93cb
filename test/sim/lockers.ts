import { hex } from "../../src/base/zxid.ts";
import type { Client } from "../../src/client/client.ts";
import { ZooKeeperError } from "../../src/client/errors.ts";
import { openClient } from "../../src/client/open.ts";
import { acquireLock, type Lock } from "../../src/client/recipes/lock.ts";
import { acquirePermit } from "../../src/client/recipes/semaphore.ts";
import { type Claim, LockChecks } from "./checks/lock.ts";
import type { SimHost } from "./network.ts";
import type { PromiseClock } from "./promise-clock.ts";
import { CLIENT_PORT } from "./setup.ts";
import type { World } from "./world.ts";

const RECIPES: readonly (readonly Claim[])[] = [["exclusive"], ["read", "write"], ["permit"]];

/** Shipped clients that take turns at one lock or semaphore, checked for exclusion and for rising fencing tokens. */
export class Lockers {
  acquisitions = 0;
  private readonly checks: LockChecks;
  private readonly claims: readonly Claim[];
  private readonly permits: number;
  private readonly stopped = new AbortController();

  constructor(
    private readonly world: World,
    private readonly clock: PromiseClock,
    count: number,
  ) {
    this.claims = world.random.pick(RECIPES);
    this.permits = count - 1;
    this.checks = new LockChecks(this.permits);
    for (let number = 1; number <= count; number++) clock.spawn(this.contend(`lock${number}`));
  }

  stop(): void {
    this.clock.run(() => this.stopped.abort());
  }

  private async contend(name: string): Promise<void> {
    const { world, clock } = this;
    const { signal } = this.stopped;
    const ports = { clock, network: world.network.addHost(name, clock), random: world.random.fork() };
    const servers = world.machines.map((machine) => `${machine.name}:${CLIENT_PORT}`).join();
    const sessionTimeoutMs = ports.random.between(8, 20) * world.setup.tickMs;
    const cut = () => {
      for (const stream of [...ports.network.streams]) stream.reset();
    };
    while (!signal.aborted) {
      let zk: Client | undefined;
      try {
        zk = await openClient(ports, servers, { sessionTimeoutMs, connectTimeoutMs: 2000, signal });
        while (!signal.aborted) {
          const claim = ports.random.pick(this.claims);
          // What is held outlives a connection, and so does a wait for it.
          if (ports.random.chance(0.5)) clock.after(ports.random.scaled(0.05, 1000), cut);
          const lock = await (claim === "permit"
            ? acquirePermit(zk, "/lock", this.permits, { signal })
            : acquireLock(zk, "/lock", { mode: claim, signal }));
          this.acquired(name, claim, lock);
          if (ports.random.chance(0.1)) await this.cutOff(ports.network, 1.5 * sessionTimeoutMs);
          else await clock.sleep(ports.random.scaled(30, 3000));
          await lock.release();
        }
      } catch (error) {
        if (!(error instanceof ZooKeeperError) && error !== signal.reason) throw error;
        await clock.sleep(50);
      }
      await zk?.close();
    }
  }

  /** The holder loses its session while the others can go on, so only its lease keeps them apart. */
  private async cutOff(host: SimHost, durationMs: number): Promise<void> {
    const { network, machines } = this.world;
    for (const machine of machines) network.block(host, machine.host);
    await this.clock.sleep(durationMs);
    for (const machine of machines) network.unblock(host, machine.host);
  }

  private acquired(name: string, claim: Claim, lock: Lock): void {
    const { timeline } = this.world;
    timeline.note(name, `holds the lock (${claim}) with the token ${hex(lock.token)}`);
    timeline.count("work", "locks held");
    this.checks.acquired(name, claim, lock);
    this.acquisitions++;
  }
}
