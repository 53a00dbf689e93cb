import { expect, test } from "vitest";
import { CreateMode } from "../../src/protocol/codes.ts";
import { expectUpgrades, resume, startWithLocalSessions } from "../support/local-sessions.ts";
import { waitFor } from "../support/wait.ts";

test("a local session costs no txn, may write but own nothing, and is known only to its server", async () => {
  const pair = await startWithLocalSessions(["zabra", "zabra"], false);
  await (await pair[0].connect()).close();
  for (const [home, away] of [pair, pair.toReversed()]) {
    const client = await home.connect();
    await client.create(`/from${home.id}`);
    // Between the two creates the leader logs the attempt to resume elsewhere.
    expect((await client.exists(`/from${home.id}`)).czxid).toBe(home.id === 1 ? 0x1_0000_0001n : 0x1_0000_0003n);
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

test("a reply comes from its own request, when a client comes back and uses an xid again", async () => {
  const pair = await startWithLocalSessions(["zabra", "zabra"], false);
  const [follower, leader] = (await pair[0].mode()) === "leader" ? pair.toReversed() : pair;
  await (await follower.connect()).create("/cas");
  const first = await follower.connect();
  await leader.pause();
  first.set("/cas", "first").catch(() => undefined);
  await waitFor(async () => /queued=1/.test(await follower.word("cons")), "the write to be on its way");
  const answer = resume(first, follower).then((second) => second.set("/cas", "second", 7));
  await first.closed;
  leader.resume();
  await expect(answer).rejects.toThrow("BadVersion");
});
