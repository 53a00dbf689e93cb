import { test } from "vitest";
import { LEADING, play } from "../../../../test/support/transcript.ts";

test("discovery and synchronization: its epoch is above every promise, and it leads once a quorum has its history", () =>
  play(`
    elected server
    peer > followerInfo 7:0
    peer < leaderInfo 8:0
    peer > ackEpoch 0:0
    peer < diff 0:0, newLeader 8:0
    server looking
    peer > ack 8:0
    peer < upToDate
    server leader`));

test("discovery: it gives way to a follower with a later history", () =>
  play(`
    elected server
    peer > followerInfo 3:0
    peer < leaderInfo 4:0
    peer > ackEpoch 3:1
    peer < closed
    server looking`));

test("synchronization: a follower is sent what it lacks, as committed", () =>
  play(`${LEADING}
    peer > request 0:0 createSession, request 0:0 createSession
    peer closes
    elected server
    peer > followerInfo 1:0
    peer > ackEpoch 1:1
    peer < leaderInfo 2:0, diff 1:2, proposal 1:2, commit 1:2, newLeader 2:0`));

test("broadcast: it commits in order, what a quorum has acknowledged", () =>
  play(`${LEADING}
    peer > request 0:0 createSession, request 0:0 createSession
    peer < proposal 1:1, proposal 1:2
    peer > ack 1:1
    peer < commit 1:1
    peer > ack 1:2
    peer < commit 1:2`));

test("broadcast: it counts itself only once its own disk has the txn", () =>
  play(`${LEADING}
    disk hangs
    peer > request 0:0 createSession
    peer > ack 1:1
    peer < proposal 1:1
    disk answers
    peer < commit 1:1`));

test("a sync waits for earlier proposals, and for a quorum to answer a later ping", () =>
  play(`${LEADING}
    peer > request 0:0 createSession, request 0:0 sync
    peer > ack 1:1
    peer < proposal 1:1, commit 1:1
    peer > ping, ping
    peer < sync`));

test("it steps down when it loses its quorum", () =>
  play(`${LEADING}
    peer closes
    server looking`));

test("a learner's request cannot pass for the leader's own change of members", () =>
  play(`${LEADING}
    peer > request 0:0 reconfig version=100000001, request 0:0 reconfig version=100000002
    peer > ack 1:2
    peer < proposal 1:1, proposal 1:2, commit 1:1, commit 1:2
    server leader`));
