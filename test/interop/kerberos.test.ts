/** Kerberos against Apache ZooKeeper, its client and kazoo. */

import { join } from "node:path";
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
// The built client, because it starts a child process from a file beside its own.
import { connect } from "../../dist/client/index.js";
import { prepareEnsemble } from "../support/ensembles.ts";
import { apacheClasspath, SMALL_JVM } from "../support/java.ts";
import { type Kdc, QUORUM_KERBEROS, REALM, startKdc } from "../support/kdc.ts";
import { launch } from "../support/run.ts";
import { waitFor } from "../support/wait.ts";

let kdc: Kdc;
beforeAll(async () => {
  kdc = await startKdc();
  process.env.KRB5_CONFIG = kdc.configFile;
  for (const principal of ["alice", "app/host1", "kazoo", "nn/host2", "admin"]) kdc.add(principal);
});
afterAll(() => kdc?.stop());

/** For each line of input it creates that node for its own identities, and prints the node's ACL. */
const KAZOO = `
import sys
from kazoo.client import KazooClient
from kazoo.exceptions import NodeExistsError
from kazoo.retry import KazooRetry
from kazoo.security import CREATOR_ALL_ACL
retry = dict(max_tries=-1, max_delay=0.2)
zk = KazooClient(sys.argv[1], timeout=60, connection_retry=retry, command_retry=retry,
                 sasl_options={"mechanism": "GSSAPI", "service": "zookeeper"})
zk.start(60)
for path in map(str.strip, sys.stdin):
    try: zk.retry(zk.create, path, acl=CREATOR_ALL_ACL)
    except NodeExistsError: pass
    (entry,), stat = zk.retry(zk.get_acls, path)
    print(path, "%s:%s" % entry.id, "session", zk.client_id[0], flush=True)
`;

test("a Kerberized ensemble is swapped to Zabra and back, and Java's client, kazoo and ours keep their ids", async () => {
  const ensemble = await prepareEnsemble({
    servers: ["apache", "apache", "apache"],
    settings: (server) => ({ ...kdc.kerberize(server), ...QUORUM_KERBEROS }),
  });
  await ensemble.start();
  const hosts = ensemble.members.map(({ ports }) => `localhost:${ports.client}`).join(",");
  const flags = kdc.flags(join(kdc.directory, "java.jaas"), kdc.section("Client", "app/host1"));
  const source = join(import.meta.dirname, "KerberosPeer.java");
  const env = { KRB5CCNAME: kdc.kinit("kazoo") };
  const others = [
    {
      name: "java",
      id: "app/host1",
      ...launch("java", [...SMALL_JVM, ...flags, "-cp", apacheClasspath(), source, hosts]),
    },
    { name: "kazoo", id: "kazoo", ...launch("/usr/bin/python3", ["-c", KAZOO, hosts], { env }) },
  ];
  const kerberos = { principal: "alice", keytab: kdc.keytab("alice") };
  const ours = await connect(hosts, { kerberos, sessionTimeoutMs: 60_000, connectTimeoutMs: 60_000 });
  onTestFinished(() => ours.close());

  const sessions = new Set();
  let round = 0;
  const everyoneWrites = async () => {
    round++;
    for (const { name, id, child, printed } of others) {
      child.stdin.write(`/${name}${round}\n`);
      const [, acl, session] = await printed(new RegExp(`^/${name}${round} (\\S+) session (\\S+)\n`, "m"));
      expect(acl).toBe(`sasl:${id}@${REALM}`);
      sessions.add(session);
      await ours.sync("/");
      await expect(ours.get(`/${name}${round}`)).rejects.toMatchObject({ code: "NoAuth" });
    }
    expect(await ours.whoAmI()).toContainEqual({ scheme: "sasl", user: `alice@${REALM}` });
  };

  await everyoneWrites();
  const leaders = new Set();
  for (const kind of ["zabra", "apache"] as const) {
    for (const server of ensemble.members) {
      await server.restart(kind);
      const leader = await ensemble.waitForLeader(ensemble.members);
      if (ensemble.members.some((each) => each.kind !== kind)) leaders.add(leader.kind);
      await waitFor(
        () =>
          ours.sync("/").then(
            () => true,
            () => false,
          ),
        "our client to be back",
      );
      await everyoneWrites();
    }
  }
  expect(sessions.size).toBe(2);
  // So each side has dialled the other's quorum port.
  expect(leaders).toEqual(new Set(["apache", "zabra"]));
}, 300_000);

test("auth_to_local, the two remove settings and superUser give the same ids on both servers", async () => {
  const rules = String.raw`RULE:[2:$1@$0](nn@\QZ.TEST\E$)s/.*/hdfs/ RULE:[1:$1](al.*)s/(l)i/$1$1y/g DEFAULT`;
  const cases = [
    [
      { "kerberos.removeHostFromPrincipal": true, superUser: "admin@Z.TEST" },
      ["allyce@Z.TEST", "app@Z.TEST", "hdfs@Z.TEST", "+admin@Z.TEST"],
    ],
    [
      { "kerberos.removeRealmFromPrincipal": true, superUser: "hdfs/host2" },
      ["allyce", "app/host1", "+hdfs/host2", "admin"],
    ],
  ];
  const runs = cases.flatMap(([settings, expected]) =>
    ["apache", "zabra"].map(async (kind) => {
      const ensemble = await prepareEnsemble({
        servers: [kind],
        settings: (server) => ({ ...kdc.kerberize(server), ...settings, "security.auth_to_local": rules }),
      });
      await ensemble.start();
      const anonymous = await ensemble.member(1).connect();
      await anonymous.create("/locked", "", 0, [{ perms: 31, scheme: "sasl", id: "nobody" }]);
      const ids = [];
      for (const principal of ["alice", "app/host1", "nn/host2", "admin"]) {
        const kerberos = { principal, keytab: kdc.keytab(principal) };
        const client = await connect(`127.0.0.1:${ensemble.member(1).ports.client}`, {
          kerberos,
          connectTimeoutMs: 60_000,
        });
        const superMark = await client.get("/locked").then(
          () => "+",
          () => "",
        );
        const { path } = await client.create(`/${ids.length}`, "", { acl: [{ perms: 31, scheme: "auth", id: "" }] });
        ids.push(superMark + (await client.getAcl(path)).acl[0].id);
        await client.close();
      }
      expect(ids, kind).toEqual(expected);
    }),
  );
  await Promise.all(runs);
});
