/** The same history on a ZooKeeper ensemble and a Zabra one must give reports of the same form. */

import { afterAll, beforeAll, expect, test } from "vitest";
import { ADMIN_ON, adminJson, prepareWithClientAddresses } from "../support/admin.ts";
import type { Kind, TestEnsemble, TestServer } from "../support/servers.ts";
import { waitFor } from "../support/wait.ts";

interface Side {
  ensemble: TestEnsemble;
  leader: TestServer;
  follower: TestServer;
  zxidsAtStart: string[];
}

const ensembles: TestEnsemble[] = [];
let apache: Side;
let zabra: Side;

async function start(kind: Kind): Promise<Side> {
  const ensemble = await prepareWithClientAddresses({ servers: [kind, kind], settings: ADMIN_ON });
  ensembles.push(ensemble);
  const leader = await ensemble.start();
  const follower = ensemble.member(3 - leader.id);
  const zxidsAtStart = [(await leader.srvr()).Zxid, (await follower.srvr()).Zxid];
  const client = await leader.connect({ timeoutMs: 60_000 });
  await client.create("/e", "x", 1);
  await Promise.all(Array.from({ length: 130 }, () => client.set("/e", "y")));
  await client.get("/e", true);
  await client.children("/", true);
  const quota = {
    "": "",
    "/zookeeper_limits": "count=9,bytes=7=;byteHardLimit=8",
    "/zookeeper_stats": "count=0,bytes=0",
  };
  for (const [name, data] of Object.entries(quota)) await client.create(`/zookeeper/quota/e${name}`, data);
  await waitFor(async () => (await follower.srvr()).Zxid === "0x100000087");
  return { ensemble, leader, follower, zxidsAtStart };
}

beforeAll(async () => {
  [apache, zabra] = await Promise.all([start("apache"), start("zabra")]);
});
afterAll(() => Promise.all(ensembles.map((ensemble) => ensemble.stop())));

/** Without what differs from run to run. Connections and expiry times come in no fixed order or number. */
function formOf(answer: string) {
  const form = answer
    .replace(/version: 3\.\d+\.\d+-[^,]+, built on \d{4}-\d\d-\d\d \d\d:\d\d.*/, "version")
    .replace(/^0 expire at .*\n/gm, "")
    .replace(/\w{3} \w{3} \d\d \d\d:\d\d:\d\d \S+ \d{4}/g, "date")
    .replace(/=\/.*\/version-2/g, "=directory")
    .replace(/0x[\da-f]+/g, "hex")
    .replace(/\d+/g, "N");
  return form.replace(/(?:^ \/.*\n)+|(?:^(?:N expire at date:|\tip: .*)\n){2,}/gm, (lines) =>
    [...new Set(lines.split("\n"))].sort().join("\n"),
  );
}

const words = "ruok isro srvr stat conf cons dump wchs wchc wchp dirs hash".split(" ");
test.each(words)("%s has ZooKeeper's form on a leader and on a follower", async (word) => {
  for (const role of ["leader", "follower"] as const) {
    expect(formOf(await zabra[role].word(word))).toBe(formOf(await apache[role].word(word)));
  }
});

const ZABRAS_OWN = /^zk_(dropped_log_lines|disk_stalled_ms|\w{3}_client_hold_time|held_writes_(answered|resent))$/;

test("the figures that scripts act on are ZooKeeper's", async () => {
  expect(zabra.zxidsAtStart).toEqual(apache.zxidsAtStart);
  for (const role of ["leader", "follower"] as const) {
    const { Zxid, Mode, "Node count": nodes } = await apache[role].srvr();
    expect(await zabra[role].srvr()).toMatchObject({ Zxid, Mode, "Node count": nodes });
    expect(await zabra[role].word("wchs")).toBe(await apache[role].word("wchs"));
    expect((await zabra[role].word("hash")).split(":")[0]).toBe("100000080");

    const [ours, theirs] = [await zabra[role].mntr(), await apache[role].mntr()];
    const exact =
      /^zk_(server_state|peer_state|znode_count|watch_count|ephemerals_count|global_sessions|learners|synced_followers|commit_count|(sum|cnt)_e_(read|write)_per_namespace|\w+_quota_\w+|cnt_(leader_unavailable_time|follower_sync_time|quorum_ack_latency))$/;
    expect(ours).toMatchObject(Object.fromEntries(Object.entries(theirs).filter(([name]) => exact.test(name))));
    // A ZooKeeper follower reports quorum_size only if it has once led.
    const added = Object.keys(ours).filter((name) => !(name in theirs) && name !== "zk_quorum_size");
    expect(added.filter((name) => !ZABRAS_OWN.test(name))).toEqual([]);
  }
  expect(await zabra.leader.word("hash")).toBe(await zabra.follower.word("hash"));
});

/** Every path to a value, with the value's type. */
function shapeOf(value: unknown, path = ""): string[] {
  if (value === null || typeof value !== "object") return [`${path}: ${typeof value}`];
  return Object.entries(value).flatMap(([key, item]) => shapeOf(item, `${path}.${key.replace(/^\d+$/, "N")}`));
}

test.each([...words, "lsnp", "lead", "obsr", "voting_view", "zabstate"])(
  "/commands/%s has ZooKeeper's keys",
  async (name) => {
    const [ours, theirs] = await Promise.all(
      [zabra, apache].map(({ leader }) => adminJson(leader, `/commands/${name}`)),
    );
    expect([ours.command, ours.error]).toEqual([theirs.command, null]);
    const unmeasured = /client_response|non_mtls|^\.(quorum|election|client)_address/;
    const newerThan38 = /^\.(myid|is_leader):/;
    const keysOf = (answer: unknown) =>
      new Set(
        shapeOf(answer).filter((path) => !unmeasured.test(path) && !(name === "zabstate" && newerThan38.test(path))),
      );
    expect(keysOf(ours)).toEqual(keysOf(theirs));
  },
);

test.each(["crst", "srst"])("%s answers as ZooKeeper does", async (word) => {
  expect(await zabra.leader.word(word)).toBe(await apache.leader.word(word));
  for (const report of ["cons", "srvr"]) {
    expect(formOf(await zabra.leader.word(report))).toBe(formOf(await apache.leader.word(report)));
  }
});

test("the dashboard shows a Java member, and the address of its client", async () => {
  await apache.follower.restart("zabra");
  await apache.ensemble.waitForLeader();
  const client = await apache.leader.connect();
  await client.create("/held", "", 1);
  const members = () => adminJson(apache.follower, "/dashboard/api/members");
  await expect
    .poll(members, { timeout: 20_000 })
    .toMatchObject([1, 2].map((id) => ({ id, epoch: 2, lag: 0, zxid: expect.any(String) })));
  const { owner } = await waitFor(() => adminJson(apache.follower, "/dashboard/api/node?path=/held"));
  expect(owner.connection).toEqual({ server: apache.leader.id, client: `127.0.0.1:${client.socket.localPort}` });
});
