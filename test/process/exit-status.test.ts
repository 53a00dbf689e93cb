/** Every command that ends by itself, on a locked ensemble: twice in a row, with a member down, and interrupted. */

import { once } from "node:events";
import { mkdirSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { createServer, type Socket } from "node:net";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { hex } from "../../src/base/zxid.ts";
import { lockDirectory } from "../../src/node/directory-lock.ts";
import { prepareWithClientAddresses } from "../support/admin.ts";
import { serversForTest } from "../support/data-files.ts";
import { launch, zabra } from "../support/run.ts";
import { ZABRA_BIN } from "../support/servers.ts";
import { AS_OWNER, clientForTest, exportToFile, OWNER } from "../support/subtrees.ts";
import { waitFor } from "../support/wait.ts";

const LOCKED = { "enforce.auth.enabled": true, "enforce.auth.schemes": "digest" };

/** Each row is the statuses of so many runs, one after the other, and the command. */
async function expectStatuses(rows: [number[], ...string[]][]) {
  for (const [statuses, ...words] of rows) {
    for (const status of statuses) {
      const { code, stdout, stderr } = await zabra(words, { input: "addauth digest owner:secret\nls /\n" });
      expect.soft(code, `${words.join(" ")}\n${stderr}`).toBe(status);
      expect.soft(stderr).not.toMatch(/^ +at /m);
      if (status !== 0) expect.soft(stdout + stderr, words.join(" ")).not.toBe("");
    }
  }
}

test("on a locked ensemble, twice in a row, and with members down", async () => {
  const ensemble = await prepareWithClientAddresses({ servers: 3, settings: LOCKED });
  onTestFinished(() => ensemble.stop());
  const leader = await ensemble.start();
  const [next, other] = ensemble.members.filter((member) => member !== leader);
  const zk = await clientForTest(leader.address, OWNER);
  await zk.create("/app");
  const at = ["--server", leader.address];
  const exported = await exportToFile("/app", ...at, ...AS_OWNER);
  const backup = join(ensemble.directory, "backup");

  const [anonymous, owner] = [await zabra(["status", ...at]), await zabra(["status", ...at, ...AS_OWNER])];
  expect(anonymous).toMatchObject({ code: 2, stderr: expect.stringMatching(/other members.*--auth/) });
  expect([owner.code, owner.stdout.match(/leader|follower/g)]).toEqual([0, ["leader", "follower", "follower"]]);
  expect(await zabra(["top", ...at])).toMatchObject({ code: 2, stdout: expect.stringMatching(/other member.*--auth/) });
  await expectStatuses([
    [[1], "cli", ...at, "ls", "/"],
    [[1], "export", "/app", ...at],
    [[1], "import", exported, ...at],
    [[1], "trace", ...at, "set", "/app", "x"],
    [[0], "top", ...at, ...AS_OWNER],
  ]);

  await other.kill();
  await expectStatuses([
    [[2, 2], "status", ...at, ...AS_OWNER],
    [[2, 2], "top", ...at, ...AS_OWNER],
    [[0, 0], "cli", "--server", ensemble.connectString],
    [[0, 1], "trace", "--server", `${leader.address},${other.address}`, ...AS_OWNER, "create", "/traced"],
    [[0, 0], "export", "/app", "--server", ensemble.connectString, ...AS_OWNER],
    [[0, 0], "import", exported, "--to", "/copy", "--server", ensemble.connectString, ...AS_OWNER],
    [[0, 0], "backup", next.configFile, backup],
    [[1], "backup", other.configFile, backup],
    [[0, 0], "inspect", backup],
    [[0, 0], "history", other.configFile, "/app"],
    [[0, 0], "check", other.configFile],
    [[1], "end-session", other.configFile, hex(zk.sessionId)],
    [[0, 1], "end-session", next.configFile, hex(zk.sessionId)],
    [[1], "transfer-leader", leader.configFile, `${other.id}`],
    [[0, 0], "transfer-leader", leader.configFile, `${next.id}`],
    [[1], "server", leader.configFile],
    [[1], "restore", backup, other.configFile],
    [[1], "recover", other.configFile],
    [[1], "repair", leader.configFile],
    [[0, 0], "repair", other.configFile],
  ]);

  await leader.kill();
  await next.waitForMode("looking");
  await expectStatuses([
    [[1], "status", "--server", next.address, ...AS_OWNER],
    [[1], "top", "--server", next.address, ...AS_OWNER],
    [[1], "cli", "--server", next.address, "--timeout", "300"],
    [[1], "backup", next.configFile, backup],
    [[1], "transfer-leader", next.configFile],
  ]);
  await next.stop();
  leader.configure({ dataDir: join(ensemble.directory, "new") });
  mkdirSync(join(ensemble.directory, "new"));
  writeFileSync(join(ensemble.directory, "new", "myid"), `${leader.id}`);
  await expectStatuses([
    [[0, 0], "recover", next.configFile],
    [[0, 1], "restore", backup, leader.configFile],
  ]);
});

test("a command that is interrupted does not exit with 0, and leaves nothing behind", async () => {
  const ensemble = await serversForTest({});
  const server = await ensemble.start();
  const zk = await clientForTest(server.address);
  const exported = await exportToFile("/", "--server", server.address);
  const start = (...words: string[]) => launch(process.execPath, [ZABRA_BIN, ...words]);
  const statusAfterSignal = async ({ child, ended }: ReturnType<typeof start>) => {
    child.kill("SIGINT");
    return (await ended).code ?? child.signalCode;
  };

  const script = start("cli", "--server", server.address);
  script.child.stdin.write("create -e /held\n");
  await script.printed(/Created/);
  expect([await statusAfterSignal(script), await zk.exists("/held")]).toEqual([130, null]);
  await zk.close();
  await server.stop();

  // In the server's place, these take a request and never finish their answer.
  let asked = 0;
  const stall = (answer: string) => (socket: Socket) =>
    socket
      .on("error", () => {})
      .once("data", (request) => {
        if (`${request}` === "backup\n") socket.write(answer);
        asked++;
      });
  const lock = await lockDirectory(server.dataDir);
  lock.onConnection = stall("ok 0x1\nZKSN");
  const port = createServer(stall("")).listen(server.ports.client, "127.0.0.1");
  onTestFinished(() => {
    lock.release();
    port.close();
  });
  await once(port, "listening");
  const at = ["--server", server.address];
  const unfinished = () => readdirSync(ensemble.directory).filter((name) => name.startsWith("backup"));
  for (const words of [
    ["status", ...at],
    ["top", ...at],
    ["cli", ...at, "ls", "/"],
    ["trace", ...at, "create", "/a"],
    ["export", "/", ...at, ...AS_OWNER],
    ["import", exported, ...at],
    ["end-session", server.configFile, "0x1"],
    ["transfer-leader", server.configFile],
    ["backup", server.configFile, join(ensemble.directory, "backup")],
  ]) {
    const before = asked;
    const command = start(...words);
    await waitFor(() => (words[0] === "backup" ? unfinished().length > 0 : asked > before), words[0]);
    expect(readFileSync(`/proc/${command.child.pid}/cmdline`, "utf8")).not.toContain("owner:secret");
    expect([130, "SIGINT"], words[0]).toContain(await statusAfterSignal(command));
  }
  expect(unfinished()).toEqual([]);
});
