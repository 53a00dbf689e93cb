import { spawnSync } from "node:child_process";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, expect, onTestFinished, test } from "vitest";
import { http, PROMETHEUS_PROVIDER } from "../support/admin.ts";
import { prepareEnsemble, startLedByTwo } from "../support/ensembles.ts";
import { PANELS, RULES, RULES_TEXT, startPrometheus } from "../support/prometheus.ts";
import { CHECKOUT, run, scratchDirectory } from "../support/run.ts";
import { startServers } from "../support/servers.ts";

beforeAll(() => {
  if (spawnSync("promtool", ["--version"]).error) throw new Error("Install Prometheus: apt-get install prometheus");
});

test("promtool accepts the alert rules", async () => {
  expect(await run("promtool", ["check", "rules", RULES])).toMatchObject({ code: 0 });
});

test("each alert links to a heading of the manual", () => {
  for (const rule of RULES_TEXT.split("- alert: ").slice(1)) {
    const [, page, anchor] = /runbook_url: (.*)#(.*)/.exec(rule);
    const headings = readFileSync(join(CHECKOUT, page), "utf8").match(/(?<=^#+ ).*/gm);
    expect(headings.map((heading) => heading.toLowerCase().replaceAll(" ", "-"))).toContain(anchor);
  }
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
  const { values } = await startPrometheus(ensemble.members.map(({ ports }) => ports.admin));

  const leader = await ensemble.waitForLeader();
  const client = await leader.connect();
  for (const path of ["/a", "/b", "/c"]) await client.create(path);
  await values("znode_count").toEqual([8, 8, 8]);
  await values("synced_followers").toEqual([2]);
  await values("sum(updatelatency_count)").toEqual([3]);
  await values("sum(commit_count)").toEqual([4]);
  await values("sum(zabra_leader)").toEqual([1]);
  await values("zabra_spare").toEqual([1]);
  await values("zabra_lag_txns").toEqual([0, 0]);
  // A query over a misspelt metric would be accepted, and find nothing.
  const queries = [...RULES_TEXT.matchAll(/expr: (.*?)\n +(?:for|labels):/gs)].map((match) => match[1]);
  const text = [...queries, ...PANELS.map(({ query }) => query)].join(" ");
  const names = text.match(/\b[a-z]+(_[a-z]+)+\b/g).filter((name) => name !== "group_left");
  expect(names).toContain("fsynctime_sum");
  const { body } = await http(leader.ports.admin, "/metrics");
  for (const name of names) expect(body).toMatch(new RegExp(`^(# HELP )?${name} `, "m"));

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
