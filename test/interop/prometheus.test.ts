import { spawnSync } from "node:child_process";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, expect, onTestFinished, test } from "vitest";
import { reservePorts } from "../../src/testing/free-ports.ts";
import { http, PROMETHEUS_PROVIDER } from "../support/admin.ts";
import { prepareEnsemble, startLedByTwo } from "../support/ensembles.ts";
import { CHECKOUT, launch, run, scratchDirectory } from "../support/run.ts";
import { startServers } from "../support/servers.ts";

const RULES = join(CHECKOUT, "deploy/alerts.yml");

beforeAll(() => {
  if (spawnSync("promtool", ["--version"]).error) throw new Error("Install Prometheus: apt-get install prometheus");
});

test("promtool accepts the alert rules", async () => {
  expect(await run("promtool", ["check", "rules", RULES])).toMatchObject({ code: 0 });
});

test("Prometheus scrapes an ensemble, and the rules notice when it loses its quorum", async () => {
  // With the admin server off, each member's admin port is free for its metrics.
  const ensemble = await startServers({
    servers: 3,
    settings: ({ ports }) => ({
      "metricsProvider.className": PROMETHEUS_PROVIDER,
      "metricsProvider.httpHost": "127.0.0.1",
      "metricsProvider.httpPort": ports.admin,
    }),
  });
  onTestFinished(() => ensemble.stop());
  const spare = await reservePorts();
  onTestFinished(() => spare.release());
  const directory = scratchDirectory();
  const targets = ensemble.members.map(({ ports }) => `127.0.0.1:${ports.admin}`);
  const config = {
    global: { scrape_interval: "1s", evaluation_interval: "1s" },
    rule_files: [RULES],
    scrape_configs: [{ job_name: "zabra", static_configs: [{ targets }] }],
  };
  writeFileSync(join(directory, "prometheus.yml"), JSON.stringify(config));
  launch("prometheus", [
    `--config.file=${directory}/prometheus.yml`,
    `--storage.tsdb.path=${directory}/data`,
    `--web.listen-address=127.0.0.1:${spare.ports.admin}`,
  ]);
  const api = async (path: string) => JSON.parse((await http(spare.ports.admin, `/api/v1/${path}`)).body).data;
  const values = (query: string) =>
    expect.poll(
      async () =>
        (await api(`query?${new URLSearchParams({ query })}`)).result.map(({ value }: { value: string[] }) =>
          Number(value[1]),
        ),
      { timeout: 40_000, interval: 200 },
    );

  const leader = await ensemble.waitForLeader();
  const client = await leader.connect();
  for (const path of ["/a", "/b", "/c"]) await client.create(path);
  await values("znode_count").toEqual([8, 8, 8]);
  await values("synced_followers").toEqual([2]);
  await values("sum(updatelatency_count)").toEqual([3]);
  await values("sum(commit_count)").toEqual([4]);
  await values("sum(zabra_leader)").toEqual([1]);
  // A rule over a misspelt metric would be accepted, and never fire.
  const [{ rules }] = (await api("rules")).groups;
  const names = rules.flatMap(({ query }: { query: string }) => query.match(/\b[a-z]+(_[a-z]+)+\b/g) ?? []);
  expect(names).toContain("fsynctime_sum");
  for (const name of names) await values(`count(${name})`).toEqual([name === "leader_uptime" ? 1 : 3]);

  await Promise.all(ensemble.members.filter((member) => member !== leader).map((member) => member.kill()));
  await values('count(ALERTS{alertname="ZabraServerDown"})').toEqual([2]);
  await values('count(ALERTS{alertname=~"ZabraNoLeader|ZabraServerNotReady"})').toEqual([2]);
});

test("no alert fires while ZooKeeper leads a healthy mixed ensemble", async () => {
  const ensemble = await prepareEnsemble({ servers: ["zabra", "apache"] });
  const follower = ensemble.member(1);
  follower.configure({
    "metricsProvider.className": PROMETHEUS_PROVIDER,
    "metricsProvider.httpHost": "127.0.0.1",
    "metricsProvider.httpPort": follower.ports.metrics,
  });
  await startLedByTwo(ensemble);
  const { body } = await http(follower.ports.metrics, "/metrics");
  const scraped = [...body.matchAll(/^(zabra_(?:ready|leader|epoch)) (\d+)$/gm)].map((match) => match.slice(1));
  expect(scraped).toHaveLength(3);

  const steady = (instance, name, value) => ({
    series: `${name}{job="zabra",instance="${instance}"}`,
    values: `${value}x10`,
  });
  const following = [["up", 1], ...scraped].map(([name, value]) => steady("one", name, value));
  const alerts = (input_series, ...names) => ({
    input_series,
    promql_expr_test: [
      {
        expr: "count by (alertname) (ALERTS)",
        eval_time: "5m",
        exp_samples: names.map((name) => ({ labels: `{alertname="${name}"}`, value: 1 })),
      },
    ],
  });
  const down = steady("one", "up", 0);
  const java = steady("two", "up", 1);
  const tests = [
    alerts(following),
    alerts([...following, java]),
    alerts([down, java, steady("two", "leader_uptime", 5)], "ZabraServerDown"),
    alerts([down, java], "ZabraServerDown", "ZabraNoLeader"),
    // The tests' clock starts at 0.
    ...["Member", "Authority", "Client"].flatMap((kind) => {
      const endsIn = (days: number) =>
        steady("one", `zabra_${kind.toLowerCase()}_certificate_expiry_seconds`, days * 86_400);
      return [
        alerts([...following, endsIn(29)]),
        alerts([...following, endsIn(27)], `Zabra${kind}CertificateExpiring`),
      ];
    }),
  ];
  const file = join(scratchDirectory(), "tests.yml");
  writeFileSync(file, JSON.stringify({ rule_files: [RULES], tests }));
  expect(await run("promtool", ["test", "rules", file])).toMatchObject({ code: 0, stderr: "" });
});
