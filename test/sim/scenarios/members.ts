/** An operator's ordinary day: a volume is replaced, and the list of members is edited. */

import { epochOf } from "../../../src/base/zxid.ts";
import type { Tree } from "../../../src/core/state/tree/tree.ts";
import { DataDirectory } from "../../../src/core/storage/directory.ts";
import { Notes } from "../../../src/core/storage/notes.ts";
import { Op } from "../../../src/protocol/codes.ts";
import { SUPER_USER } from "../checks/access.ts";
import { backupOf, restore } from "../restores.ts";
import { memberLine } from "../setup.ts";
import { check } from "../timeline.ts";
import { create, type Scenario, type Stage } from "./stage.ts";

const upTo = (count: number): number[] => Array.from({ length: count }, (_, index) => index + 1);

/** Server 5 has finished its election, so only its snapshot tells it that server 1 has been removed. */
function changeInSnapshot(stage: Stage): void {
  const rosterOf = (id: number) => stage.server(id).replica?.roster;
  stage.serve(1, 2, 3);
  stage.leaveBehind(5);
  stage.write(3, 20);
  const client = stage.client(3);
  client.authenticate(SUPER_USER);
  stage.start(5);
  stage.untilSent("leaderInfo", 3);
  stage.block(5, 3);
  client.send({ op: Op.reconfig, joining: null, leaving: "1", members: null, fromVersion: -1n });
  stage.until("the change is committed", () => rosterOf(3)?.committed.voters.length === 4);
  const version = rosterOf(3)?.committed.version ?? 0n;
  stage.world.network.heal();
  stage.crashAtEachDiskCall(5, () => stage.phaseOf(5) === "synced");
  stage.start(5);
  const hasTxn = (stage.server(5).replica?.database.loggedZxid ?? 0n) >= version;
  const hasMembers = (rosterOf(5)?.proposed ?? rosterOf(5)?.committed)?.version === version;
  check(hasMembers || !hasTxn, "no change is forgotten", () => "s5 has a reconfig in its tree, and not its members");
}

/** A leader has logged a reconfig alone, and the others have served for an epoch without it. */
function discardedChange(stage: Stage): void {
  stage.serve(1, 2, 3);
  const old = stage.world.leader?.id === 2 ? 2 : 3;
  const other = old === 2 ? 3 : 2;
  const proposed = () => stage.server(old).replica?.roster?.proposed;
  const client = stage.client(old);
  client.authenticate(SUPER_USER);
  stage.isolate(old);
  client.send({ op: Op.reconfig, joining: null, leaving: "1", members: null, fromVersion: -1n });
  stage.until("the change is proposed", proposed);
  stage.wait(100);
  stage.resetLink(1);
  stage.resetLink(other);
  stage.kill(old);
  stage.world.network.heal();
  stage.until("another server leads", () => stage.world.leader);
  stage.serve(1, other);
  stage.write(1, 20);
  stage.start(old);
  stage.crashAtEachDiskCall(old, () => stage.phaseOf(old) === "synced");
  stage.start(old);
  const hasSnapshot = epochOf(stage.server(old).replica?.database.loggedZxid ?? 0n) > 1;
  check(!hasSnapshot || !proposed(), "no discarded change returns", () => `s${old} proposes it in a later history`);
}

const FAR_BEHIND = { voters: 5, reconfig: true, tickMs: 2000, tuning: { windowBytes: 256 } };

