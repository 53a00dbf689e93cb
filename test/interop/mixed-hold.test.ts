/** Holding clients beside Apache ZooKeeper's members, which know nothing of it. */

import { setTimeout as delay } from "node:timers/promises";
import { describe, expect, test } from "vitest";
import { CreateMode } from "../../src/protocol/codes.ts";
import { prepareEnsemble, startLedByTwo } from "../support/ensembles.ts";
import { epochOf, leadWithOneOf } from "../support/leader-changes.ts";
import type { Kind, TestEnsemble, TestServer } from "../support/servers.ts";
import { waitFor } from "../support/wait.ts";
import type { WireClient } from "../support/wire.ts";
import { equalTrees, withClient } from "../support/writers.ts";

const SETTINGS = { clientHoldTime: 25_000, preAllocSize: 1024 };
const timeoutMs = 60_000;

function resumeAt(server: TestServer, { sessionId, password, lastZxid }: WireClient) {
  const resume = () => server.connect({ sessionId, password, lastZxidSeen: lastZxid, timeoutMs });
  return waitFor(resume, `server ${server.id} to take the session`);
}

/** Kills leaders until one of this kind leads. Among equal histories the highest id wins, which is the older member's. */
async function leadWith(ensemble: TestEnsemble, kind: Kind) {
  for (let attempt = 0; attempt < 20; attempt++) {
    const leader = await ensemble.waitForLeader();
    if (leader.kind === kind) return leader;
    await leader.kill();
    await ensemble.waitForLeader();
    await leader.start();
  }
  throw new Error(`No ${kind} server came to lead`);
}

/** Keeps ten writes in flight until the connection closes or `finish` is called. The Nth must make version N. */
async function keepWriting(server: TestServer, path: string) {
  const client = await server.connect({ timeoutMs });
  await client.create(path, "", CreateMode.ephemeral);
  const count = { sent: 0, answered: 0 };
  let isFinishing = false;
  const lane = async () => {
    for (; !isFinishing; count.answered++) {
      const number = ++count.sent;
      expect((await client.set(path, String(number))).version).toBe(number);
    }
  };
  const lanes = Promise.allSettled(Array.from({ length: 10 }, lane));
  await waitFor(() => count.answered > 20);
  return {
    /** Checks what ZooKeeper promises, and tells whether the connection was kept too. */
    async finish() {
      isFinishing = true;
      const errors = (await lanes).flatMap((result) => (result.status === "rejected" ? [result.reason] : []));
      expect(errors.filter(({ code }) => code !== "ConnectionLoss")).toEqual([]);
      const isKept = !client.socket.destroyed;
      const reader = isKept ? client : await resumeAt(server, client);
      await reader.sync();
      const { data, stat } = await reader.get(path);
      expect(stat.ephemeralOwner).toBe(client.sessionId);
      expect(String(data), "no write is skipped or repeated").toBe(String(stat.version));
      expect(stat.version).toBeGreaterThanOrEqual(count.answered);
      expect(stat.version).toBeLessThanOrEqual(count.sent);
      await reader.close();
      return isKept;
    },
  };
}

