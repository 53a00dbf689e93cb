/** Faults that last, slow disks and links, and handovers. The times are ZooKeeper's usual ones, and are checked. */

import { repeat } from "../../../src/base/turn.ts";
import { Op } from "../../../src/protocol/codes.ts";
import type { CreateRequest, Request } from "../../../src/protocol/requests.ts";
import { blockQuorumPort } from "../lasting-faults.ts";
import { create, type Scenario, type Stage } from "./stage.ts";

const USUAL = { tickMs: 2000, settings: { syncLimit: 5 } };

function big(): Request {
  return { ...(create() as CreateRequest), data: Buffer.alloc(20_000) };
}

function within(stage: Stage, limitMs: number, what: string, condition: () => unknown): void {
  const startMs = stage.world.scheduler.nowMs;
  stage.until(what, condition);
  const tookMs = Math.round(stage.world.scheduler.nowMs - startMs);
  stage.expect(`${what} within ${limitMs} ms, not ${tookMs}`, tookMs <= limitMs);
}

/** Servers 1 and 2 serve, and one of them leads. */
function othersServe(stage: Stage): () => boolean {
  const others = [stage.server(1), stage.server(2)];
  return () => others.every(({ isInQuorum }) => isInQuorum) && others.some(({ mode }) => mode === "leader");
}

function epochOf(stage: Stage, id: number): number | undefined {
  return stage.server(id).replica?.database.currentEpoch;
}

function transfer(stage: Stage, askedId: number, target: number): void {
  const { replica, clock } = stage.server(askedId);
  clock.run(() => replica?.peer?.requestTransfer(target, (cause) => stage.expect(`none says "${cause}"`, false)));
  within(stage, 60, `all serve under s${target}`, () =>
    stage.world.members.every((member) => member.replica?.peer?.leaderId === target),
  );
}

