import { expect, test } from "vitest";
import { Op } from "../../src/protocol/codes.ts";
import { prepareEnsemble } from "../support/ensembles.ts";

test("a server without a quorum serves reads to those who ask, and drops them when it has one again", async () => {
  const ensemble = await prepareEnsemble({ servers: 3, jvmFlags: ["-Dreadonlymode.enabled=true"] });
  const [one, two] = ensemble.members;
  await Promise.all([one.start(), two.start()]);
  await ensemble.waitForLeader();
  const writer = await one.connect({ readOnly: true });
  await writer.create("/kept", "k");
  expect([writer.readOnly, await one.word("isro")]).toEqual([false, "rw"]);

  await two.kill();
  await one.waitForMode("read-only");
  expect(await one.word("isro")).toBe("ro");
  await expect(one.connect()).rejects.toThrow("ConnectionLoss");
  const logged = one.loggedBytes();
  const reader = await one.connect({ readOnly: true });
  expect([reader.readOnly, String((await reader.get("/kept")).data)]).toEqual([true, "k"]);
  await expect(reader.set("/kept", "no")).rejects.toThrow("NotReadOnly");
  await expect(reader.ok({ op: Op.multi, parts: [] })).rejects.toThrow("NotReadOnly");
  await expect(reader.sync()).rejects.toThrow("NotReadOnly");
  // It cannot tell whether a session of the ensemble still lives, so it must not call it expired.
  const { sessionId, password } = writer;
  await expect(one.connect({ sessionId, password, readOnly: true })).rejects.toThrow("ConnectionLoss");
  expect(one.loggedBytes().equals(logged)).toBe(true);

  await two.start();
  await reader.closed;
  await ensemble.waitForLeader();
  const resumed = await one.connect({ sessionId, password, readOnly: true });
  expect([resumed.sessionId, resumed.readOnly]).toEqual([sessionId, false]);
  await resumed.set("/kept", "written");
});
