import { rmSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { connect } from "../../src/client/index.ts";
import { serversForTest } from "../support/data-files.ts";
import { zabra } from "../support/run.ts";

test.each([1, 3])(
  "zxids rise when %i servers are restored, written to, and restored from an older backup",
  async (servers) => {
    const ensemble = await serversForTest({ servers });
    const [late, ...early] = ensemble.members;
    await ensemble.start();
    let client = await late.connect();
    for (const name of ["older", "newer"]) {
      await client.create(`/${name}`);
      expect(await zabra(["backup", late.configFile, join(ensemble.directory, name)])).toMatchObject({ code: 0 });
    }

    for (const [backup, names] of [
      ["newer", ["newer", "older"]],
      ["older", ["older"]],
    ] as const) {
      await Promise.all(ensemble.members.map((member) => member.kill()));
      for (const members of [early, [late]]) {
        const restoring = members.map(({ dataDir, configFile }) => {
          rmSync(join(dataDir, "version-2"), { recursive: true });
          return zabra(["restore", join(ensemble.directory, backup), configFile]);
        });
        for (const result of await Promise.all(restoring)) expect(result).toMatchObject({ code: 0 });
      }
      // The member that was restored last must not outrank what the others write before it starts.
      await Promise.all(early.map((member) => member.start()));
      if (early.length === 0) await late.start();
      const lastZxidSeen = client.lastZxid;
      const leader = await ensemble.waitForLeader();
      // What a watch has seen of the history before the restore is no place in this one.
      const zk = await connect(leader.address);
      const events = await zk.watch("/", { recursive: true, afterZxid: lastZxidSeen });
      client = await leader.connect({ lastZxidSeen });
      await client.create("/written");
      expect(client.lastZxid >> 32n).toBeGreaterThan(lastZxidSeen >> 32n);
      expect((await events.next()).value).toMatchObject({ type: "resync" });
      await zk.close();
      await ensemble.start();
      expect((await (await late.connect()).children("/")).sort()).toEqual([...names, "written", "zookeeper"]);
    }
  },
);
