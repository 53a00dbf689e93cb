/** What the clients do and must see. They share one process, so its order of events is that of real time. */

import { setTimeout as sleep } from "node:timers/promises";
import { hasCode } from "../../src/client/errors.ts";
import type { Client, NodeData } from "../../src/client/index.ts";
import { acquireLock } from "../../src/client/recipes/index.ts";
import { LockChecks } from "../sim/checks/lock.ts";
import type { SimRandom } from "../sim/random.ts";
import { check } from "../sim/timeline.ts";

export interface Workload {
  readonly path: string;
  /** One client's next operation. It may throw the client's errors. */
  step(zk: Client, who: string, signal: AbortSignal): Promise<void>;
  /** Judges what one member holds at the end, and returns it as text. */
  finish(zk: Client): Promise<string>;
}

/** One node. Each write has a value of its own, and the node's version says where in the order it took effect. */
export class Register implements Workload {
  readonly path = "/register";
  private readonly values = new Map<number, string>([[0, ""]]);
  /** Of each value that was sent: undefined while it is in doubt, and -1 if it was refused. */
  private readonly versions = new Map<string, number | undefined>([["", 0]]);
  private readonly seenBy = new WeakMap<Client, number>();
  private latest = 0;

  constructor(private readonly random: SimRandom) {}

  async step(zk: Client, who: string): Promise<void> {
    const roll = this.random.fraction();
    if (roll < 0.2) this.saw(zk, await zk.get(this.path));
    else if (roll < 0.5) await this.readLatest(zk);
    else await this.write(zk, who, roll < 0.75 ? undefined : this.seenBy.get(zk));
  }

  async finish(zk: Client): Promise<string> {
    return `${await this.readLatest(zk)}`;
  }

  private async readLatest(zk: Client): Promise<number> {
    const { latest } = this;
    await zk.sync();
    const version = this.saw(zk, await zk.get(this.path));
    check(version >= latest, "sync", () => `${zk.server} shows version ${version}, though ${latest} came before`);
    return version;
  }

  private async write(zk: Client, who: string, expected: number | undefined): Promise<void> {
    const { latest, versions } = this;
    const value = `${who} ${versions.size}`;
    versions.set(value, undefined);
    try {
      const version = this.saw(zk, {
        data: Buffer.from(value),
        stat: await zk.set(this.path, value, { version: expected }),
      });
      const isInPlace = version > latest && version === (expected ?? version - 1) + 1;
      check(
        isInPlace,
        "linearizable writes",
        () => `"${value}" expects ${expected}, follows ${latest}, and is ${version}`,
      );
    } catch (error) {
      if (!hasCode(error, "BadVersion")) throw error;
      check(versions.get(value) === undefined, "own reply", () => `"${value}" is refused, and has been read`);
      versions.set(value, -1);
    }
  }

  private saw(zk: Client, { data, stat: { version } }: NodeData): number {
    const { values, versions, seenBy } = this;
    const value = data.toString();
    const [rival, earlier, seen] = [values.get(version), versions.get(value), seenBy.get(zk) ?? 0];
    check(versions.has(value), "integrity", () => `nobody wrote "${value}"`);
    check((rival ?? value) === value, "total order", () => `version ${version} is "${value}", and was "${rival}"`);
    check(
      (earlier ?? version) === version,
      "exactly once",
      () => `"${value}" is version ${version}, and was ${earlier}`,
    );
    check(version >= seen, "no going back in time", () => `${zk.server} shows version ${version} after ${seen}`);
    values.set(version, value);
    versions.set(value, version);
    seenBy.set(zk, version);
    this.latest = Math.max(this.latest, version);
    return version;
  }
}

/** Sequential nodes, appended a few at a time. Each is named for its session and for its turn among all appends. */
export class List implements Workload {
  readonly path = "/list";
  readonly acknowledged: string[] = [];
  /** The longest that any client has read. Every other must be a start of it. */
  private longest: readonly string[] = [];
  private turns = 0;

  constructor(private readonly random: SimRandom) {}

  async step(zk: Client): Promise<void> {
    if (this.random.chance(0.1)) {
      await this.read(zk);
      return;
    }
    const appends = Array.from({ length: this.random.between(1, 3) }, async () => {
      const { path } = await zk.create(`${this.path}/${zk.sessionId}_${this.turns++}_`, "", { sequential: true });
      this.acknowledged.push(path.slice(this.path.length + 1));
    });
    for (const result of await Promise.allSettled(appends)) if (result.status === "rejected") throw result.reason;
  }

  async finish(zk: Client): Promise<string> {
    await zk.sync();
    const names = await this.read(zk);
    const present = new Set(names);
    for (const name of this.acknowledged) check(present.has(name), "committed txns survive", () => `${name} is lost`);
    const lastTurns = new Map<string, number>();
    for (const name of names) {
      const [session, turn] = name.split("_");
      const last = lastTurns.get(session) ?? -1;
      check(
        Number(turn) > last,
        Number(turn) === last ? "exactly once" : "FIFO order",
        () => `${name} follows ${last}`,
      );
      lastTurns.set(session, Number(turn));
    }
    return names.join();
  }

  private async read(zk: Client): Promise<string[]> {
    const names = (await zk.children(this.path)).sort((a, b) => Number(a.slice(-10)) - Number(b.slice(-10)));
    const { longest } = this;
    const at = names.findIndex((name, index) => name !== (longest[index] ?? name));
    check(at < 0, "total order", () => `${zk.server} lists ${names[at]} where ${longest[at]} was listed before`);
    if (names.length > longest.length) this.longest = names;
    return names;
  }
}

/** The shipped recipe. A holder now and then keeps the lock for long enough to be cut off with it. */
export class Locking implements Workload {
  readonly path = "/lock";
  private readonly checks = new LockChecks(1);

  constructor(private readonly random: SimRandom) {}

  async step(zk: Client, who: string, signal: AbortSignal): Promise<void> {
    const lock = await acquireLock(zk, this.path, { signal });
    this.checks.acquired(who, "exclusive", lock);
    await sleep(this.random.chance(0.1) ? 6000 : 50);
    await lock.release();
  }

  /** Every session that took part has been closed, or has expired. */
  async finish(zk: Client): Promise<string> {
    for (let tries = 0; (await zk.children(this.path)).length > 0; tries++) {
      check(tries < 300, "sessions end", () => `${zk.server} keeps the lock's nodes of clients that are gone`);
      await sleep(100);
    }
    return "free";
  }
}
