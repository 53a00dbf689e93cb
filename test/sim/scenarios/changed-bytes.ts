/** Bytes that change between members, and ACLs that go wrong in one of them. */

import type { Timer } from "../../../src/base/ports.ts";
import { repeat } from "../../../src/base/turn.ts";
import { Op, Permission } from "../../../src/protocol/codes.ts";
import { Reader, Writer } from "../../../src/protocol/jute.ts";
import { writeAcl } from "../../../src/protocol/records.ts";
import { OPEN_ACL } from "../checks/access.ts";
import type { Part } from "../link-faults.ts";
import { check } from "../timeline.ts";
import { create, type Scenario, type Stage } from "./stage.ts";

/** Each server in turn is sent a changed byte, while server 1 leaves, falls behind and comes back. */
function changeBytes(stage: Stage, part: Part, path: string): void {
  const { world } = stage;
  for (const id of [1, 2, 3, 1, 2, 3]) {
    stage.serve(1, 2, 3);
    stage.kill(1);
    stage.serve(2, 3);
    stage.write(2, 6);
    world.byteChanges.arm(part, stage.server(id));
    stage.serve(1, 2, 3);
    stage.wait(1000);
    world.byteChanges.disarm();
  }
  stage.expectPath(path);
}

/** The root gets one more entry in its ACL, and keeps its Stat. So ZooKeeper's digest stays as it was. */
function spoilAcl(stage: Stage, id: number, meanwhile?: () => Timer): void {
  const { world } = stage;
  stage.serve(...world.machines.map((machine) => machine.id));
  stage.write(1);
  stage.wait(500);
  stage.expectLeader(world.machines.length);
  const work = meanwhile?.();
  const victim = stage.server(id);
  const tree = victim.replica?.tree;
  victim.excuses.push(/set its data aside/);
  world.replicas.wrongTrees.add(tree ?? {});
  const acl = [...OPEN_ACL, { perms: Permission.read, scheme: "ip", id: "192.0.2.1" }];
  const stray = new Writer().long(0n).int(0).long(0n).long(0n).int(Op.setACL).string("/").vector(acl, writeAcl).int(0);
  tree?.apply(new Reader(stray.written()));
  const isNoticed = world.scheduler.runUntil(() => !victim.isInQuorum, 2000);
  check(isNoticed, "a wrong tree is mended", () => `${victim.name} serves on with a wrong ACL`);
  work?.cancel();
  const isMended = world.scheduler.runUntil(
    () => victim.replica?.tree !== tree && world.areLevel(world.machines),
    30_000,
  );
  check(isMended, "a wrong tree is mended", () => `${victim.name} keeps a wrong ACL: ${world.describeServers()}`);
}

export const CHANGED_BYTES: readonly Scenario[] = [
  ...(["frame", "handshake", "vote"] as const).map((part) => ({
    name: `changed-${part}`,
    what: `a byte of a ${part} changes between two members`,
    play: (stage: Stage) => changeBytes(stage, part, "changed byte refused"),
  })),
  {
    name: "changed-snapshot",
    what: "a byte of a snapshot changes on a link without frames",
    setup: { featuresVersions: [1], tuning: { windowBytes: 256 } },
    play: (stage) => changeBytes(stage, "snapshot", "SNAP"),
  },
  {
    name: "changed-type",
    what: "the type of a txn changes on a link in ZooKeeper's dialect",
    setup: { featuresVersions: [0] },
    play: (stage) => changeBytes(stage, "txn's type", "undecodable txn refused"),
  },
  { name: "wrong-acl", what: "an ACL goes wrong in a follower's tree", play: (stage) => spoilAcl(stage, 1) },
  {
    name: "wrong-acl-ahead",
    what: "an ACL goes wrong in the tree of a follower that is always ahead of its leader",
    play: (stage) =>
      spoilAcl(stage, 1, () => {
        const client = stage.client(3);
        stage.server(3).host.extraLatencyMs = 40;
        const writing = repeat(client.host.clock, 10, () => client.send(create()));
        stage.wait(200);
        return writing;
      }),
  },
  {
    name: "wrong-acl-at-leader",
    what: "an ACL goes wrong in the leader's tree, and one member of five is too old to compare ACLs",
    setup: { voters: 5, featuresVersions: [1] },
    play: (stage) => spoilAcl(stage, 5),
  },
];
