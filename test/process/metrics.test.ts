import { expect, onTestFinished, test } from "vitest";
import { acl, connect } from "../../src/client/index.ts";
import { http, PROMETHEUS_PROVIDER } from "../support/admin.ts";
import { startServers } from "../support/servers.ts";

async function started(options) {
  const settings = ({ ports }) => ({
    "metricsProvider.className": PROMETHEUS_PROVIDER,
    "metricsProvider.httpHost": "127.0.0.1",
    "metricsProvider.httpPort": ports.metrics,
  });
  const ensemble = await startServers({ ...options, settings });
  onTestFinished(() => ensemble.stop());
  return ensemble;
}

const scrape = async ({ ports }) => (await http(ports.metrics, "/metrics")).body;
const figures = async (server, ...names) => {
  const all = await server.mntr();
  return names.map((name) => Number(all[`zk_${name}`]));
};

test("each member counts the phases that it went through, and the leader how long a quorum took", async () => {
  const ensemble = await started({ servers: 2, observers: 1 });
  const leader = await ensemble.waitForLeader();
  const [follower, observer] = ensemble.members.filter((member) => member !== leader);
  await observer.waitForMode("observer");
  const phases = ["cnt_leader_unavailable_time", "cnt_follower_sync_time", "cnt_observer_sync_time"];
  expect(await figures(leader, ...phases)).toEqual([1, 0, 0]);
  expect(await figures(follower, ...phases)).toEqual([0, 1, 0]);
  expect(await figures(observer, ...phases)).toEqual([0, 0, 1]);

  const client = await leader.connect();
  process.kill(follower.pid, "SIGSTOP");
  const written = client.create("/slow");
  await expect.poll(() => figures(leader, "proposal_count"), { interval: 5 }).toEqual([2]);
  const proposedMs = performance.now();
  await scrape(leader);
  const stalledMs = performance.now() - proposedMs;
  process.kill(follower.pid, "SIGCONT");
  await written;
  const [count, longestMs] = await figures(leader, "cnt_quorum_ack_latency", "max_quorum_ack_latency");
  expect(count).toBe(2);
  expect(longestMs).toBeGreaterThanOrEqual(Math.floor(stalledMs));
  expect(longestMs).toBeLessThanOrEqual((await figures(leader, "uptime"))[0]);
  expect(await figures(follower, "cnt_quorum_ack_latency")).toEqual([0]);
  expect(await scrape(leader)).toMatch(/^# TYPE quorum_ack_latency summary\nquorum_ack_latency{quantile="0.5"} \d/m);
});

test("a connection is dropped only if its client hangs up on a session", async () => {
  const server = (await started({})).member(1);
  const [before] = await figures(server, "connection_drop_count");
  await (await server.connect()).close();
  (await server.connect()).destroy();
  await expect.poll(() => figures(server, "num_alive_connections")).toEqual([1]);
  expect(await figures(server, "connection_drop_count", "connection_request_count")).toEqual([before + 1, 2]);
});

test("namespaces are text in a label, and have no names once the root is protected", async () => {
  const server = (await started({})).member(1);
  const client = await server.connect();
  await client.create('/a"\\', "123");
  await client.create("/b");
  await client.get('/a"\\');
  expect((await scrape(server)).match(/^\w+_per_namespace_sum.*/gm)).toEqual([
    'read_per_namespace_sum{key="a\\"\\\\"} 75',
    'write_per_namespace_sum{key="a\\"\\\\"} 7',
    'write_per_namespace_sum{key="b"} 2',
  ]);
  const owner = await connect(server.address, { auth: [{ scheme: "digest", credential: "ann:secret" }] });
  onTestFinished(() => owner.close());
  await owner.setAcl("/", [acl.creator()]);
  expect(await scrape(server)).not.toMatch(/key="[ab]/);
  expect(await server.word("mntr")).not.toContain("_b_");
  expect(await figures(server, "sum_protected_write_per_namespace")).toEqual([9]);
});
