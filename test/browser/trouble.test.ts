import { readFileSync, writeFileSync } from "node:fs";
import { expect, onTestFinished, test } from "vitest";
import { ADMIN_ON, prepareWithClientAddresses } from "../support/admin.ts";
import { startLedByTwo } from "../support/ensembles.ts";
import { faultyDisk } from "../support/faulty-disk.ts";
import { zabra } from "../support/run.ts";
import { waitFor } from "../support/wait.ts";
import { memberRow, open, overflowing, page, textOf } from "./rig.ts";

async function prepareThree() {
  const ensemble = await prepareWithClientAddresses({ servers: 3, settings: ADMIN_ON });
  onTestFinished(() => ensemble.stop());
  return ensemble;
}

test("a repair shows on the member's own page and on another's, until it is over", async () => {
  const ensemble = await prepareThree();
  const [repaired, other, third] = ensemble.members;
  await ensemble.start();
  await Promise.all([repaired.stop(), third.stop()]);
  await zabra(["repair", repaired.configFile]);
  await repaired.start();
  await open(repaired);
  await textOf("#status [role=alert]").toContain("It is under repair");
  await open(other);
  await memberRow(repaired).toContain("It is under repair");
  await third.start();
  await memberRow(repaired).toMatch(/^1 127\.0\.0\.1 follower/);
});

test("a member with another history shows as refused, readably on a phone", async () => {
  const ensemble = await prepareThree();
  const [first, second, stranger] = ensemble.members;
  const config = readFileSync(stranger.configFile);
  stranger.configure({ "server.1": undefined, "server.2": undefined, "server.3": undefined });
  await Promise.all([first.start(), second.start()]);
  await ensemble.waitForLeader([first, second]);
  await stranger.start();
  await ensemble.waitForLeader([stranger]);
  for (const member of [first, stranger]) await (await member.connect()).create(`/of-${member.id}`);
  await stranger.stop();
  writeFileSync(stranger.configFile, config);
  await stranger.start();
  await page.setViewportSize({ width: 390, height: 800 });
  await open(first);
  await memberRow(stranger).toMatch(/It is kept out.* looking/);
  expect(await overflowing()).toEqual([]);
});

test("a hung disk shows on the leader's page", async () => {
  const ensemble = await prepareThree();
  const hung = ensemble.member(3);
  const disk = faultyDisk(hung);
  const leader = await startLedByTwo(ensemble);
  await open(leader);
  disk.hang();
  await (await leader.connect()).create("/a");
  await textOf(`#members tbody tr:nth-child(${hung.id}) .trouble`).toMatch(/disk/i);
});

test("members whose maxClientCnxns is used up look healthy, and the limit is named", async () => {
  const ensemble = await prepareThree();
  const [shown, full] = [ensemble.member(1), ensemble.member(3)];
  full.configure({ maxClientCnxns: 2 });
  await startLedByTwo(ensemble);
  for (let held = 0; held < 2; held++) await waitFor(() => full.connect());
  await expect(full.connect()).rejects.toThrow();
  await open(shown);
  await memberRow(full).toMatch(/maxClientCnxns.* follower 1 0x/);
  await textOf("[role=alert]").toBe("");
});
