import { GRANTS_LEASE_MS } from "../../../src/core/auth/users.ts";
import { FEATURES_VERSION } from "../../../src/core/zab/wire/features.ts";
import { Code, CreateMode, Op } from "../../../src/protocol/codes.ts";
import { SUPER_USER } from "../checks/access.ts";
import { GRANTS_PATH } from "../checks/grants.ts";
import type { SimClient } from "../client.ts";
import { awaitForce, listed, writeUsers } from "../granter.ts";
import { check } from "../timeline.ts";
import { create, type Scenario, type Stage } from "./stage.ts";

const ALICE = [listed("alice", [{ path: "/a", access: "rw" }])];
const READ = { op: Op.getData, path: "/a", watch: false } as const;
const OPEN_AGAIN = { op: Op.delete, path: GRANTS_PATH, version: -1 } as const;

function clientAs(stage: Stage, user: string, id: number): SimClient {
  const client = stage.client(id);
  client.user = user;
  client.authenticate(user);
  return client;
}

/** Server 3 has the latest history and the highest id, so an election would choose it. */
function downgrade(stage: Stage): void {
  stage.kill(1, 2, 3);
  Object.assign(stage.world.setup, { featuresVersions: [FEATURES_VERSION, FEATURES_VERSION, 1] });
  stage.start(1, 2, 3);
  Object.defineProperty(stage.server(3).replica?.tree, "grants", { value: undefined });
}

export const GRANTS: readonly Scenario[] = [
  {
    name: "revoke-while-cut-off",
    what: "a grant is revoked while its user reads from a follower that has yet to notice that it is cut off",
    setup: { tickMs: 2000, settings: { silenceLimitMs: 0 } },
    play(stage) {
      stage.serve(1, 2, 3);
      const [operator, alice] = [clientAs(stage, SUPER_USER, 3), clientAs(stage, "alice", 1)];
      stage.call(operator, writeUsers(ALICE, true));
      stage.call(alice, create(0));
      stage.expect("alice reads", stage.call(alice, READ).answer?.code === Code.Ok);
      stage.isolate(1);
      awaitForce(stage.world, stage.call(operator, writeUsers([listed("alice", [])], false)));
      stage.wait(GRANTS_LEASE_MS + 1);
      const read = alice.send(READ);
      stage.wait(100);
      stage.expect("s1 still follows, and the read waits", stage.server(1).mode === "follower" && !read.answer);
      stage.call(operator, OPEN_AGAIN);
    },
  },
  {
    name: "remove-lock-holders",
    what: "a user is removed while one of its clients is idle and another is between two servers, each with a lock",
    setup: { tickMs: 2000 },
    play(stage) {
      stage.serve(1, 2, 3);
      const operator = clientAs(stage, SUPER_USER, 3);
      const [idle, away] = [clientAs(stage, "alice", 1), clientAs(stage, "alice", 2)];
      stage.call(operator, writeUsers([listed("alice", [{ path: "/", access: "rw" }])], true));
      const ids = [idle, away].map((client) => stage.call(client, create(CreateMode.ephemeralSequential)).sessionId);
      const expectLeft = (count: number): void => {
        stage.wait(GRANTS_LEASE_MS / 2);
        const left = ids.filter((id) => stage.world.proposals.last.step.sessions.has(id));
        check(left.length === count, "grants", () => `a removed user has ${left.length} sessions, and not ${count}`);
      };
      away.disconnect();
      stage.wait(50);
      stage.call(operator, writeUsers([], false));
      expectLeft(1);
      away.onOpen = () => away.send({ op: Op.ping });
      away.connect("s3");
      expectLeft(0);
      stage.call(operator, OPEN_AGAIN);
    },
  },
  {
    name: "grants-beside-an-old-member",
    what: "the first grants are asked for while a member would ignore them, and while it is down",
    setup: { featuresVersions: [1] },
    play(stage) {
      stage.serve(1, 2, 3);
      const operator = clientAs(stage, SUPER_USER, 3);
      for (const state of ["up", "down"]) {
        const { answer } = stage.call(operator, writeUsers(ALICE, true));
        check(answer?.code === Code.Unimplemented, "grants", () => `grants are made while an old member is ${state}`);
        stage.kill(1);
        stage.wait(500);
      }
    },
  },
  {
    name: "old-member-after-grants",
    what: "a member goes back to a version that would ignore the grants, and stands for election",
    setup: { settings: { sessionSecret: "shared" } },
    play(stage) {
      stage.serve(1, 2, 3);
      stage.call(clientAs(stage, SUPER_USER, 3), writeUsers(ALICE, true));
      stage.serve(1, 2, 3);
      stage.wait(50);
      downgrade(stage);
      for (let waitedMs = 0; waitedMs < 3000; waitedMs += 5) {
        check(!stage.server(3).isInQuorum, "grants", () => "a member that would ignore the grants serves");
        stage.wait(5);
      }
      stage.serve(1, 2);
      stage.call(clientAs(stage, SUPER_USER, 2), OPEN_AGAIN);
    },
  },
];
