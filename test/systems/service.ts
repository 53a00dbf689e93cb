import type { Daemon } from "./daemons.ts";

/** ZooKeeper's Java client logs this each time that it has to find a server again. */
export const LOST_CONNECTION = /Attempting reconnect except it is a SessionExpiredException/;

/** A daemon that is started again if it ends by itself, as systemd would do. Some do when their session expires. */
export class Service {
  readonly runs: Daemon[] = [];
  /** How often it has ended by itself. */
  exits = 0;
  /** Resolves once its latest run has logged `readyLine`. */
  ready = Promise.resolve();

  constructor(
    private readonly launch: () => Daemon,
    private readonly readyLine: RegExp,
  ) {}

  get daemon() {
    return this.runs.at(-1);
  }

  start() {
    const daemon = this.launch();
    this.runs.push(daemon);
    this.ready = this.#supervise(daemon);
    return this.ready;
  }

  /** How often the logs of all its runs match. */
  count(pattern: RegExp) {
    return sum(this.runs, (run) => run.count(pattern));
  }

  async #supervise(daemon: Daemon) {
    await daemon.until(() => daemon.count(this.readyLine));
    daemon.expectOnLoopbackOnly();
    void daemon.ended.then(() => {
      if (daemon.child.killed) return;
      this.exits++;
      return this.start();
    });
  }
}

export function sum<T>(items: T[], countOf: (item: T) => number) {
  return items.reduce((total, item) => total + countOf(item), 0);
}
