import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { acl } from "../../src/client/index.ts";
import { prepareEnsemble, startLedByTwo } from "../support/ensembles.ts";
import { logged } from "../support/incidents.ts";
import { apacheClasspath, SMALL_JVM } from "../support/java.ts";
import { startLocked } from "../support/locked.ts";
import { run, zabra } from "../support/run.ts";
import { clientForTest } from "../support/subtrees.ts";

const KAZOO = `
import sys
from kazoo.client import KazooClient
from kazoo.exceptions import NoAuthError
def start(hosts):
    zk = KazooClient(hosts, use_ssl=True, certfile="search.cfg", keyfile="search.cfg", ca="search.cfg")
    zk.start()
    return zk
zk = start(sys.argv[1])
zk.ensure_path("/teams/search/index/shard")
with start(sys.argv[1] + "/teams/search").Lock("/locks/one"):
    print(zk.get_children("/teams"), zk.get_children("/teams/search/locks"))
try:
    zk.exists("/teams/billing")
except NoAuthError:
    print("refused")
`;

test("unchanged clients work in their subtree: kazoo with a certificate, and Java's with a password", async () => {
  const locked = await startLocked({ members: 1 });
  const { directory: cwd, ensemble } = locked;
  const operate = (...commands: string[]) => Promise.all(commands.map((command) => locked.zabra(command.split(" "))));
  await operate("user add search --out search.cfg", "user add billing --password --out billing.cfg");
  await operate("grant search /teams/search rw", "grant billing /teams/billing rw");

  const kazoo = await run("/usr/bin/python3", ["-c", KAZOO, ensemble.connectString], { cwd });
  expect(kazoo.stdout, kazoo.stderr).toBe("['search'] ['one']\nrefused\n");

  const [, password] = /password=(\w+)/.exec(readFileSync(join(cwd, "billing.cfg"), "utf8"));
  const login = `org.apache.zookeeper.server.auth.DigestLoginModule required username=billing password="${password}"`;
  writeFileSync(join(cwd, "jaas.conf"), `Client { ${login}; };`);
  const flags = ["-Djava.security.auth.login.config=jaas.conf", "-Dzookeeper.fips-mode=false"];
  const shell = [
    "org.apache.zookeeper.ZooKeeperMain",
    "-client-configuration",
    "billing.cfg",
    "-server",
    ensemble.connectString,
  ];
  const input = "create /teams/billing/own x auth::cdrwa\nls /teams\nget /teams/search\nquit\n";
  const { stdout, stderr } = await run("java", [...SMALL_JVM, ...flags, "-cp", apacheClasspath(), ...shell], {
    cwd,
    input,
  });
  expect(stdout, stderr).toContain("[billing]");
  expect(stdout + stderr).toMatch(/Created \/teams\/billing\/own.*Insufficient permission : \/teams\/search/s);
});

test.for(["apache", "released"] as const)("there are no grants beside a member that is %s", async (kind) => {
  const superDigest = acl.digest("super", "secret").id;
  const ensemble = await prepareEnsemble({
    servers: ["zabra", kind, "zabra"],
    settings: { "DigestAuthenticationProvider.superDigest": superDigest },
  });
  const [one, old, three] = ensemble.members;
  const grant = () => zabra(["grant", "anyone", "/app", "r", "--server", one.address, "--auth", "digest:super:secret"]);
  const refused = { code: 1, stderr: expect.stringContaining("would ignore grants") };
  await startLedByTwo(ensemble);
  expect(await grant()).toMatchObject(refused);

  // That leader lets anyone make a node of this name, which must not close the other members.
  const zk = await clientForTest(one.address);
  await zk.create("/zookeeper/grants", '{"users":[]}');
  expect(await zk.children("/")).toEqual(["zookeeper"]);
  await zk.delete("/zookeeper/grants");

  await old.stop();
  await ensemble.waitForLeader([one, three]);
  expect(await grant()).toMatchObject(refused);
  await old.restart("zabra");
  const leader = await ensemble.waitForLeader(ensemble.members);
  expect(await grant()).toMatchObject({ code: 0 });

  await old.stop();
  old.kind = kind;
  old.spawn();
  await logged(leader, 'Refused a learner server=2 cause="it runs ZooKeeper or an older Zabra');
  // ZooKeeper closes every connection each time that it is refused, also one that asks for its mode.
  await expect.poll(() => old.mode(), { timeout: 30_000 }).toBe("looking");
});
