import { test } from "vitest";
import { FOLLOWING, play } from "../../../../test/support/transcript.ts";

test("discovery and synchronization: it promises the epoch, takes the history, and serves after UPTODATE", () =>
  play(`
    elected peer
    peer < followerInfo 0:0
    peer > leaderInfo 2:0
    peer < ackEpoch 0:0
    peer > diff 1:1, proposal 1:1 /a, commit 1:1, ping
    peer < nothing                 # a Java leader would take any packet for the ack of NEWLEADER
    peer > newLeader 2:0
    peer < ack 2:0
    server looking /a
    peer > upToDate
    peer < ack 2:0
    server follower /a`));

test("discovery: it follows no leader of an epoch older than the one it has promised", () =>
  play(`
    elected peer
    peer < followerInfo 0:0
    peer > leaderInfo 5:0
    peer closes
    elected peer
    peer < followerInfo 5:0
    peer > leaderInfo 4:0
    peer < closed`));

test("synchronization: TRUNC removes what only the old leader proposed", () =>
  play(`${FOLLOWING}
    peer > proposal 1:1 /a, commit 1:1, proposal 1:2 /lost
    peer closes
    elected peer
    peer < followerInfo 1:0
    peer > leaderInfo 3:0
    peer < ackEpoch 1:2
    peer > trunc 1:1, proposal 2:1 /b, commit 2:1, newLeader 3:0, upToDate
    server follower /a /b`));

test("synchronization: SNAP replaces the tree", () =>
  play(`${FOLLOWING}
    peer > proposal 1:1 /old, commit 1:1
    peer closes
    elected peer
    peer > leaderInfo 2:0
    peer > snap 1:9 /a, proposal 1:10 /b, commit 1:10, newLeader 2:0, upToDate
    server follower /a /b`));

test("synchronization: at a gap in the history it comes again, and asks for a snapshot", () =>
  play(`
    elected peer
    peer > leaderInfo 2:0
    peer > diff 1:2, proposal 1:2 /b
    peer < followerInfo 2:0
    peer > leaderInfo 2:0
    peer < ackEpoch none`));

test("broadcast: it acks each proposal once that is on disk, and applies it once it is committed", () =>
  play(`${FOLLOWING}
    disk hangs
    peer > proposal 1:1 /a, proposal 1:2 /b
    peer < nothing
    disk answers
    peer < ack 1:1, ack 1:2
    server follower
    peer > commit 1:1
    server follower /a`));

test.each(["commit 1:1", "proposal 1:2 /b"])("broadcast: it leaves a leader that begins with %s", (packet) =>
  play(`${FOLLOWING}
    peer > ${packet}
    peer < closed
    server looking`),
);

test("a membership with no voter ends the link before it is logged", () =>
  play(`${FOLLOWING}
    peer > proposal 1:1 reconfig version=100000001, commitAndActivate 1:1
    peer < closed
    server looking`));

test("reconfig: a second change commits the first, which came in a snapshot", () =>
  play(
    `${FOLLOWING}
    peer closes
    elected peer
    peer > leaderInfo 1:0
    peer > snap 1:9 1,2,4@1:5
    voters 1,2,3 then 1,2,4
    peer > proposal 1:10 reconfig 1,2,4,5@1:10, newLeader 1:0 1,2,4,5@1:10, upToDate
    voters 1,2,4 then 1,2,4,5`,
    { reconfig: true },
  ));

test("reconfig: a second change commits the first, which came on an earlier link", () =>
  play(
    `${FOLLOWING}
    peer > proposal 1:1 reconfig 1,2,4@1:1
    peer closes
    elected peer
    peer > leaderInfo 1:0
    peer > diff 1:1, proposal 1:2 reconfig 1,2,4,5@1:2, newLeader 1:0 1,2,4,5@1:2, upToDate
    voters 1,2,4 then 1,2,4,5`,
    { reconfig: true },
  ));

test("reconfig: a snapshot that was copied from another ensemble proposes nothing", () =>
  play(
    `
    elected peer
    peer > leaderInfo 2:0
    peer > snap 1:9 /a 7,8,9@1:7
    server looking /a
    voters 1,2,3`,
    { reconfig: true },
  ));
