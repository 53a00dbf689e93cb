import { rmSync } from "node:fs";
import { basename, join } from "node:path";
import { expect, test } from "vitest";
import { dataFiles } from "../support/data-files.ts";
import { prepareEnsemble, startLedByTwo } from "../support/ensembles.ts";
import { zabra } from "../support/run.ts";
import { waitFor } from "../support/wait.ts";

test("a standalone server whose newest log was deleted does not start, until the loss is accepted", async () => {
  const server = (await prepareEnsemble({})).member(1);
  for (const path of ["/first", "/second"]) {
    await server.start();
    await (await waitFor(() => server.connect())).create(path);
    await server.kill();
  }
  const newest = dataFiles(server, "log").at(-1);
  const note = join(server.dataDir, "version-2", "newestLog");
  rmSync(newest);
  for (const verb of ["server", "check"]) {
    const { code, stdout } = await zabra([verb, server.configFile]);
    expect([code, stdout]).toEqual([1, expect.stringMatching(`${basename(newest)}: .* missing.* delete ${note}`)]);
  }
  rmSync(note);
  await server.start();
  expect(await (await waitFor(() => server.connect())).children("/")).toEqual(["first", "zookeeper"]);
});

test("a member whose log volume was replaced elects no member that lags, and needs no command", async () => {
  const ensemble = await prepareEnsemble({ servers: 3, settings: ({ dataDir }) => ({ dataLogDir: `${dataDir}-log` }) });
  const [replaced, , lagging] = ensemble.members;
  const leader = await startLedByTwo(ensemble);
  const client = await leader.connect();
  await lagging.kill();
  await client.create("/acknowledged");
  await Promise.all([leader.kill(), replaced.kill()]);
  rmSync(`${replaced.dataDir}-log`, { recursive: true });

  await Promise.all([replaced.start(), lagging.start()]);
  expect(replaced.log()).toContain("newest txn log is gone");
  await ensemble.start();
  for (const server of ensemble.members) expect(await (await server.connect()).children("/")).toContain("acknowledged");
});
