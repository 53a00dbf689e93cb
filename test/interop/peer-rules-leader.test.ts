/** What a follower may expect of a leader. Where a test runs on Apache ZooKeeper too, it shows that the rule is real. */

import { describe, expect, test } from "vitest";
import { makeZxid } from "../../src/base/zxid.ts";
import { zooKeepersPassword } from "../../src/core/sessions/ids.ts";
import { encodeGreeting } from "../../src/core/zab/election/vote.ts";
import { Code, Op } from "../../src/protocol/codes.ts";
import { Writer } from "../../src/protocol/jute.ts";
import type { Request } from "../../src/protocol/requests.ts";
import {
  acknowledgeNext,
  PeerSocket,
  SCRIPTED_SESSION as SESSION,
  scriptFollower,
  scriptServingFollower,
} from "../support/scripted-peer.ts";
import { type Kind, peerAddress } from "../support/servers.ts";
import { waitFor } from "../support/wait.ts";
import { OPEN_ACL } from "../support/wire.ts";

const zxid = (counter: number) => makeZxid(1, counter);
const create = (path: string): Request => ({ op: Op.create, path, data: null, acl: OPEN_ACL, flags: 0 });
const SYNC: Request = { op: Op.sync, path: "/" };

describe.for<Kind>(["zabra", "apache"])("%s", (kind) => {
  test("gives each forwarded write one txn and one commit, answers syncs between them, and moves sessions", async () => {
    const { server, link } = await scriptServingFollower(kind);
    link.forward(SESSION, 1, create("/a"));
    link.forward(SESSION, 2, create("/a"));
    link.forward(SESSION, 3, SYNC);
    link.forward(SESSION, 4, SYNC);
    link.forward(SESSION, 5, create("/b"));
    expect([await link.proposal(), await link.proposal(), await link.proposal()]).toMatchObject([
      { zxid: zxid(2), cxid: 1, op: Op.create },
      { zxid: zxid(3), cxid: 2, op: Op.error, code: Code.NodeExists },
      { zxid: zxid(4), cxid: 5, op: Op.create },
    ]);
    for (const counter of [2, 3, 4]) link.send("ack", zxid(counter));
    await link.expect("commit", zxid(2));
    await link.expect("commit", zxid(3));
    await link.expect("sync");
    await link.expect("sync");
    await link.expect("commit", zxid(4));

    const expectResumeRecord = async (sessionId: bigint) => {
      if (kind !== "zabra") return;
      expect(await acknowledgeNext(link)).toMatchObject({ op: Op.error, code: Code.Ok, sessionId });
    };
    // Waiting for the txn also answers the pings by which Zabra makes sure that it still leads.
    const refused = expectResumeRecord(SESSION).then(() => acknowledgeNext(link));
    await server.connect({ sessionId: SESSION, password: zooKeepersPassword(SESSION), timeoutMs: 60_000 });
    link.forward(SESSION, 6, create("/c"));
    expect(await refused).toMatchObject({ op: Op.error, code: Code.SessionMoved });
    for (const [sessionId, isLive] of [[SESSION + 1n, false] as const, [SESSION, true] as const]) {
      link.send("revalidate", -1n, new Writer().long(sessionId).int(60_000).written());
      // One that the leader does not know may be the follower's local session, so its resume is logged too.
      await expectResumeRecord(sessionId);
      expect((await link.expect("revalidate")).data).toEqual(new Writer().long(sessionId).boolean(isLive).written());
    }
    link.forward(SESSION, 7, create("/c"));
    expect(await acknowledgeNext(link)).toMatchObject({ op: Op.create, path: "/c" });

    // In Zabra no ping's answer brings a deadline forward, since it may be about an earlier connection.
    if (kind === "zabra") return;
    // A ping's answer sets the timeout, and then the leader alone ends the session.
    link.answersPings = false;
    link.send("ping", (await link.expect("ping")).zxid, new Writer().long(SESSION).int(400).written());
    link.answersPings = true;
    expect(await acknowledgeNext(link)).toMatchObject({ op: Op.closeSession, sessionId: SESSION, paths: [] });
  });

  test("states the membership in votes and NEWLEADER, and calls a lower id back", async () => {
    const scene = await scriptServingFollower(kind, { settings: { reconfigEnabled: true } });
    const { ensemble, server, votes, newLeader, electionLinks } = scene;
    const lines = ensemble.members.map((member) => `server.${member.id}=${peerAddress(member)}:participant\n`).join("");
    expect([votes[0].config, String(newLeader.data)]).toEqual([`${lines}version=0`, `${lines}version=100000000`]);

    const earlier = [...electionLinks];
    const dialled = await PeerSocket.dial(server.ports.election);
    dialled.socket.write(encodeGreeting(1, { host: "127.0.0.1", port: ensemble.member(1).ports.election }));
    await waitFor(() => [dialled, ...earlier].every(({ isClosed }) => isClosed), "both links to close");
    await waitFor(() => electionLinks.length > earlier.length, "a call back");
  });
});

