import { expect } from "vitest";
import { CreateMode } from "../../src/protocol/codes.ts";
import { prepareEnsemble } from "./ensembles.ts";
import type { Kind, TestServer } from "./servers.ts";
import { waitFor } from "./wait.ts";
import type { WireClient } from "./wire.ts";

/** A follower and its leader. */
export async function startWithLocalSessions(kinds: [Kind, Kind], localSessionsUpgradingEnabled: boolean) {
  const settings = { localSessionsEnabled: true, localSessionsUpgradingEnabled };
  const ensemble = await prepareEnsemble({ servers: [...kinds, "zabra"], settings });
  const pair = ensemble.members.slice(0, 2);
  await Promise.all(pair.map((server) => server.start()));
  await ensemble.waitForLeader();
  return pair;
}

export function resume({ sessionId, password }: WireClient, server: TestServer, timeoutMs = 30_000) {
  return server.connect({ sessionId, password, timeoutMs });
}

export async function expectUpgrades(pair: TestServer[]) {
  for (const [home, away] of [pair, pair.toReversed()]) {
    // One timeout throughout: a late touch from the server that it left would bring the earlier one back.
    const client = await home.connect({ timeoutMs: 3000 });
    await client.create(`/lasting${home.id}`);
    expect((await resume(client, away)).timeoutMs).toBe(0);
    await client.create("/held", "", CreateMode.ephemeral);

    const watcher = await home.connect();
    expect((await watcher.exists("/held", true)).ephemeralOwner).toBe(client.sessionId);
    client.destroy();
    const moved = await resume(client, away, 3000);
    expect(moved.sessionId).toBe(client.sessionId);
    moved.destroy();
    await waitFor(() => watcher.events.length > 0, "the upgraded session to expire");
    expect(await watcher.exists("/held")).toBeUndefined();
  }
}
