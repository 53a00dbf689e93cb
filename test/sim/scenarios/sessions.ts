/** Sessions through changes of leader: their timeouts, their deadlines and their end. */

import { FEATURES_VERSION } from "../../../src/core/zab/wire/features.ts";
import { CreateMode, Op } from "../../../src/protocol/codes.ts";
import type { SimClient } from "../client.ts";
import type { Machine } from "../machine.ts";
import { create, type Scenario, type Stage } from "./stage.ts";

const TIMEOUT_MS = 10_000;
const LONG_SESSIONS = { settings: { maxSessionTimeout: TIMEOUT_MS } };

function isLive(stage: Stage, sessionId: bigint | undefined): boolean {
  return stage.world.proposals.last.step.sessions.has(sessionId ?? 0n);
}

function resume(stage: Stage, client: SimClient, id: number): void {
  client.connect(`s${id}`);
  stage.until(`s${id} lets ${client.name} back in`, () => client.state === "open");
}

/** Deposes each leader after two seconds. The sessions must end within their timeout and the time without a leader. */
function flap(stage: Stage, sessionIds: (bigint | undefined)[], depose: (leader: Machine) => void): void {
  const { scheduler } = stage.world;
  const deadlineMs = scheduler.nowMs + TIMEOUT_MS + 500;
  let outageMs = 0;
  const isAnyLive = (): boolean => sessionIds.some((id) => isLive(stage, id));
  for (let left = 20; left > 0 && isAnyLive(); left--) {
    const fromMs = scheduler.nowMs;
    depose(stage.world.leader as Machine);
    stage.serve(1, 2, 3);
    outageMs += scheduler.nowMs - fromMs + 100;
    scheduler.runUntil(() => !isAnyLive(), 2000);
  }
  stage.expect("the dead clients' sessions have ended in time", scheduler.nowMs < deadlineMs + outageMs);
}

export const SESSIONS: readonly Scenario[] = [
  {
    name: "longer-timeout",
    what: "a session is resumed with a longer timeout, and then every member restarts",
    setup: LONG_SESSIONS,
    play(stage) {
      stage.serve(1, 2, 3);
      const client = stage.client(1, 400);
      client.timeoutMs = TIMEOUT_MS;
      resume(stage, client, 2);
      stage.losePower(1, 2, 3);
      stage.serve(1, 2, 3);
      stage.until("the session expires", () => !isLive(stage, client.session?.id));
    },
  },
  {
    name: "late-touch",
    what: "word of a session's last connection reaches the leader after its resume with a longer timeout",
    setup: { tickMs: 2000 },
    play(stage) {
      stage.serve(1, 2, 3);
      const client = stage.client(1, 4000);
      stage.call(client, { op: Op.ping });
      stage.server(1).clock.pause();
      client.timeoutMs = 20_000;
      resume(stage, client, 2);
      stage.wait(500);
      stage.server(1).clock.resume();
      stage.until("the session expires", () => !isLive(stage, client.session?.id));
    },
  },
  {
    name: "cut-off-from-zookeeper",
    what: "a follower is cut off from a leader that speaks ZooKeeper's dialect, for less than syncLimit",
    setup: { tickMs: 2000, featuresVersions: [FEATURES_VERSION, FEATURES_VERSION, 0] },
    play(stage) {
      stage.serve(1, 2, 3);
      stage.expectLeader(3);
      const client = stage.client(1, 4000);
      stage.isolate(1);
      stage.wait(1400);
      const ping = client.send({ op: Op.ping });
      stage.wait(500);
      stage.expect("the ping waits", !ping.answer);
      stage.world.network.heal();
      stage.until("the ping is answered", () => ping.answer);
    },
  },
  {
    name: "pausing-leaders",
    what: "each leader pauses in turn, while one dead client's connection has closed and another's has not",
    setup: LONG_SESSIONS,
    play(stage) {
      stage.serve(1, 2, 3);
      const [closed, silent] = [stage.client(1, TIMEOUT_MS), stage.client(3, TIMEOUT_MS)];
      closed.disconnect();
      flap(stage, [closed.session?.id, silent.session?.id], (leader) => {
        leader.clock.pause();
        stage.until("another leads", () => stage.world.leader !== leader);
        leader.clock.resume();
      });
    },
  },
  {
    name: "crashing-leaders",
    what: "each leader crashes in turn, the first of them with a dead client's session",
    setup: LONG_SESSIONS,
    play(stage) {
      stage.serve(1, 2, 3);
      const dead = stage.client(3, TIMEOUT_MS);
      dead.disconnect();
      stage.wait(200);
      flap(stage, [dead.session?.id], (leader) => leader.kill());
    },
  },
  {
    name: "heard-by-dead-leader",
    what: "a client that has long been silent is heard by the leader alone, which then crashes",
    setup: LONG_SESSIONS,
    play(stage) {
      stage.serve(1, 2, 3);
      const client = stage.client(3, TIMEOUT_MS);
      stage.wait(8000);
      stage.untilSent("deadlines", 3);
      stage.call(client, { op: Op.ping });
      stage.kill(3);
      stage.serve(1, 2);
      stage.until("the session expires", () => !isLive(stage, client.session?.id));
    },
  },
  {
    name: "resumed-after-table",
    what: "a session that the table shows without a connection is resumed, and the leader crashes before its next table",
    setup: { tickMs: 2000 },
    play(stage) {
      stage.serve(1, 2, 3);
      const client = stage.client(3, TIMEOUT_MS);
      client.disconnect();
      stage.wait(6000);
      stage.untilSent("deadlines", 3);
      resume(stage, client, 3);
      stage.kill(3);
      stage.until("the session expires", () => !isLive(stage, client.session?.id));
    },
  },
  {
    name: "close-after-move",
    what: "a closeSession is held up on its way to the leader, while its client resumes elsewhere and writes on",
    setup: { tickMs: 2000 },
    play(stage) {
      stage.serve(1, 2, 3);
      const client = stage.client(1, TIMEOUT_MS);
      stage.server(1).clock.pause();
      client.send({ op: Op.closeSession });
      stage.wait(20);
      resume(stage, client, 2);
      stage.call(client, create(CreateMode.ephemeral));
      stage.server(1).clock.resume();
      stage.wait(200);
      stage.expectPath("write of a moved session");
    },
  },
  {
    name: "many-ephemerals",
    what: "the leader crashes while a session loses its ephemerals in slices, and the client tries to come back",
    setup: { tuning: { maxClosedNodes: 2 } },
    play(stage) {
      const { proposals } = stage.world;
      stage.serve(1, 2, 3);
      const client = stage.client(1);
      for (let left = 30; left > 0; left--) stage.call(client, create(CreateMode.ephemeralSequential));
      const nodes = proposals.last.step.nodes.size;
      client.disconnect();
      stage.until("some have gone", () => proposals.last.step.nodes.size < nodes);
      stage.kill(3);
      stage.until("another leads", () => stage.world.leader);
      client.connect("s2");
      stage.until("the client hears that it has expired", () => !client.session);
      stage.until("all have gone", () => proposals.last.step.nodes.size === nodes - 30);
    },
  },
];
