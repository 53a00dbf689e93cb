import { expect, test } from "vitest";
import { CreateMode } from "../../src/protocol/codes.ts";
import { expectUpgrades, resume, startWithLocalSessions } from "../support/local-sessions.ts";

test("a local session costs no txn, may write but own nothing, and is known only to its server", async () => {
  const pair = await startWithLocalSessions(["zabra", "zabra"], false);
  await (await pair[0].connect()).close();
  for (const [home, away] of [pair, pair.toReversed()]) {
    const client = await home.connect();
    await client.create(`/from${home.id}`);
    expect((await client.exists(`/from${home.id}`)).czxid).toBe(0x1_0000_0000n + BigInt(home.id));
    await expect(client.create("/held", "", CreateMode.ephemeral)).rejects.toThrow("EphemeralOnLocalSession");
    expect((await resume(client, away)).timeoutMs).toBe(0);
    expect((await resume(client, home)).sessionId).toBe(client.sessionId);
  }

  const silent = await pair[0].connect({ timeoutMs: 400, pings: false });
  await silent.closed;
  expect((await resume(silent, pair[0])).timeoutMs).toBe(0);
});

test("with upgrading, its first ephemeral makes it a session of the ensemble", async () => {
  await expectUpgrades(await startWithLocalSessions(["zabra", "zabra"], true));
});
