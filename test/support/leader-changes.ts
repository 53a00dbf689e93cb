/** Takes the leader away again and again. Only the servers that a test names are its victims. */

import { expect } from "vitest";
import { zabra } from "./run.ts";
import type { TestEnsemble, TestServer } from "./servers.ts";
import { waitFor } from "./wait.ts";

const FAULTS = ["kill", "stop", "pause"] as const;

/** A zoo.cfg's usual timing, in place of the quick ticks of other tests. */
export const USUAL_TIMING = { tickTime: 2000, initLimit: 10, syncLimit: 5, silenceLimitMs: undefined };

export async function epochOf(server: TestServer) {
  return waitFor(async () => BigInt((await server.srvr()).Zxid) >> 32n, `server ${server.id} to serve`);
}

/** Hands the lead to one of `victims`, unless one has it. That is a change of leader too. */
export async function leadWithOneOf(ensemble: TestEnsemble, victims: TestServer[]) {
  const attempt = async () => {
    const leader = await ensemble.waitForLeader();
    if (victims.includes(leader)) return leader;
    expect(await zabra(["transfer-leader", leader.configFile, String(victims[0].id)])).toMatchObject({ code: 0 });
    return undefined;
  };
  return waitFor(attempt, "a leader that has no clients", 120_000);
}

/**
 * Kills, stops and pauses the leader in turn. `whileAway` is given the epoch that has ended, and the old leader comes
 * back when it has resolved.
 */
export async function changeLeaders(
  ensemble: TestEnsemble,
  victims: TestServer[],
  count: number,
  whileAway: (fault: (typeof FAULTS)[number], endedEpoch: bigint) => Promise<unknown>,
) {
  for (let change = 0; change < count; change++) {
    const fault = FAULTS[change % FAULTS.length];
    const leader = await leadWithOneOf(ensemble, victims);
    const epoch = await epochOf(leader);
    await leader[fault]();
    if (fault === "stop" && leader.kind !== "apache") expect(await leader.exited).toMatchObject({ code: 0 });
    await whileAway(fault, epoch);
    if (fault === "pause") leader.resume();
    else await leader.start();
  }
  await ensemble.waitForLeader(ensemble.members);
}
