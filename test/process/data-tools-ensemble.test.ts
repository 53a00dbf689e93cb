import { existsSync, readdirSync, readFileSync, renameSync, writeFileSync } from "node:fs";
import { basename, join } from "node:path";
import { expect, test } from "vitest";
import { CreateMode } from "../../src/protocol/codes.ts";
import { dataFiles, inBatches, serversForTest } from "../support/data-files.ts";
import { zabra } from "../support/run.ts";
import { waitFor } from "../support/wait.ts";

test("a backup taken under load restores into three servers, and a running client is told of its expiry", async () => {
  const ensemble = await serversForTest({ servers: 3 });
  const leader = await ensemble.start();
  const follower = ensemble.members.find((member) => member !== leader);
  const client = await leader.connect();
  await client.create("/load");
  await client.create("/lock", "", CreateMode.ephemeral);
  const acknowledged: string[] = [];
  const write = async () =>
    acknowledged.push(await client.create("/load/n", "x".repeat(200), CreateMode.persistentSequential));
  await inBatches(3000, write);
  let isLoaded = true;
  const load = (async () => {
    while (isLoaded) await inBatches(20, write);
  })();
  const file = join(ensemble.directory, "backup");
  const earlier = [...acknowledged];
  expect(await zabra(["backup", follower.configFile, file])).toMatchObject({ code: 0 });
  isLoaded = false;
  await load;
  await client.create("/later");

  await follower.stop();
  const moveDataAway = ({ dataDir }) => renameSync(join(dataDir, "version-2"), join(dataDir, "old"));
  moveDataAway(follower);
  const refused = await zabra(["restore", file, follower.configFile]);
  expect([refused.code, refused.stderr]).toEqual([1, expect.stringMatching(/A server answers on .*zabra repair/)]);
  expect(existsSync(join(follower.dataDir, "version-2"))).toBe(false);

  const others = ensemble.members.filter((member) => member !== follower);
  await Promise.all(others.map((member) => member.kill()));
  others.forEach(moveDataAway);
  for (const { code, stdout } of await Promise.all(
    ensemble.members.map((m) => zabra(["restore", file, m.configFile])),
  )) {
    expect([code, stdout]).toEqual([0, expect.stringContaining("in epoch 1000001")]);
  }
  await ensemble.start();
  const { sessionId, password, lastZxid } = client;
  for (const member of ensemble.members) {
    expect((await member.connect({ sessionId, password, lastZxidSeen: lastZxid })).timeoutMs).toBe(0);
    const fresh = await member.connect();
    expect(await fresh.children("/")).toEqual(["load", "zookeeper"]);
    const restored = (await fresh.children("/load")).map((name) => `/load/${name}`);
    expect(restored.length).toBeGreaterThanOrEqual(earlier.length);
    expect(restored).toEqual(acknowledged.slice(0, restored.length));
    await fresh.close();
  }
});

test("repair sets a damaged member's data aside, and it rejoins without voting on what it forgot", async () => {
  const ensemble = await serversForTest({ servers: 3, settings: { preAllocSize: 64 } });
  const leader = await ensemble.start();
  const [damaged, lagging] = ensemble.members.filter((member) => member !== leader);
  const repair = () => zabra(["repair", damaged.configFile]);
  expect(await repair()).toMatchObject({ code: 1, stderr: expect.stringContaining("is running") });

  // Only the leader and the member that is about to forget them hold these writes.
  await lagging.stop();
  const client = await leader.connect();
  await inBatches(50, (index) => client.create(`/n${index}`));
  await Promise.all([leader.kill(), damaged.kill()]);
  const [log] = dataFiles(damaged, "log");
  const content = readFileSync(log).fill("!", 1000, 1004);
  writeFileSync(log, content);
  const refusal = await zabra(["server", damaged.configFile]);
  expect([refusal.code, refusal.stdout]).toEqual([1, expect.stringContaining(`zabra repair ${damaged.configFile}`)]);

  expect(await repair()).toMatchObject({ code: 0 });
  const directory = join(damaged.dataDir, "version-2");
  expect(readdirSync(directory).sort()).toEqual(["acceptedEpoch", "repairing", "set-aside-1"]);
  expect(readFileSync(join(directory, "set-aside-1", basename(log))).equals(content)).toBe(true);
  expect((await zabra(["check", damaged.configFile])).stderr).toContain("a repair is under way");

  await Promise.all([damaged.start(), lagging.start()]);
  await damaged.restart();
  // An election that is not held gives no sign, so it gets several times as long as one takes.
  await expect(waitFor(async () => (await lagging.mode()) !== "looking", "a leader", 1500)).rejects.toThrow();
  expect((await zabra(["backup", lagging.configFile, join(ensemble.directory, "backup")])).code).toBe(1);
  await ensemble.start();
  expect(existsSync(join(directory, "repairing"))).toBe(false);
  expect(await (await damaged.connect()).children("/")).toHaveLength(51);
});
