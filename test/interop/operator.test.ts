import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { hex } from "../../src/base/zxid.ts";
import { prepareWithClientAddresses } from "../support/admin.ts";
import { zabra } from "../support/run.ts";
import { clientForTest, exportToFile } from "../support/subtrees.ts";
import { waitFor } from "../support/wait.ts";

test("status, top, end-session, history and backup --at work under an Apache ZooKeeper leader", async () => {
  const ensemble = await prepareWithClientAddresses({ servers: ["apache", "apache", "zabra"] });
  onTestFinished(() => ensemble.stop());
  const [follower, leader, own] = ensemble.members;
  await Promise.all([follower.start(), leader.start()]);
  await ensemble.waitForLeader();
  expect(await ensemble.start()).toBe(leader);

  const status = await zabra(["status", "--server", follower.address, "--json"]);
  expect([status.code, JSON.parse(status.stdout).map(({ role }) => role)]).toEqual([
    0,
    ["follower", "leader", "follower"],
  ]);
  const { silent } = JSON.parse((await zabra(["top", "--server", own.address, "--json"])).stdout);
  expect(silent.map(({ server }) => server)).toEqual([follower.address, leader.address]);
  expect(follower.log() + leader.log()).not.toContain("Len error");

  const zk = await clientForTest(follower.address);
  const { stat } = await zk.create("/lock", "held", { ephemeral: true });
  expect(await zabra(["end-session", own.configFile, hex(zk.sessionId)])).toMatchObject({ code: 0 });
  await waitFor(() => zk.state === "expired");
  expect((await zabra(["history", leader.configFile, "/lock"])).stdout).toMatch(
    /create {2}\/lock\n.*its session expired/,
  );
  const backup = join(ensemble.directory, "backup");
  expect(await zabra(["backup", leader.configFile, backup, "--at", hex(stat.czxid), "--allow-stale"])).toMatchObject({
    code: 0,
  });
  await exportToFile("/lock", "--backup", backup);
});
