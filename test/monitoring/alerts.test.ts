import { mkdirSync, readFileSync, rmSync, utimesSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { expect, test } from "vitest";
import { PROMETHEUS_PROVIDER } from "../support/admin.ts";
import { serversForTest } from "../support/data-files.ts";
import { faultyDisk } from "../support/faulty-disk.ts";
import { spoilTree } from "../support/incidents.ts";
import { prepareLocked } from "../support/locked.ts";
import { PANELS, RULES_TEXT, startPrometheus } from "../support/prometheus.ts";
import { run, scratchDirectory } from "../support/run.ts";
import { MIB, smallDisk } from "../support/small-disk.ts";

/** Each minute of a wait or a window is a second here. The thresholds stay. */
const QUICK_RULES = RULES_TEXT.replace(/(?<=for: |\[|offset )(\d+)([smh])\b/g, (_, count, unit) => {
  return `${Math.max(2, count * { s: 0, m: 1, h: 60 }[unit])}s`;
});

/** A locked ensemble of three that has a backup, and is scraped by a user with no grant. */
async function watched(prepare = async (_members) => {}) {
  const locked = await prepareLocked({ settings: { preAllocSize: 1024 } });
  const { members } = locked.ensemble;
  await prepare(members);
  const leader = await locked.ensemble.start();
  await locked.succeeds("user add prometheus --out prometheus.cfg", "backup first.backup");
  await (await locked.connect()).create("/n", "right");
  const ports = members.map(({ ports }) => ports.metrics);
  const prometheus = await startPrometheus(ports, QUICK_RULES, join(locked.directory, "prometheus.cfg"));
  await prometheus.values("sum(zabra_ready)").toEqual([3]);

  let sinceMs = Date.now();
  const firing = async (series = 'ALERTS{alertstate="firing"}') =>
    (await prometheus.ask(`count by (alertname) (${series})`)).map(({ metric }) => metric.alertname.slice(5)).sort();
  /** These alerts fire, and end once the fault is healed. No other has fired since the last fault. */
  const expectAlerts = async (names: string[], heal?: () => unknown, alongside: string[] = []) => {
    await prometheus.eventually(firing).toEqual(expect.arrayContaining(names));
    await heal?.();
    if (heal) await prometheus.eventually(firing).toEqual([]);
    const fired = await firing(`count_over_time(ALERTS{alertstate="firing"}[${Date.now() - sinceMs}ms])`);
    expect(fired.filter((name) => !alongside.includes(name))).toEqual(names.toSorted());
    sinceMs = Date.now();
  };
  return { ...locked, ...prometheus, leader, followers: members.filter((member) => member !== leader), expectAlerts };
}

async function startOpen(settings) {
  const server = (await serversForTest({ servers: 1, settings })).member(1);
  server.configure({
    "metricsProvider.className": PROMETHEUS_PROVIDER,
    "metricsProvider.httpHost": "127.0.0.1",
    "metricsProvider.httpPort": server.ports.metrics,
  });
  await server.start();
  return server;
}

/** Repeats the step until the function that it returns is called. */
function keepDoing(step: () => Promise<unknown>) {
  let goesOn = true;
  const done = (async () => {
    while (goesOn) await step();
  })();
  return () => {
    goesOn = false;
    return done;
  };
}

const many = (count: number, action) => Promise.all(Array.from({ length: count }, action));

test("every panel has data, names no path, and a healthy ensemble under writes raises no alert", async () => {
  const { connect, ask, eventually, values, expectAlerts } = await watched();
  const zk = await connect();
  await zk.create("/payroll");
  const stop = keepDoing(() => zk.set("/payroll", "x").then(() => sleep(10)));
  for (const { title, query } of PANELS) {
    const hasData = async () => (await ask(query)).some(({ value }) => Number.isFinite(Number(value[1])));
    await eventually(hasData, title).toBe(true);
  }
  // That is longer than any rule waits.
  await values("min(count_over_time(zabra_ready[1m])) > bool 24").toEqual([1]);
  await stop();
  await expectAlerts([]);
  expect(JSON.stringify(await ask('{job="zabra"}'))).not.toContain("payroll");
});

test("lost members: down, no spare, no quorum, and elections", async () => {
  const { leader, followers, ensemble, succeeds, expectAlerts } = await watched();
  await followers[0].kill();
  await expectAlerts(["ServerDown", "NoSpareMember"], () => ensemble.start());
  await Promise.all(followers.map((member) => member.kill()));
  await expectAlerts(["ServerDown", "NoLeader", "ServerNotReady"], () => ensemble.start());
  await expectAlerts(
    ["FrequentElections"],
    keepDoing(() => succeeds(`transfer-leader --server ${leader.address}`)),
  );
});

test("a follower's slow disk: slow fsyncs, and lag once there are writes enough", async () => {
  const disks = new Map();
  const { leader, followers, connect, expectAlerts } = await watched(async (members) => {
    for (const member of members) disks.set(member, faultyDisk(member));
  });
  const disk = disks.get(followers[0]);
  const zk = await connect({}, leader.address);
  await zk.create("/load");
  const stop = keepDoing(() => many(10, () => zk.set("/load", "x")).then(() => sleep(20)));
  disk.slow(200);
  await expectAlerts(["SlowFsync"], disk.heal);
  disk.slow(3000);
  await expectAlerts(["SlowFsync", "FollowerLagging"], disk.heal);
  await stop();
});

test("a disk that fills, and backups that are old or fail", async () => {
  let ballast = "";
  const { ensemble, succeeds, expectAlerts } = await watched(async ([first]) => {
    const dataLogDir = scratchDirectory();
    first.configure({ dataLogDir });
    ballast = join((await smallDisk(first, 64, dataLogDir)).root, "ballast");
  });
  writeFileSync(ballast, Buffer.alloc(58 * MIB));
  await expectAlerts(["DiskFilling"], () => rmSync(ballast));

  const yesterday = new Date(Date.now() - 27 * 3_600_000);
  for (const { dataDir } of ensemble.members) utimesSync(join(dataDir, "zabra-last-backup"), yesterday, yesterday);
  await expectAlerts(["BackupOld"], () => succeeds("backup second.backup"));
});

test("a schedule that has never worked", async () => {
  const blocked = join(scratchDirectory(), "a file");
  writeFileSync(blocked, "");
  const server = await startOpen({ "backup.dir": blocked });
  const { values } = await startPrometheus([server.ports.metrics], QUICK_RULES);
  await values('ALERTS{alertname="ZabraBackupOld",alertstate="firing"}').toEqual([1]);
  expect(server.log()).toContain("The scheduled backup failed");
  rmSync(blocked);
  mkdirSync(blocked);
  await values("count(ALERTS) or vector(0)").toEqual([0]);
});

test("a client that floods with requests", async () => {
  const { leader, connect, values, expectAlerts } = await watched();
  const zk = await connect({}, leader.address);
  await values("count(rate(packets_received[1m] offset 10s))").toEqual([3]);
  await expectAlerts(
    ["ClientFlood"],
    keepDoing(() => many(1000, () => zk.exists("/"))),
  );
});

test("a client that floods with connections, or does not read its replies", async () => {
  const server = await startOpen({ maxClientCnxns: 14 });
  const { values } = await startPrometheus([server.ports.metrics], QUICK_RULES);
  const floods = () => values('count(ALERTS{alertname="ZabraClientFlood",alertstate="firing"}) or vector(0)');
  await values("zabra_ready").toEqual([1]);
  const modest = await server.connect();
  await modest.create("/large", Buffer.alloc(1_000_000));
  const greedy = await many(12, () => server.connect({ pings: false }));
  for (const client of greedy) {
    client.socket.pause().cork();
    const write = () => client.set("/", "");
    void Promise.allSettled([write(), many(120, () => client.get("/large")), write()]);
    client.socket.uncork();
  }
  await floods().toEqual([1]);
  await floods().toEqual([0]);
  const stop = keepDoing(() => many(10, () => server.connect().catch(() => sleep(50))));
  await floods().toEqual([1]);
  await stop();
  await floods().toEqual([0]);
});

test("a member whose tree differs", async () => {
  const { followers, ensemble, expectAlerts } = await watched();
  await followers[0].stop();
  spoilTree(followers[0], "/n");
  await ensemble.start();
  await expectAlerts(["DigestMismatch"], () => undefined, ["ServerDown", "ServerNotReady", "NoSpareMember"]);
});

test("certificates that end soon", async () => {
  const { directory, connect, succeeds, expectAlerts } = await watched();
  await succeeds("user add soon --out soon.cfg --days 28");
  const zk = await connect({ profile: join(directory, "soon.cfg") });
  await expectAlerts(["ClientCertificateExpiring"], () => zk.close());
  await succeeds("rotate certificates --days 20");
  await expectAlerts(["MemberCertificateExpiring"], () => succeeds("rotate certificates"));

  const make =
    "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 20 -subj /CN=brief -keyout key -out cert";
  expect(await run("openssl", make.split(" "), { cwd: directory })).toMatchObject({ code: 0 });
  writeFileSync(
    join(directory, "brief.pem"),
    ["key", "cert"].map((name) => readFileSync(join(directory, name))).join(""),
  );
  await succeeds("rotate authority --authority brief.pem");
  // No certificate outlasts its authority.
  await expectAlerts(["AuthorityCertificateExpiring", "MemberCertificateExpiring"]);
});
