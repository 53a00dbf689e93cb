import { spawn } from "node:child_process";
import { once } from "node:events";
import { connect } from "node:net";
import { text } from "node:stream/consumers";
import { expect, onTestFinished, test } from "vitest";
import { dataFiles, inBatches, serversForTest } from "../support/data-files.ts";
import { launch } from "../support/run.ts";
import { ZABRA_BIN } from "../support/servers.ts";
import { waitFor } from "../support/wait.ts";

test("clients that would use up the descriptors are refused with one line, and the member still writes and rejoins", async () => {
  const settings = { maxClientCnxns: 0, snapCount: 10, "nio.sessionlessCnxnTimeout": 600_000 };
  const ensemble = await serversForTest({ servers: 3, settings });
  const [server, ...others] = ensemble.members;
  const command = ['ulimit -n 128 && exec "$@"', "sh", process.execPath, ZABRA_BIN, "server", server.configFile];
  const { child, ended, printed } = launch("sh", ["-c", ...command]);
  await Promise.all(others.map((member) => member.start()));
  const client = await waitFor(() => server.connect());

  const crowd = Array.from({ length: 200 }, () =>
    connect(server.ports.client, "127.0.0.1")
      .on("error", () => {})
      .resume(),
  );
  onTestFinished(() => crowd.forEach((socket) => void socket.destroy()));
  await waitFor(() => crowd.filter((socket) => socket.closed).length >= 200 - 128);
  for (let index = 0; dataFiles(server, "snapshot").length < 4; index++) await client.create(`/n${index}`);
  // The two that are left are a quorum only if this one can open links to the one that restarts.
  await others[0].kill();
  await others[1].restart();
  await waitFor(async () => ["leader", "follower"].includes(await others[1].mode()));
  await printed(/Refusing clients/);

  for (const socket of crowd) socket.destroy();
  await waitFor(() => server.connect());
  child.kill();
  const { code, stdout } = await ended;
  expect([code, stdout.match(/Refusing clients/g).length]).toEqual([0, 1]);
});

/** An audited server whose log nobody reads yet, after writes whose lines are 20 kB each. */
async function behindStalledReader(writes: number) {
  const server = (await serversForTest({ settings: { "audit.enable": true } })).member(1);
  const child = spawn(process.execPath, [ZABRA_BIN, "server", server.configFile]);
  const exited = once(child, "exit");
  onTestFinished(() => void child.kill("SIGKILL"));
  const client = await waitFor(() => server.connect());
  const path = await client.create("/".padEnd(20_000, "n"));
  await inBatches(writes, () => client.set(path, ""));
  return { server, child, exited };
}

test("a stalled log reader costs a bounded number of lines, which are counted, and the exit writes the rest", async () => {
  const { server, child, exited } = await behindStalledReader(1200);
  expect(Number((await server.mntr()).zk_dropped_log_lines)).toBeGreaterThan(300);
  child.kill();
  const log = await text(child.stdout);
  const arrived = log.match(/Audit .*operation=setData/g).length;
  const dropped = Number(/Dropped log lines.* lines=(\d+)/.exec(log)[1]);
  expect(arrived).toBeGreaterThan(800);
  // The lines about the stop may be among the dropped.
  expect(arrived + dropped - 1200).toBeOneOf([0, 1, 2, 3]);
  expect([log.includes("Stopped"), await exited]).toEqual([true, [0, null]]);
});

test("a log reader that never returns does not keep the server from exiting", async () => {
  const { child, exited } = await behindStalledReader(100);
  const complaint = text(child.stderr);
  child.kill();
  expect([await exited, await complaint]).toEqual([[0, null], expect.stringMatching(/^Dropped \d+ log lines/)]);
});
