/** A busy machine is not a dead one: full write load on a large tree, beside processes that want every core. */

import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { readdirSync, rmSync } from "node:fs";
import { availableParallelism } from "node:os";
import { join } from "node:path";
import type { Scenario } from "./rig.ts";
import { type Server, tiedLaunch } from "./servers.ts";

const SPINNERS_PER_CORE = 2;
const PURGE_INTERVAL_MS = 5000;
const KEPT_SNAPSHOTS = 3;

/** Zabra's line for a member that has given its leader up, which need not end the epoch. */
const LOOKING = /Looking for a leader/g;

/** Each has a session of its own, as each server has, since Linux may share the CPU out by session. */
function startSpinner() {
  const { command, args } = tiedLaunch(["sh", "-c", "while :; do :; done"]);
  return spawn(command, args, { detached: true, stdio: "ignore" });
}

/** Autopurge counts in hours, and ten minutes of snapshots would fill the disk. */
function purge(server: Server): void {
  const directory = join(server.dataDir, "version-2");
  const zxidOf = (name: string): bigint => BigInt(`0x${name.split(".")[1]}`);
  const newestFirst = (names: string[]) => names.sort((a, b) => Number(zxidOf(b) - zxidOf(a)));
  const snapshots = newestFirst(server.snapshots());
  const oldestKept = snapshots[KEPT_SNAPSHOTS - 1];
  if (!oldestKept) return;
  const logs = newestFirst(readdirSync(directory).filter((name) => /^log\.[\da-f]+$/.test(name)));
  const oldLogs = logs.filter((name) => zxidOf(name) <= zxidOf(oldestKept)).slice(1);
  for (const name of [...snapshots.slice(KEPT_SNAPSHOTS), ...oldLogs]) rmSync(join(directory, name));
}

/** It fails at an election, and so does the load if a connection closes. */
export const SATURATION: Scenario = {
  size: { of: "nodes", usual: 1_000_000 },
  run: (rig, keys) =>
    rig.withEnsemble({ servers: 3 }, async (ensemble) => {
      const { members } = ensemble;
      await ensemble.settle();
      await rig.load("fill", members, { keys });
      const { leader } = await ensemble.settle();
      const epoch = async () => BigInt(await leader.srvr("Zxid")) >> 32n;
      const epochBefore = await epoch();
      const looks = () => members.map((member) => member.log().match(LOOKING)?.length ?? 0);
      const looksBefore = looks();
      if (rig.kind === "zabra") assert.ok(Math.min(...looksBefore) > 0, `no member has logged ${LOOKING} at its start`);

      const spinners = Array.from({ length: SPINNERS_PER_CORE * availableParallelism() }, startSpinner);
      const purging = setInterval(() => members.filter(({ running }) => running).forEach(purge), PURGE_INTERVAL_MS);
      const load = { keys, connections: 32, depth: 32, seconds: rig.durations.seconds };
      const result = await rig.load("ops", members, load).finally(() => {
        clearInterval(purging);
        for (const spinner of spinners) spinner.kill("SIGKILL");
      });

      assert.ok(
        spinners.every(({ exitCode }) => exitCode === null),
        "a process that was to keep a core busy has ended",
      );
      const troubled = members.find((_, index) => looks()[index] !== looksBefore[index]);
      if (troubled) throw troubled.failure("looked for a leader");
      assert.equal(await epoch(), epochBefore, "there was an election");
      return {
        "write ops/s": result.ops_per_second,
        "write p99.9 ms": result.p999_ms,
        "write max ms": result.max_ms,
        "RSS MiB": ensemble.largestRssMib(),
      };
    }),
};
