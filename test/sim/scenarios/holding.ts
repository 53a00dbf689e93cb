/** The ways in which holding a client through an election could tell it something false. */

import { FEATURES_VERSION } from "../../../src/core/zab/wire/features.ts";
import { Op } from "../../../src/protocol/codes.ts";
import { check } from "../timeline.ts";
import { create, type Scenario, type Stage } from "./stage.ts";

/** Long enough to sit through all that a scenario does. */
const PATIENT_MS = 20_000;
const PATIENT = { settings: { maxSessionTimeout: PATIENT_MS } };

function untilProposed(stage: Stage, id: number, send: () => unknown): void {
  const logged = () => stage.server(id).replica?.database.durableZxid ?? 0n;
  const before = logged();
  send();
  stage.until(`s${id} has logged the write`, () => logged() > before);
}

export const HOLDING: readonly Scenario[] = [
  {
    name: "held-uncommitted",
    what: "a held client's write comes back in the DIFF of a leader that is not established yet",
    setup: PATIENT,
    play(stage) {
      stage.serve(1, 2, 3);
      const client = stage.client(1, PATIENT_MS);
      stage.wait(20);
      stage.block(3, 1);
      stage.block(2, 3);
      // So that s2 cannot commit the write with the leader's disk.
      stage.slowDisk(3);
      untilProposed(stage, 2, () => client.send(create()));
      stage.kill(3);
      stage.untilSent("diff", 2);
      stage.block(1, 2);
      stage.untilPhase(1, "synced");
      stage.wait(100);
      stage.world.network.heal();
      stage.until("the write is answered", () => client.acknowledgedWrites === 1);
    },
  },
  {
    name: "ZOOKEEPER-417",
    what: "a client moves and writes while its old server holds an earlier write, and then the leader changes",
    setup: { ...PATIENT, voters: 5 },
    play(stage) {
      const { network } = stage.world;
      stage.serve(1, 2, 3, 4, 5);
      const client = stage.client(1, PATIENT_MS);
      stage.isolate(1);
      client.send(create());
      stage.wait(20);
      network.block(client.host, stage.server(1).host);
      client.connect("s2");
      stage.until("it has moved", () => client.state === "open");
      stage.call(client, create());
      stage.kill(stage.world.leader?.id === 4 ? 4 : 5);
      stage.until("another leads", () => stage.world.leader);
      stage.expect("s1 still holds the write", stage.server(1).replica?.clients.throttle.outstanding === 1);
      for (const { host } of stage.world.machines) {
        network.unblock(host, stage.server(1).host);
        network.unblock(stage.server(1).host, host);
      }
      stage.until("s1 lets go of it", () => stage.server(1).replica?.clients.throttle.outstanding === 0);
      stage.expect("s1 serves", stage.server(1).isInQuorum);
    },
  },
  {
    name: "held-same-leader",
    what: "a follower returns to the same leader, which has proposed its client's write and not yet committed it",
    setup: PATIENT,
    play(stage) {
      stage.serve(1, 2, 3);
      const client = stage.client(1, PATIENT_MS);
      stage.wait(20);
      stage.block(3, 1);
      stage.server(2).disk.syncMs = () => 300;
      untilProposed(stage, 3, () => client.send(create()));
      stage.resetLink(1);
      stage.world.network.heal();
      stage.until("the write is answered", () => client.acknowledgedWrites === 1);
      stage.expect("the epoch is the same", stage.server(1).replica?.database.currentEpoch === 1);
    },
  },
  {
    name: "held-cut-off",
    what: "a client pings a server that has lost touch with the others, and does not know it yet",
    setup: { settings: { syncLimit: 20 } },
    play(stage) {
      stage.serve(1, 2, 3);
      const client = stage.client(1, 900);
      stage.isolate(1);
      stage.wait(300);
      stage.expect("s1 still follows", stage.server(1).isInQuorum);
      const ping = client.send({ op: Op.ping });
      stage.wait(100);
      check(!ping.answer, "ping bound", () => "s1 answers a ping a third of the timeout after it was cut off");
      stage.world.network.heal();
      stage.until("the ping is answered", () => ping.answer);
    },
  },
  {
    name: "held-snapshot",
    what: "a held client's write is committed, and reaches its server only inside a snapshot",
    setup: { ...PATIENT, tuning: { windowBytes: 256 } },
    play(stage) {
      stage.serve(1, 2, 3);
      const client = stage.client(1, PATIENT_MS);
      stage.wait(20);
      stage.block(3, 1);
      untilProposed(stage, 2, () => client.send(create()));
      stage.write(2, 20);
      stage.until("s1 has lost its leader", () => !stage.server(1).isInQuorum);
      stage.world.network.heal();
      stage.until("its connection ends", () => client.state === "closed" || client.acknowledgedWrites > 0);
      stage.expectPath("SNAP");
    },
  },
  {
    name: "held-handshake",
    what: "a write waits behind a held handshake, and its client's move reaches that server only inside a snapshot",
    setup: { ...PATIENT, tuning: { windowBytes: 256 } },
    play(stage) {
      const { network, machines } = stage.world;
      stage.serve(1, 2, 3);
      const client = stage.client(2, PATIENT_MS);
      stage.wait(20);
      stage.isolate(1);
      stage.until("s1 has lost its leader", () => !stage.server(1).isInQuorum);
      const attached = stage.server(1).replica?.clients.admission.attached;
      client.connect("s1");
      stage.until("s1 holds the handshake", () => attached?.size === 1);
      client.send(create());
      stage.wait(20);
      network.block(client.host, stage.server(1).host);
      client.connect("s2");
      stage.until("it has moved", () => client.state === "open");
      for (let count = 0; count < 20; count++) stage.call(client, create());
      stage.expect("s1 still holds the handshake", attached?.size === 1);
      for (const { host } of machines) {
        network.unblock(host, stage.server(1).host);
        network.unblock(stage.server(1).host, host);
      }
      stage.serve(1, 2, 3);
      stage.wait(200);
      stage.expectPath("SNAP");
    },
  },
  {
    name: "resume-meets-close",
    what: "a session is closed after the leader has called it live for a resume, and before that resume is answered",
    // A close from the server that the client has left counts only if that server is ZooKeeper.
    setup: {
      ...PATIENT,
      featuresVersions: [FEATURES_VERSION, 0],
    },
    play(stage) {
      const { network, proposals } = stage.world;
      stage.serve(1, 2, 3);
      const client = stage.client(2, PATIENT_MS);
      const sessionId = client.session?.id ?? 0n;
      stage.wait(20);
      network.block(client.host, stage.server(2).host);
      client.send({ op: Op.closeSession });
      stage.block(3, 1);
      untilProposed(stage, 3, () => client.connect("s1"));
      network.unblock(client.host, stage.server(2).host);
      stage.until("the session is closed", () => !proposals.last.step.sessions.has(sessionId));
      network.heal();
      stage.until("the handshake is answered", () => client.state !== "opening");
      stage.wait(200);
      if (client.state === "open") stage.call(client, { op: Op.ping });
      check(client.state === "closed", "sessions", () => "s1 answers the pings of a session that has ended");
    },
  },
  {
    name: "resume-meets-handover",
    what: "a local session is resumed on a leader that is stepping down, and so cannot log the resume",
    setup: { ...PATIENT, localSessions: true },
    play(stage) {
      stage.serve(1, 2, 3);
      const client = stage.client(3, PATIENT_MS);
      const sessionId = client.session?.id;
      const { replica, clock } = stage.server(3);
      client.wantsGrant = true;
      stage.block(1, 3);
      clock.run(() => replica?.peer?.requestTransfer(1, (cause) => stage.expect(`none says "${cause}"`, false)));
      client.connect("s3");
      stage.until("the handshake is answered", () => client.state !== "opening");
      stage.expectLeader(3);
      stage.world.network.heal();
      stage.until("s3 follows s1", () => replica?.peer?.leaderId === 1);
      client.connect("s3");
      stage.until("the session is resumed", () => client.state === "open" && client.session?.id === sessionId);
    },
  },
];
