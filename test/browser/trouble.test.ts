import { onTestFinished, test } from "vitest";
import { ADMIN_ON, prepareWithClientAddresses } from "../support/admin.ts";
import { zabra } from "../support/run.ts";
import { memberRow, open, textOf } from "./rig.ts";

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
  await textOf("#status [role=alert]").toContain("Its data is set aside");
  await open(other);
  await memberRow(repaired).toContain("Its data is set aside");
  await third.start();
  await memberRow(repaired).toMatch(/^1 127\.0\.0\.1 follower/);
});
