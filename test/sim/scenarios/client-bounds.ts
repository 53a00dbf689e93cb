import { Leader } from "../../../src/core/zab/leader/leader.ts";
import { Op } from "../../../src/protocol/codes.ts";
import { OPEN_ACL } from "../checks/access.ts";
import { check } from "../timeline.ts";
import { create, type Scenario, type Stage } from "./stage.ts";

const LEASED_MS = 4000;

/** What a server must stop doing for a client: vouching for its session, holding its replies, and stalling others. */
function syncRenews(stage: Stage): void {
  const { network, proposals } = stage.world;
  stage.serve(1, 2, 3);
  const client = stage.client(1, LEASED_MS);
  const sessionId = client.session?.id ?? 0n;
  stage.wait(0.7 * LEASED_MS);
  const leader = stage.server(3).replica?.peer?.role;
  const sync = client.send({ op: Op.sync, path: "/" });
  stage.until("s3 has the sync", () => leader instanceof Leader && leader.learners.get(1)?.syncs.length);
  network.block(stage.server(1).host, stage.server(3).host);
  stage.until("the sync is answered", () => sync.answer);
  // A lock's holder relies on it for half of the timeout.
  stage.wait(0.9 * LEASED_MS);
  const isLive = proposals.last.step.sessions.has(sessionId);
  check(isLive, "sessions", () => "a session expires within its timeout of a sync that was answered");
}

export const CLIENT_BOUNDS: readonly Scenario[] = [
  {
    name: "ping-while-cut-off",
    what: "a client pings a follower that has yet to notice that it is cut off",
    play(stage) {
      stage.serve(1, 2, 3);
      const client = stage.client(1, 300);
      stage.isolate(1);
      stage.wait(120);
      const ping = client.send({ op: Op.ping });
      stage.wait(50);
      stage.expect("the ping is not answered", !ping.answer);
    },
  },
  {
    name: "sync-renews",
    what: "a client that was long silent has a sync answered, and its follower never gets to report it",
    setup: { settings: { maxSessionTimeout: LEASED_MS } },
    play: syncRenews,
  },
  {
    name: "sync-renews-older",
    what: "the same at a follower that sends no touches with CONFIRM, so that only the sync tells of the client",
    setup: { settings: { maxSessionTimeout: LEASED_MS }, featuresVersions: [2] },
    play: syncRenews,
  },
  {
    name: "reader-over-budget",
    what: "a client that does not read has many long reads ahead of a write",
    setup: { tuning: { congestedBytes: 64, budgetBytes: 24_000 } },
    play(stage) {
      stage.serve(1, 2, 3);
      const client = stage.client(1);
      stage.call(client, { op: Op.create, path: "/long", data: Buffer.alloc(10_000), acl: OPEN_ACL, flags: 0 });
      client.stopReading(200);
      client.send(create());
      for (let left = 30; left > 0; left--) client.send({ op: Op.getData, path: "/long", watch: false });
      client.send(create());
      stage.wait(300);
      stage.expectPath("client dropped for not reading");
    },
  },
  {
    name: "changes-during-listing",
    what: "children come and go while their names are gathered over many turns",
    setup: { tuning: { namesPerTurn: 1 } },
    play(stage) {
      stage.serve(1, 2, 3);
      const [reader, writer] = [stage.client(1), stage.client(2)];
      const child = (index: number) => ({ ...create(0), path: `/child-${index}` });
      for (let index = 0; index < 100; index++) stage.call(writer, child(index));
      stage.call(reader, { op: Op.sync, path: "/" });
      stage.server(1).clock.turnMs = 1;
      const listing = reader.send({ op: Op.getChildren2, path: "/", watch: true });
      stage.wait(20);
      for (const index of [0, 1, 99]) writer.send({ op: Op.delete, path: `/child-${index}`, version: -1 });
      stage.call(writer, child(0));
      stage.expect("the listing is not yet answered", !listing.answer);
      stage.until("the listing is answered", () => listing.answer);
    },
  },
];
