import { execFile, spawnSync } from "node:child_process";
import { fileURLToPath } from "node:url";
import { expect, test } from "vitest";
import { ZABRA_BIN } from "../support/servers.ts";

const RUNNER = fileURLToPath(new URL("../conformance/kazoo/run", import.meta.url));
const MODULES = "kazoo.tests, pytest, pytest_timeout, mock";
const PACKAGES = "python3-kazoo python3-pytest python3-pytest-timeout python3-mock";

test("kazoo's own lock and election tests pass against a Zabra ensemble", async () => {
  if (spawnSync("/usr/bin/python3", ["-c", `import ${MODULES}`]).status !== 0) {
    throw new Error(`This test needs kazoo and its tests: apt-get install ${PACKAGES}`);
  }
  const env = {
    ZK_SERVER_CMD: `'${process.execPath}' '${ZABRA_BIN}' server`,
    SUITE_TIMEOUT: "110",
    // Below the ports that the other tests pick from.
    ZOOKEEPER_PORT_OFFSET: "11000",
  };
  const { error, output } = await new Promise((resolve) => {
    execFile(RUNNER, ["test_lock.py", "test_election.py"], { env: { ...process.env, ...env } }, (error, out, err) => {
      resolve({ error, output: out + err });
    });
  });
  expect(error, output).toBeNull();
  expect(output).toMatch(/^[1-9]\d* passed, 0 failed, 0 skipped$/m);
});
