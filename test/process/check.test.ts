/** `zabra check` passes only if the server then serves. */

import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { createServer } from "node:net";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { PROMETHEUS_PROVIDER } from "../support/admin.ts";
import { prepareEnsemble } from "../support/ensembles.ts";
import { zabra } from "../support/run.ts";

/** Kept for documentation, so no machine has it. It is only bound, never dialled. */
const FOREIGN_ADDRESS = "192.0.2.1";

async function occupy(port) {
  const squatter = createServer((socket) => socket.on("error", () => {}).end("hello")).listen(port, "127.0.0.1");
  onTestFinished(() => void squatter.close());
  await once(squatter, "listening");
}

const SET_UPS = {
  "a client address of another machine": [() => ({ clientPortAddress: FOREIGN_ADDRESS }), "EADDRNOTAVAIL"],
  "a peer address of another machine": [
    ({ ports }) => ({ standaloneEnabled: false, "server.1": `${FOREIGN_ADDRESS}:${ports.quorum}:${ports.election}` }),
    "EADDRNOTAVAIL",
  ],
  "one port for two things": [
    ({ ports }) => ({ "admin.enableServer": true, "admin.serverPort": ports.client }),
    "are both port",
  ],
  "another program on the client port": [({ ports }) => occupy(ports.client).then(() => ({})), "another program"],
  "another program on the metrics port": [
    async ({ ports }) => {
      await occupy(ports.metrics);
      const at = { "metricsProvider.httpHost": "127.0.0.1", "metricsProvider.httpPort": ports.metrics };
      return { "metricsProvider.className": PROMETHEUS_PROVIDER, ...at };
    },
    "another program",
  ],
  "a dataLogDir below a file": [
    ({ dataDir }) => {
      writeFileSync(join(dataDir, "file"), "");
      return { dataLogDir: join(dataDir, "file/logs") };
    },
    "not a directory",
  ],
};

test.each(Object.entries(SET_UPS))("%s fails check, as it fails the start", async (_, [settingsOf, cause]) => {
  const server = (await prepareEnsemble({})).member(1);
  server.configure(await settingsOf(server));
  const checked = await zabra(["check", server.configFile]);
  expect(checked).toMatchObject({ code: 1, stdout: expect.stringContaining(cause) });
  expect((await zabra(["server", server.configFile])).code).toBe(1);
});
