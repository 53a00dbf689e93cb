/** What a leader may expect of a follower. Where a test runs on Apache ZooKeeper too, it shows that the rule is real. */

import { describe, expect, test } from "vitest";
import { makeZxid } from "../../src/base/zxid.ts";
import { zooKeepersPassword } from "../../src/core/sessions/ids.ts";
import { Op } from "../../src/protocol/codes.ts";
import { Reader, Writer } from "../../src/protocol/jute.ts";
import { finishSync, type PeerSocket, scriptLeader } from "../support/scripted-peer.ts";
import type { Kind, TestServer } from "../support/servers.ts";
import { waitFor } from "../support/wait.ts";

const zxid = (counter: number) => makeZxid(1, counter);

async function following(kind: Kind) {
  const scene = await scriptLeader(kind);
  scene.link.send("diff", 0n);
  await finishSync(scene.link);
  await scene.server.waitForMode("follower");
  return scene;
}

/** Opens a session in the txn with this counter, and resumes it on the server. */
async function admit(server: TestServer, link: PeerSocket, counter: number) {
  const sessionId = 0x0100_0000_0000_0007n;
  const txn = new Writer().long(sessionId).int(0).long(zxid(counter)).long(1n).int(Op.createSession).int(30_000);
  link.send("proposal", zxid(counter), txn.written());
  await link.expect("ack", zxid(counter));
  link.send("commit", zxid(counter));
  const connecting = server.connect({ sessionId, password: zooKeepersPassword(sessionId), timeoutMs: 30_000 });
  expect((await link.expect("revalidate")).data).toEqual(new Writer().long(sessionId).int(30_000).written());
  link.send("revalidate", -1n, new Writer().long(sessionId).boolean(true).written());
  if (server.kind === "zabra") {
    await link.expect("request");
    link.send("sync", 0n);
  }
  return connecting;
}

describe.for<Kind>(["zabra", "apache"])("%s", (kind) => {
  test("acks each proposal in order though it is committed, logs it verbatim, and outlives a wrong digest", async () => {
    const { server, link } = await following(kind);
    const txns: Buffer[] = [];
    link.socket.cork();
    for (let counter = 1; counter <= 50; counter++) {
      txns.push(link.propose(zxid(counter), counter === 49 ? 12345n : undefined));
      link.send("commit", zxid(counter));
    }
    link.socket.uncork();
    for (let counter = 1; counter <= 50; counter++) await link.expect("ack", zxid(counter));
    const logged = server.loggedBytes();
    expect(txns.filter((txn) => !logged.includes(txn))).toEqual([]);
    const client = await admit(server, link, 51);
    await waitFor(() => client.exists("/n50"));
  });

  test("is silent until its NEWLEADER ack, then echoes pings with the sessions that it has heard from", async () => {
    const { server, link } = await scriptLeader(kind);
    link.send("diff", 0n);
    link.send("ping", 0n);
    await finishSync(link);
    await server.waitForMode("follower");
    link.send("ping", zxid(7));
    expect((await link.expect("ping", zxid(7))).data).toEqual(Buffer.alloc(0));

    const client = await admit(server, link, 1);
    await client.exists("/");
    link.send("ping", zxid(8));
    expect((await link.expect("ping", zxid(8))).data).toEqual(
      new Writer().long(client.sessionId).int(30_000).written(),
    );

    // The follower checks the password, and names its own sessions.
    const impostor = await server.connect({ sessionId: client.sessionId, password: Buffer.alloc(16, 1) });
    expect(impostor.timeoutMs).toBe(0);
    server.connect().catch(() => undefined);
    const request = new Reader((await link.expect("request")).data);
    expect([request.long() >> 56n, request.int(), request.int()]).toEqual([2n, 0, Op.createSession]);
  });
});

describe("apache", () => {
  test("exits on a commit that is not for its oldest proposal", async () => {
    const { server, link } = await following("apache");
    link.propose(zxid(1));
    link.propose(zxid(2));
    link.send("commit", zxid(2));
    expect(await server.exited).toEqual({ code: 12, signal: null });
  });

  test("exits on a sync that begins with anything but DIFF, TRUNC or SNAP", async () => {
    const { server, link } = await scriptLeader("apache");
    link.send("ping", 0n);
    expect(await server.exited).toEqual({ code: 13, signal: null });
  });
});

describe("zabra", () => {
  test("passes over txns that a snapshot already holds, as a busy Java leader sends them", async () => {
    const { server, link } = await scriptLeader("zabra");
    link.sendSnapshot(zxid(2), ["/n1", "/n2"]);
    for (const counter of [1, 2, 3]) {
      link.propose(zxid(counter));
      link.send("commit", zxid(counter));
    }
    await finishSync(link);
    expect(await (await admit(server, link, 4)).children("/")).toEqual(["n1", "n2", "n3", "zookeeper"]);
  });

  test("asks for a snapshot after a gap in a DIFF, and hangs up on a later gap", async () => {
    const { link, accept } = await scriptLeader("zabra");
    link.send("diff", zxid(3));
    link.propose(zxid(1));
    link.propose(zxid(3));
    expect(await link.rest()).toEqual([]);
    const again = await accept();
    expect(again.lastZxid).toBe(-1n);
    again.link.sendSnapshot(zxid(3), []);
    await finishSync(again.link);
    again.link.propose(zxid(5));
    expect(await again.link.rest()).toEqual([]);
    expect((await accept()).lastZxid).toBe(zxid(3));
  });

  test("killed between a DIFF and NEWLEADER, leaves a directory that Apache ZooKeeper starts on", async () => {
    const { server, link, accept } = await scriptLeader("zabra");
    link.send("diff", zxid(1));
    link.propose(zxid(1));
    link.send("commit", zxid(1));
    await waitFor(() => server.loggedBytes().includes("/n1"));
    await server.kill();
    await server.restart("apache");
    expect((await accept()).lastZxid).toBe(zxid(1));
  });
});