describe("apache", () => {
  test("drops a follower that speaks before its NEWLEADER ack, and one that skips an ack", async () => {
    const { link, join } = await scriptServingFollower("apache", { settings: { syncLimit: 10 } });
    const early = await join(3, zxid(1));
    early.answersPings = false;
    early.send("ping", 0n, Buffer.alloc(0));
    expect(await early.rest()).not.toContain("upToDate");

    link.forward(SESSION, 1, create("/a"));
    link.forward(SESSION, 2, create("/b"));
    await link.proposal();
    link.send("ack", (await link.proposal()).zxid);
    expect(await link.rest()).toEqual([]);
  });
});

describe("zabra", () => {
  test("sends only committed txns before NEWLEADER, holds the rest until UPTODATE, and takes acks of a DIFF", async () => {
    const { link, join, votes } = await scriptServingFollower("zabra");
    link.forward(SESSION, 1, create("/committed"));
    await acknowledgeNext(link);
    link.forward(SESSION, 2, create("/in-flight"));
    await link.proposal();

    const late = await join(3);
    await late.expect("diff", zxid(2));
    for (const counter of [1, 2]) {
      await late.expect("proposal", zxid(counter));
      await late.expect("commit", zxid(counter));
    }
    await late.expect("newLeader", zxid(0));
    link.send("ack", zxid(3));
    await link.expect("commit", zxid(3));
    // Releases differ in whether and when they ack the txns of a DIFF.
    late.send("ack", zxid(1));
    late.send("ack", zxid(0));
    late.answersPings = false;
    await late.expect("upToDate");
    late.answersPings = true;
    late.send("ack", zxid(0));
    late.send("ack", zxid(2));
    expect(await acknowledgeNext(late)).toMatchObject({ zxid: zxid(3), path: "/in-flight" });
    // Without reconfigEnabled, a version in a vote would restart Java's election.
    expect(votes.filter(({ config }) => !config.endsWith("\nversion=0"))).toEqual([]);
  });

  test("gives a truncated forwarded request an error txn of its own", async () => {
    const { link } = await scriptServingFollower("zabra");
    link.forward(SESSION, 1, { op: Op.create, raw: new Writer().string("/cut").written() });
    expect(await acknowledgeNext(link)).toMatchObject({ zxid: zxid(2), cxid: 1, code: Code.MarshallingError });
    link.forward(SESSION, 2, create("/whole"));
    expect(await acknowledgeNext(link)).toMatchObject({ zxid: zxid(3), path: "/whole" });
  });

  test("stepping down, answers no sync that follows a write which it has dropped", async () => {
    const { server, link } = await scriptServingFollower("zabra");
    link.forward(SESSION, 1, create("/last"));
    await link.proposal();
    const stopped = server.stop();
    await server.waitForMode("down");
    // It steps down one timer after its client port has closed. The second ping from now is from a later timer.
    link.answersPings = false;
    await link.answerWaitingPings();
    for (let left = 2; left > 0; left--) link.send("ping", (await link.expect("ping")).zxid, Buffer.alloc(0));
    link.answersPings = true;
    link.forward(SESSION, 2, create("/dropped"));
    link.forward(SESSION, 3, SYNC);
    link.send("revalidate", -1n, new Writer().long(SESSION).int(60_000).written());
    link.answersPings = false;
    link.send("ping", (await link.expect("ping")).zxid, Buffer.alloc(0));
    link.answersPings = true;
    link.send("ack", zxid(2));
    expect(await link.rest()).toEqual(["commit"]);
    await stopped;
  });

  test("drops a follower that speaks before its NEWLEADER ack", async () => {
    const { link } = await scriptFollower("zabra");
    link.send("ping", 0n, Buffer.alloc(0));
    expect(await link.rest()).not.toContain("upToDate");
  });
});
