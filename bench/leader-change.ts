/** What a client of a surviving server sees when the leader is killed, stopped or paused. */

import { setTimeout as sleep } from "node:timers/promises";
import { poll } from "../src/testing/wait.ts";
import { WireClient, type WireOptions } from "../test/support/wire.ts";
import { EtcdClient } from "./etcd.ts";
import { median } from "./results.ts";
import type { Ensemble, Figures, Kind, Scenario } from "./rig.ts";
import type { Server } from "./servers.ts";

const FAULTS = ["kill", "stop", "pause"] as const;
const WRITE_INTERVAL_MS = 5;
const PATIENCE_MS = 60_000;

type Fault = (typeof FAULTS)[number];

interface Connection {
  readonly closed: Promise<void>;
  set(key: string, value: string): Promise<unknown>;
  destroy(): void;
}

interface Outcome {
  readonly gapMs: number;
  readonly wasDisconnected: boolean;
  readonly failedWrites: number;
}

/** The first call opens a session, and each later one resumes it. */
function diallerOf(kind: Kind, server: Server): () => Promise<Connection> {
  if (kind === "etcd") return () => EtcdClient.connect(server);
  let session: WireOptions = {};
  return async () => {
    const client = await WireClient.connect(server.ports.client, session);
    session = { sessionId: client.sessionId, password: client.password };
    return client;
  };
}

/**
 * Writes at a steady pace without waiting for answers, and dials again as soon as its connection closes. So the gaps
 * are the servers' alone: no client's back-off is in them, nor the seven seconds after which etcd fails a lost write.
 */
class Witness {
  #connection: Connection | undefined;
  #isEnded = false;
  #sent = 0;
  #lastAnswered = 0;
  #answeredAtMs = 0;
  #longestGapMs = 0;
  #wasDisconnected = false;
  readonly #unanswered = new Set<number>();
  readonly #pace = setInterval(() => this.#write(), WRITE_INTERVAL_MS);

  constructor(dial: () => Promise<Connection>) {
    void this.#stayConnected(dial);
  }

  /** Resolves once a write is answered that is this many after the last one sent. */
  async progress(count: number): Promise<void> {
    const wanted = this.#sent + count;
    const failure = () => new Error(`no write succeeded within ${PATIENCE_MS / 1000} s`);
    await poll(async () => this.#lastAnswered >= wanted, PATIENCE_MS, failure);
  }

  /** What happens from the start of `fault` until writes flow again. A write fails if later ones leave it behind. */
  async through(fault: () => unknown): Promise<Outcome> {
    const first = this.#lastAnswered;
    this.#longestGapMs = 0;
    this.#wasDisconnected = false;
    await fault();
    await this.progress(20);
    const last = this.#lastAnswered;
    await this.progress(20);
    const failedWrites = [...this.#unanswered].filter((number) => number > first && number < last).length;
    return { gapMs: this.#longestGapMs, wasDisconnected: this.#wasDisconnected, failedWrites };
  }

  end(): void {
    this.#isEnded = true;
    clearInterval(this.#pace);
    this.#connection?.destroy();
  }

  async #stayConnected(dial: () => Promise<Connection>): Promise<void> {
    while (!this.#isEnded) {
      this.#connection = await dial().catch(() => sleep(WRITE_INTERVAL_MS, undefined));
      if (this.#isEnded) this.#connection?.destroy();
      await this.#connection?.closed;
      this.#connection = undefined;
      this.#wasDisconnected = true;
    }
  }

  #write(): void {
    if (!this.#connection) return;
    const number = ++this.#sent;
    this.#unanswered.add(number);
    const answered = (): void => {
      const nowMs = performance.now();
      this.#longestGapMs = Math.max(this.#longestGapMs, nowMs - this.#answeredAtMs);
      this.#answeredAtMs = nowMs;
      this.#lastAnswered = Math.max(this.#lastAnswered, number);
      this.#unanswered.delete(number);
    };
    this.#connection.set("/", String(number)).then(answered, () => undefined);
  }
}

/** An outcome for each survivor. Undefined if the lead moved by itself first, as it may when a member has rejoined. */
async function changeLeader(ensemble: Ensemble, kind: Kind, fault: Fault): Promise<Outcome[] | undefined> {
  const { leader, others } = await ensemble.settle();
  const witnesses = others.map((server) => new Witness(diallerOf(kind, server)));
  try {
    await Promise.all(witnesses.map((witness) => witness.progress(100)));
    if ((await leader.mode()) !== "leader") return undefined;
    const done = leader[fault]();
    const outcomes = await Promise.all(witnesses.map((witness) => witness.through(() => done)));
    if (fault === "pause") leader.resume();
    else leader.spawn();
    return outcomes;
  } finally {
    for (const witness of witnesses) witness.end();
  }
}

export const LEADER_CHANGE: Scenario = {
  hasEtcd: true,
  run: (rig) =>
    rig.withEnsemble({ servers: 3, settings: { tickTime: 2000, syncLimit: 5 } }, async (ensemble) => {
      const figures: Figures = {};
      for (const fault of FAULTS) {
        const changes: Outcome[][] = [];
        while (changes.length < rig.durations.repeats) {
          const outcomes = await changeLeader(ensemble, rig.kind, fault);
          if (outcomes) changes.push(outcomes);
        }
        const gapsMs = changes.map((outcomes) => Math.max(...outcomes.map(({ gapMs }) => gapMs)));
        const all = changes.flat();
        figures[`${fault}: median gap ms`] = median(gapsMs);
        figures[`${fault}: longest gap ms`] = Math.max(...gapsMs);
        figures[`${fault}: clients disconnected %`] =
          (100 * all.filter((each) => each.wasDisconnected).length) / all.length;
        figures[`${fault}: clients with a failed write %`] =
          (100 * all.filter((each) => each.failedWrites > 0).length) / all.length;
      }
      return figures;
    }),
};
