import { expect, test } from "vitest";
import { Op } from "../../../src/protocol/codes.ts";
import { SUPER_USER } from "../checks/access.ts";
import { memberLine } from "../setup.ts";
import { runScenario } from "./index.ts";
import { create } from "./stage.ts";

test("a voter of weight 0 that a pending membership needs never gets ahead of all who can lead", async () => {
  const { failure } = await runScenario({
    name: "weightless",
    what: "the only voter with weight loses power before a reconfig is on its disk",
    setup: { reconfig: true, hierarchy: ["group.1=1:2:3", "weight.1=0", "weight.2=1", "weight.3=0"] },
    play(stage) {
      stage.serve(1, 2, 3);
      const client = stage.client(2);
      stage.call(client, create());
      stage.slowDisk(2);
      const members = [2, 3].map((id) => memberLine(id, "participant")).join(",");
      client.authenticate(SUPER_USER);
      client.send({ op: Op.reconfig, joining: null, leaving: null, members, fromVersion: -1n });
      stage.until("s2 proposes it", () => stage.server(2).replica.roster.proposed);
      stage.wait(50);
      stage.losePower(2);
      stage.server(2).disk.syncMs = () => 1;
      stage.serve(2, 3);
    },
  });
  expect(failure).toBeUndefined();
});