export const LIVENESS: readonly Scenario[] = [
  {
    name: "silent-leader",
    what: "the leader stands still, and then finds that the others have gone on",
    setup: USUAL,
    play(stage) {
      stage.serve(1, 2, 3);
      stage.write(3);
      stage.server(3).clock.pause();
      within(stage, 1300, "the others serve", othersServe(stage));
      stage.server(3).clock.resume();
    },
  },
  {
    name: "own-pause",
    what: "all the servers stand still at once, as on a suspended host",
    setup: USUAL,
    play(stage) {
      stage.serve(1, 2, 3);
      stage.wait(500);
      for (const { clock } of stage.world.machines) clock.pause();
      stage.wait(30_000);
      for (const { clock } of stage.world.machines) clock.resume();
      stage.wait(3000);
      stage.expect("there was no election", epochOf(stage, 3) === 1);
    },
  },
  {
    name: "slow-disks",
    what: "each fsync takes 1.5 s, and the followers stop reading while they wait",
    setup: { ...USUAL, tuning: { windowBytes: 65_536, maxUnsyncedBytes: 64 } },
    play(stage) {
      stage.serve(1, 2, 3);
      stage.wait(500);
      for (const { disk } of stage.world.machines) disk.syncMs = () => 1500;
      stage.write(3);
      stage.expect("there was no election", epochOf(stage, 3) === 1 && stage.server(3).mode === "leader");
    },
  },
  {
    name: "bad-link",
    what: "a follower's links fail again and again",
    setup: USUAL,
    play(stage) {
      stage.serve(1, 2, 3);
      for (let count = 0; count < 10; count++) {
        stage.isolate(2);
        stage.wait(900 + 150 * count);
        stage.world.network.heal();
        stage.wait(30 * count);
      }
      stage.serve(1, 2, 3);
      stage.expect("there was no election", epochOf(stage, 3) === 1);
    },
  },
  {
    name: "hung-disk",
    what: "the leader's fsync hangs",
    play(stage) {
      stage.serve(1, 2, 3);
      stage.server(3).disk.hang();
      stage.write(1);
      stage.until("the others serve", othersServe(stage));
      stage.wait(2000);
      const { replica, clock } = stage.server(3);
      stage.expect("s3 runs, and says what is wrong", !clock.paused && replica?.trouble?.includes("disk"));
      stage.write(1);
      stage.server(3).disk.answer();
    },
  },
  {
    name: "hung-idle-disk",
    what: "the best candidate's disk hangs while it has nothing to write, and then the leader restarts",
    setup: USUAL,
    play(stage) {
      stage.serve(1, 2);
      stage.serve(1, 2, 3);
      stage.write(2);
      stage.wait(500);
      stage.server(3).disk.hang();
      stage.kill(2);
      stage.start(2);
      within(stage, 1500, "the others serve", othersServe(stage));
      stage.expect("s3 runs", !stage.server(3).clock.paused);
      stage.server(3).disk.answer();
    },
  },
  {
    name: "blocked-quorum-port",
    what: "the member with the latest history wins each election, and nobody can connect to it",
    setup: USUAL,
    play(stage) {
      stage.serve(1, 2, 3);
      stage.writeAlone(3);
      stage.kill(1, 2, 3);
      stage.world.network.heal();
      blockQuorumPort(stage.server(3));
      stage.start(1, 2, 3);
      within(stage, 3500, "the others serve", othersServe(stage));
      stage.serve(1, 2, 3);
    },
  },
  {
    name: "half-heard-candidate",
    what: "nobody can connect to the best candidate, and the next best is linked to only one voter of the quorum",
    setup: { voters: 5 },
    play(stage) {
      stage.serve(1, 2, 3);
      stage.serve(1, 2, 3, 4, 5);
      stage.writeAlone(3);
      stage.world.network.heal();
      blockQuorumPort(stage.server(3));
      stage.partition([5], [2, 4]);
      stage.wait(20);
      within(stage, 5000, "the quorum serves", () => [1, 2, 4].every((id) => stage.server(id).isInQuorum));
    },
  },
  {
    name: "deaf-leader",
    what: "the leader can send but not receive",
    setup: USUAL,
    play(stage) {
      stage.serve(1, 2, 3);
      stage.write(3);
      stage.wait(500);
      for (const id of [1, 2]) stage.world.network.block(stage.server(id).host, stage.server(3).host);
      within(stage, 2000, "the others serve", othersServe(stage));
    },
  },
  {
    name: "slow-sync",
    what: "a snapshot and the writes made meanwhile each take longer than initLimit to cross the link",
    setup: { tuning: { windowBytes: 256 } },
    play(stage) {
      const { network, proposals } = stage.world;
      stage.leaveBehind(1);
      const client = stage.client(3);
      for (let count = 0; count < 30; count++) stage.call(client, big());
      const writing = repeat(client.host.clock, 100, () => client.send(big()));
      // About 400 kB a second to server 1, under 200 kB a second of writes.
      network.windowBytes = 4096;
      stage.server(1).host.extraLatencyMs = 9;
      stage.start(1);
      stage.until("s1 serves", () => stage.server(1).isInQuorum);
      const lag = proposals.last.zxid - (stage.server(1).replica?.tree.lastZxid ?? 0n);
      stage.expect(`s1 serves once it has caught up, not ${lag} txns behind`, lag < 8n);
      stage.wait(1000);
      writing.cancel();
      stage.expect("s1 joined at its first try", stage.server(1).replica?.elections?.lookingCount === 1);
      stage.server(1).host.extraLatencyMs = 0;
    },
  },
  {
    name: "slow-first-sync",
    what: "a new leader needs a follower whose snapshot takes longer than initLimit",
    setup: { tuning: { windowBytes: 256 } },
    play(stage) {
      stage.leaveBehind(1);
      const client = stage.client(3);
      for (let count = 0; count < 40; count++) stage.call(client, big());
      stage.kill(2);
      stage.world.network.windowBytes = 4096;
      stage.server(1).host.extraLatencyMs = 9;
      stage.serve(1, 3);
      stage.server(1).host.extraLatencyMs = 0;
    },
  },
  {
    name: "handover",
    what: "the lead goes round under writes, and then its holder stops",
    setup: { ...USUAL, observers: 1 },
    play(stage) {
      stage.serve(1, 2, 3, 4);
      for (const [asked, target] of [
        [3, 1],
        [4, 2],
        [1, 3],
      ] as const) {
        const writing = stage.keepWriting(target);
        stage.wait(10);
        transfer(stage, asked, target);
        writing.cancel();
      }
      stage.server(3).stop();
      within(stage, 60, "the others serve", othersServe(stage));
      stage.expect("nobody looked for a leader", stage.server(1).replica?.elections?.lookingCount === 1);
      stage.until("s3 has stopped", () => !stage.server(3).replica);
    },
  },
  {
    name: "handover-deadlines",
    what: "one client is long dead at a handover, and another has just been heard from by a follower",
    setup: USUAL,
    play(stage) {
      const sessions = () => stage.world.proposals.last.step.sessions;
      stage.serve(1, 2, 3);
      const [dead, heard] = [stage.client(1, 10_000), stage.client(1, 10_000)];
      const [deadId, heardId] = [...sessions()] as [bigint, bigint];
      dead.disconnect();
      heard.host.clock.pause();
      stage.wait(6000);
      heard.host.clock.resume();
      stage.call(heard, { op: Op.exists, path: "/", watch: false });
      stage.wait(2500);
      // The leader never reads this follower's last answers.
      stage.world.network.block(stage.server(1).host, stage.server(3).host);
      stage.call(heard, { op: Op.exists, path: "/", watch: false });
      heard.disconnect();
      transfer(stage, 3, 2);
      const handedOverMs = stage.world.scheduler.nowMs;
      within(stage, 3000, "the dead client's session ends", () => !sessions().has(deadId));
      stage.wait(handedOverMs + 9900 - stage.world.scheduler.nowMs);
      stage.expect("the other session has its whole timeout", sessions().has(heardId));
    },
  },
];
