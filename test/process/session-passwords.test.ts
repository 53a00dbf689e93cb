import { readdirSync, readFileSync, rmSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { zooKeepersPassword } from "../../src/core/sessions/ids.ts";
import { CreateMode } from "../../src/protocol/codes.ts";
import { prepareEnsemble } from "../support/ensembles.ts";
import { zabra } from "../support/run.ts";
import { waitFor } from "../support/wait.ts";

const DAY_MS = 86_400_000;

const notePath = (server, name) => join(server.dataDir, "version-2", name);
const isComputable = ({ sessionId, password }) => password.equals(zooKeepersPassword(sessionId));

async function started(servers) {
  const ensemble = await prepareEnsemble({ servers });
  await ensemble.start();
  return ensemble;
}

async function open(server) {
  const client = await waitFor(() => server.connect({ timeoutMs: 60_000 }));
  client.destroy();
  return client;
}

async function resumes(server, { sessionId, password }) {
  const client = await waitFor(() => server.connect({ sessionId, password, timeoutMs: 60_000 }));
  client.destroy();
  return client.timeoutMs > 0;
}

test.for([1, 3])("on %i new servers, a lock's ephemeralOwner does not give its password away", async (servers) => {
  const ensemble = await started(servers);
  const holder = await ensemble.member(1).connect();
  await holder.create("/lock", "", CreateMode.ephemeral);
  const { ephemeralOwner: sessionId } = await holder.exists("/lock");
  holder.destroy();
  await Promise.all(ensemble.members.map((server) => server.kill()));
  await ensemble.start();
  for (const server of ensemble.members) {
    expect(await resumes(server, { sessionId, password: zooKeepersPassword(sessionId) })).toBe(false);
    expect(await resumes(server, holder)).toBe(true);

    const keyFile = notePath(server, "sessionKey");
    expect(statSync(keyFile).mode & 0o007).toBe(0);
    const key = readFileSync(keyFile, "utf8").trim();
    const others = readdirSync(notePath(server, "")).filter((name) => /^(log|snapshot)\./.test(name));
    const shown = [
      server.log(),
      await server.word("conf"),
      ...others.map((name) => readFileSync(notePath(server, name))),
    ];
    expect(shown.some((text) => text.includes(key))).toBe(false);
  }
});

test("two ensembles have different keys, and a member that lost its data gets its own ensemble's", async () => {
  const [ensemble, other] = await Promise.all([started(3), started(1)]);
  const keyOf = (server) => readFileSync(notePath(server, "sessionKey"), "utf8");
  expect(keyOf(ensemble.member(1))).not.toBe(keyOf(other.member(1)));
  const session = await open(ensemble.member(1));
  const wiped = ensemble.member(2);
  await wiped.kill();
  rmSync(notePath(wiped, ""), { recursive: true });
  await wiped.start();
  expect(await resumes(wiped, session)).toBe(true);
  expect(isComputable(await open(wiped))).toBe(false);
});

test("a member that has lost only the key does not start, and so cannot end the sessions", async () => {
  const ensemble = await started(3);
  const [one, two] = ensemble.members;
  const session = await open(two);
  await two.stop();
  rmSync(notePath(two, "sessionKey"));
  await expect(two.start()).rejects.toThrow("sessionKey is missing or damaged");
  writeFileSync(notePath(two, "sessionKey"), readFileSync(notePath(one, "sessionKey")));
  await ensemble.start();
  expect(await resumes(two, session)).toBe(true);
});

test.for([1, 3])("an upgrade of %i servers ends no session, and keeps the way back for seven days", async (count) => {
  const ensemble = await started(Array(count).fill("released"));
  const sessions = [await open(ensemble.member(1))];
  for (const server of ensemble.members) {
    await server.restart("zabra");
    sessions.push(await open(server));
    for (const session of sessions) expect(await resumes(server, session)).toBe(true);
  }
  expect(sessions.every(isComputable)).toBe(true);

  for (const server of ensemble.members) {
    const policy = () => readFileSync(notePath(server, "sessionPasswords"), "utf8");
    const keyedFromMs = await waitFor(() => Number(policy()), "no member to be awaited");
    expect(Math.round((keyedFromMs - Date.now()) / DAY_MS)).toBe(7);
  }
  await Promise.all(ensemble.members.map((server) => server.kill()));
  for (const server of ensemble.members) writeFileSync(notePath(server, "sessionPasswords"), `${Date.now()}\n`);
  await ensemble.start();
  sessions.push(await open(ensemble.member(1)));
  expect(isComputable(sessions.at(-1))).toBe(false);
  for (const server of ensemble.members) {
    for (const session of sessions) expect(await resumes(server, session)).toBe(true);
  }
});

test("a new ensemble goes over to ZooKeeper's passwords when an older member joins", async () => {
  const ensemble = await prepareEnsemble({ servers: ["zabra", "zabra", "released"] });
  const [one, two, old] = ensemble.members;
  await Promise.all([one.start(), two.start()]);
  await ensemble.waitForLeader([one, two]);
  await old.start();
  await ensemble.waitForLeader();
  for (const server of [one, two]) expect(await resumes(old, await open(server))).toBe(true);
});

test("a backup holds no key, and an ensemble that is restored from it shares a new one at once", async () => {
  const ensemble = await started(3);
  const [one, , three] = ensemble.members;
  await open(one);
  const key = readFileSync(notePath(one, "sessionKey"), "utf8").trim();
  const file = join(ensemble.directory, "backup");
  expect(await zabra(["backup", one.configFile, file])).toMatchObject({ code: 0 });
  expect(readFileSync(file).includes(key)).toBe(false);
  await Promise.all(ensemble.members.map((server) => server.kill()));
  for (const server of ensemble.members) {
    rmSync(notePath(server, ""), { recursive: true });
    expect(await zabra(["restore", file, server.configFile])).toMatchObject({ code: 0 });
  }
  await ensemble.start();
  const session = await open(one);
  expect([isComputable(session), await resumes(three, session)]).toEqual([false, true]);
});