export const MEMBERS: readonly Scenario[] = [
  {
    name: "replaced-volume",
    what: "of the two that have a write, one goes down and the other comes back empty",
    play(stage) {
      stage.leaveBehind(1);
      stage.serve(2, 3);
      stage.write(3);
      stage.kill(2, 3);
      stage.server(2).wipe();
      stage.start(1, 2);
      stage.wait(5000);
      stage.expect("s2 says what would accept the loss", stage.server(2).replica?.trouble?.includes("zabra recover"));
    },
  },
  {
    name: "four-new-members",
    what: "four empty servers start with a list of seven, while the three that have the data stand still",
    setup: { spares: 4 },
    play(stage) {
      stage.serve(1, 2, 3);
      stage.write(3);
      for (const id of [1, 2, 3]) stage.server(id).clock.pause();
      stage.restartWith(upTo(7), 4, 5, 6, 7);
      stage.wait(5000);
      for (const id of [1, 2, 3]) stage.server(id).clock.resume();
      stage.wait(5000);
      for (const id of [3, 2, 1]) stage.restartWith(upTo(7), id);
      stage.untilVoters(upTo(7));
    },
  },
  {
    name: "three-to-five",
    what: "two new servers and one old one have the new list, and are cut off from the other two",
    setup: { spares: 2 },
    play(stage) {
      const { network } = stage.world;
      stage.serve(1, 2, 3);
      // The first time the new ones are empty, and the second time they have caught up.
      for (let round = 0; round < 2; round++) {
        stage.partition([1, 4, 5], [2, 3]);
        stage.restartWith(upTo(5), 4, 5, 1);
        stage.wait(5000);
        stage.expectOneLeader();
        stage.write(2);
        network.heal();
        stage.serve(...upTo(5));
      }
      for (const id of [2, 3]) stage.restartWith(upTo(5), id);
      stage.untilVoters(upTo(5));
    },
  },
  {
    name: "list-cut-to-one",
    what: "a member that lacks a write is started alone, with only its own line",
    play(stage) {
      stage.leaveBehind(1);
      stage.serve(2, 3);
      stage.write(3);
      stage.kill(2, 3);
      stage.restartWith([1], 1);
      stage.wait(5000);
      stage.restartWith([1, 2, 3], 1);
    },
  },
  {
    name: "one-of-two",
    what: "one of two voters comes back empty, and the other has every write",
    setup: { voters: 2 },
    play(stage) {
      stage.serve(1, 2);
      stage.write(2);
      stage.kill(2);
      stage.server(2).wipe();
      stage.serve(1, 2);
    },
  },
  {
    name: "stale-members",
    what: "five are restored as three, and a member then hears first from the two that still have their old data",
    setup: { spares: 2 },
    play(stage) {
      const { machines, scheduler } = stage.world;
      stage.serve(1, 2, 3);
      stage.restartWith(upTo(5), ...upTo(5));
      stage.untilVoters(upTo(5));
      stage.write(1);
      stage.wait(200);
      const backup = backupOf(stage.server(1).replica?.tree as Tree);
      stage.kill(...upTo(5));
      // The history goes back, so the checkers are off.
      for (const machine of machines) Object.assign(machine, { isChecked: false }).excuses.push(/kept out/);
      for (const id of upTo(3)) {
        stage.server(id).install(upTo(3).map((voter) => memberLine(voter, "participant")));
        restore(stage.server(id), backup, 0);
        // An earlier release restores without an id, which would keep the two out by itself.
        const notes = new Notes(new DataDirectory(stage.server(id).readConfig(), stage.server(id).disk));
        notes.load();
        notes.set("ensembleId", undefined);
        stage.start(id);
      }
      stage.until("the three serve", () => upTo(3).every((id) => stage.server(id).isInQuorum));
      stage.partition([1, 2], [3, 4, 5]);
      stage.restartWith(upTo(5), 3, 4, 5);
      scheduler.runFor(5000);
      stage.expectOneLeader();
      stage.isOver = true;
    },
  },
  {
    name: "observer-promoted",
    what: "the leader dies for good while it makes an observer a voter",
    setup: { observers: 1, reconfig: true },
    play(stage) {
      stage.serve(1, 2, 3, 4);
      const client = stage.client(3);
      stage.slowDisk(3);
      client.authenticate(SUPER_USER);
      client.send({
        op: Op.reconfig,
        joining: memberLine(4, "participant"),
        leaving: null,
        members: null,
        fromVersion: -1n,
      });
      stage.until("s1 and s2 have the change", () => [1, 2].every((id) => stage.server(id).replica?.roster?.proposed));
      stage.kill(3);
      stage.until("s4 votes", () => stage.server(4).mode === "follower");
      stage.serve(1, 2, 4);
      stage.write(4);
    },
  },
  {
    name: "two-changes",
    what: "a follower is sent a second reconfig before the commit of the first, and must not forget the first",
    setup: { observers: 2, reconfig: true },
    play(stage) {
      stage.serve(1, 2, 3, 4, 5);
      stage.expectLeader(3);
      const [first, second] = [stage.client(3), stage.client(3)];
      const remove = (leaving: string) =>
        ({ op: Op.reconfig, joining: null, leaving, members: null, fromVersion: -1n }) as const;
      for (const client of [first, second]) client.authenticate(SUPER_USER);
      stage.wait(50);
      const rosterOf = (id: number) => stage.server(id).replica?.roster;
      first.send(remove("4"));
      stage.until("s1 and s2 have the first change", () => rosterOf(1)?.proposed && rosterOf(2)?.proposed);
      const version = rosterOf(1)?.proposed?.version;
      // The acks and the second request then reach the leader in one turn, and whole.
      stage.world.network.splitChance = 0;
      const { clock } = stage.server(3);
      clock.pause();
      stage.wait(30);
      second.send(remove("5"));
      stage.wait(10);
      let kept: bigint | undefined;
      stage.server(1).replica?.hub.listen({
        proposingMembership: () => {
          kept = rosterOf(1)?.committed.version;
        },
      });
      clock.resume();
      stage.until("s1 has the second change", () => kept !== undefined);
      check(kept === version, "no change is forgotten", () => "s1 saves the second change in place of the first");
      stage.until("s5 is removed", () => !rosterOf(3)?.committed.members.has(5));
    },
  },
  {
    name: "open-change-kept",
    what: "a follower with an open reconfig in its log returns to the same leader, and loses power",
    setup: { reconfig: true, tickMs: 2000 },
    play(stage) {
      stage.serve(1, 2, 3);
      const client = stage.client(3);
      client.authenticate(SUPER_USER);
      stage.wait(50);
      stage.block(1, 3);
      stage.server(2).disk.syncMs = () => 200;
      client.send({ op: Op.reconfig, joining: null, leaving: "1", members: null, fromVersion: -1n });
      client.send(create());
      const logOf = (id: number) => stage.server(id).replica?.database;
      stage.until("s1 has both on disk", () => (logOf(1)?.durableZxid ?? 0n) > (logOf(1)?.appliedZxid ?? 0n) + 1n);
      stage.resetLink(1);
      stage.world.network.unblock(stage.server(1).host, stage.server(3).host);
      stage.untilPhase(1, "synced");
      stage.losePower(1);
      stage.start(1);
      const { database, roster } = stage.server(1).replica ?? {};
      stage.expect(
        "s1 has the change in its log",
        database?.loggedZxid === stage.server(3).replica?.database.loggedZxid,
      );
      check(roster?.proposed, "no change is forgotten", () => "s1 has a reconfig txn, and not its members");
      stage.world.network.heal();
      stage.untilVoters([2, 3]);
    },
  },
  {
    name: "change-in-snapshot",
    what: "a follower loses power at each disk call of a SNAP that holds a reconfig",
    setup: FAR_BEHIND,
    play: changeInSnapshot,
  },
  {
    name: "change-in-zookeepers-snapshot",
    what: "the same under a leader that names no members with its SNAP",
    setup: { ...FAR_BEHIND, featuresVersions: [0, 0, 0] },
    play: changeInSnapshot,
  },
  {
    name: "discarded-change",
    what: "an old leader loses power at each disk call of a SNAP that discards its reconfig",
    setup: { ...FAR_BEHIND, voters: 3 },
    play: discardedChange,
  },
  {
    name: "unlisted-server",
    what: "a server that only its own list names gets no data, until a reconfig that needs its vote adds it",
    setup: { voters: 1, spares: 1, reconfig: true },
    play(stage) {
      stage.serve(1);
      stage.write(1);
      stage.restartWith([1, 2], 2);
      stage.wait(3000);
      check(stage.server(2).replica?.tree.lastZxid === 0n, "strangers stay out", () => "s2 has been sent the data");
      const client = stage.client(1);
      client.authenticate(SUPER_USER);
      client.send({
        op: Op.reconfig,
        joining: memberLine(2, "participant"),
        leaving: null,
        members: null,
        fromVersion: -1n,
      });
      stage.until("s1 has logged the change", () => {
        const { roster, database } = stage.server(1).replica ?? {};
        return roster?.proposed && database && database.durableZxid >= roster.proposed.version;
      });
      stage.kill(1, 2);
      stage.serve(1, 2);
      stage.untilVoters([1, 2]);
    },
  },
];