describe("beside a ZooKeeper member", () => {
  const older: Kind = "apache";

  test("sessions and writes outlive a leader of either kind, and neither kind is hurried", async () => {
    const silenceLimitMs = 2000;
    const settings = { ...SETTINGS, silenceLimitMs, syncLimit: 100 };
    const ensemble = await prepareEnsemble({ servers: ["zabra", "zabra", older], settings });
    const [one, two, old] = ensemble.members;
    await startLedByTwo(ensemble);
    for (const [kind, fault] of [
      ["zabra", "stop"],
      ["zabra", "kill"],
      [older, "kill"],
    ] as const) {
      const leader = await leadWith(ensemble, kind);
      const survivors = ensemble.members.filter((server) => server !== leader);
      const writers = await Promise.all(survivors.map((server) => keepWriting(server, `/at-${server.id}`)));
      if (kind === older) {
        // Only syncLimit applies to a member that does not know of the silence limit.
        const epoch = await epochOf(leader);
        await leader.pause();
        await delay(silenceLimitMs * 1.25);
        expect(await Promise.all([one.mode(), two.mode()])).toEqual(["follower", "follower"]);
        expect(await epochOf(one)).toBe(epoch);
      }
      await leader[fault]();
      const next = await ensemble.waitForLeader(survivors);
      const kept = await Promise.all(writers.map((writer) => writer.finish()));
      const mayKeep = leader !== old && next !== old;
      expect(kept, `after a ${fault}`).toEqual(survivors.map((server) => mayKeep && server !== old));
      await leader.start();
    }
    await ensemble.waitForLeader(ensemble.members);
    await equalTrees(ensemble.members);
  });

  test("the txn of a resume is applied quietly, live and from the log", async () => {
    const ensemble = await prepareEnsemble({ servers: ["zabra", "zabra", older], settings: SETTINGS });
    const [one, two, old] = ensemble.members;
    await startLedByTwo(ensemble);
    const bystander = await old.connect({ timeoutMs });
    let client = await one.connect({ timeoutMs });
    await client.create("/mine", "", CreateMode.ephemeral);
    await bystander.sync();
    const complaintsSince = (start: number) =>
      old
        .log()
        .slice(start)
        .match(/^.*(\b(warn|error)\b|Exception).*$/gim);

    const logged = old.log().length;
    for (const server of [two, one, old]) {
      const before = (await client.set("/mine", "")).mzxid;
      client = await resumeAt(server, client);
      expect((await client.set("/mine", "")).mzxid - before, "a txn lies between the two").toBe(2n);
    }
    await bystander.sync();
    expect((await bystander.exists("/mine")).version).toBe(6);
    expect(complaintsSince(logged)).toBeNull();

    await old.kill();
    const killed = old.log().length;
    await old.start();
    await ensemble.waitForLeader(ensemble.members);
    expect(old.log().slice(killed)).not.toMatch(/Getting a snapshot|by=SNAP/);
    expect((await equalTrees(ensemble.members)).get("/mine").stat.ephemeralOwner).toBe(client.sessionId);
  });

  test("a client that moves to it is never overtaken by a write that was held", { timeout: 300_000 }, async () => {
    const servers: Kind[] = ["zabra", "zabra", "zabra", "zabra", older];
    const ensemble = await prepareEnsemble({ servers, settings: SETTINGS });
    const [left, ...others] = ensemble.members;
    const old = others.pop();
    await Promise.all(others.map((server) => server.start()));
    await ensemble.waitForLeader();
    await ensemble.start();
    await withClient(left, (client) => client.create("/value"));

    // A Zabra leader logs the move and an older one does not, so each may lead as the client moves, and afterwards.
    for (const [atMove, atReturn] of [
      ["zabra", "zabra"],
      [older, "zabra"],
      ["zabra", older],
    ] as const) {
      await leadWith(ensemble, "zabra");
      const first = await leadWithOneOf(ensemble, others);
      const client = await left.connect({ timeoutMs });
      await left.pause();
      const stale = client.set("/value", "stale").catch((error) => error.code);

      await leadWith(ensemble, atMove);
      const moved = await resumeAt(old, client);
      const { version } = await moved.set("/value", "new");
      // The next leader does not know who owns the session.
      const successors = others.filter((server) => server !== first);
      if (atMove === atReturn) await leadWithOneOf(ensemble, successors);
      else await leadWith(ensemble, atReturn);
      left.resume();

      expect(await stale, `${atMove}, then ${atReturn}`).toBe("ConnectionLoss");
      await ensemble.waitForLeader(ensemble.members);
      expect((await equalTrees(ensemble.members)).get("/value")).toMatchObject({ data: "new", stat: { version } });
    }
  });
});
