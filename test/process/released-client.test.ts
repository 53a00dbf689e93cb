/** The client and the server of Zabra 0.2.0, each with the present one of the other. */

import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { connect } from "../../src/client/index.ts";
import { Relay } from "../support/client/relay.ts";
import { prepareEnsemble } from "../support/ensembles.ts";
import { releasedBin } from "../support/released.ts";
import { launch } from "../support/run.ts";

async function relayed(open: typeof connect, port: number) {
  const relay = await Relay.to(port);
  const zk = await open(relay.address);
  onTestFinished(() => zk.close().then(() => relay.close()));
  return { relay, zk };
}

async function expectToLearnLostResult({ relay, zk }) {
  relay.loseReplyWith = "/once-";
  expect(await zk.create("/once-", "", { sequential: true })).toMatchObject({ path: "/once-0000000000" });
  expect(relay.loseReplyWith).toBeUndefined();
}

test("the released client learns a lost result from this server", async () => {
  const released = await import(join(releasedBin(), "../../client/index.js"));
  const ensemble = await prepareEnsemble({ servers: 1 });
  await ensemble.start();
  await expectToLearnLostResult(await relayed(released.connect, ensemble.member(1).ports.client));
});

test("this client learns a lost result from the released server once it has resumed, and updates safely", async () => {
  const server = (await prepareEnsemble({ servers: 1 })).member(1);
  launch(process.execPath, [releasedBin(), "server", server.configFile]);
  const { relay, zk } = await relayed(connect, server.ports.client);
  relay.cut();
  await zk.sync();
  await expectToLearnLostResult({ relay, zk });
  await zk.create("/n", "old");
  const { data } = await zk.update("/n", async (data) => {
    if (`${data}` === "old") await zk.delete("/n").then(() => zk.create("/n", "new"));
    return `${data}+`;
  });
  expect(`${data}`).toBe("new+");
});
