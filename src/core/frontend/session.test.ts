import { test } from "vitest";
import { FOLLOWING, play } from "../../../test/support/transcript.ts";

const CONNECTED = `${FOLLOWING}
  client > connect
  peer < request createSession
  peer > proposal 1:1, commit 1:1
  peer < ack 1:1
  client < connected`;

test("writes overlap on their way, and each read sees just the writes that were sent before it", () =>
  play(`${CONNECTED}
    client > exists /a, create /a, exists /a, exists /b, create /b, exists /b
    client < exists NoNode
    peer < request create, request create
    peer > proposal 1:2, proposal 1:3, commit 1:2, commit 1:3
    client < create Ok, exists Ok, exists NoNode, create Ok, exists Ok`));

test("a read behind a sync sees what the leader committed before it answered", () =>
  play(`${CONNECTED}
    client > sync /, exists /a
    peer < request sync
    peer > proposal 1:2 /a, commit 1:2
    client < nothing
    peer > sync
    client < sync Ok, exists Ok`));

test("an event comes before the reply that shows the change", () =>
  play(`${CONNECTED}
    client > exists /a watch, create /a
    peer < request create
    peer > proposal 1:2, commit 1:2
    client < exists NoNode, event /a, create Ok`));

test("another client's txn answers nothing", () =>
  play(`${CONNECTED}
    client > create /a
    peer > proposal 1:2 /b, commit 1:2
    client < nothing`));

test("a connection does not outlive a Java leader, which would not tell that its client has moved", () =>
  play(`${CONNECTED}
    client > create /a
    peer closes
    client < closed`));

test("a client that comes during an election waits for the next leader", () =>
  play(`${FOLLOWING}
    peer closes
    client > connect
    elected peer
    peer > leaderInfo 2:0
    peer > diff 0:0, newLeader 2:0, upToDate
    peer < followerInfo 1:0, ackEpoch 0:0, ack 2:0, ack 2:0, request sync
    client < nothing
    peer > sync
    peer < request createSession
    peer > proposal 2:1, commit 2:1
    client < connected`));
