/** Old systems ship old Java clients. */

import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { prepareEnsemble } from "../support/ensembles.ts";
import { SMALL_JVM } from "../support/java.ts";
import { mavenClasspath } from "../support/maven.ts";
import { CHECKOUT, launch } from "../support/run.ts";
import { withClient } from "../support/writers.ts";

const VERSIONS = ["3.4.14", "3.5.10", "3.6.4", "3.7.2"];

const transcriptAt = (root: string) => `SyncConnected None null
${root}
NODEEXISTS
${root}/mine-0000000000
INVALIDACL
${root}/secret
ann:7RJfAeIvrl4zdj6sS2fXrQHDvHM=
1
NOAUTH
[mine-0000000000, secret]
null
4
SyncConnected NodeDataChanged ${root}
BADVERSION
null
2
waiting
Disconnected None null
SyncConnected None null
0
true
900000
${root}/later
SyncConnected NodeCreated ${root}/later
SyncConnected NodeChildrenChanged ${root}
`;

test("Java's clients of 3.4 to 3.7 get their answers, and keep sessions and watches when their leader dies", async () => {
  const classpaths = VERSIONS.map((version) => mavenClasspath([`org.apache.zookeeper:zookeeper:${version}`]));
  const ensemble = await prepareEnsemble({ servers: 3 });
  const leader = await ensemble.start();
  const source = join(CHECKOUT, "test/interop/OldClient.java");
  // On Java 14 and later the client of 3.4 looks up this name for 127.0.0.1, whatever the server is.
  const hosts = join(ensemble.directory, "hosts");
  writeFileSync(hosts, "127.0.0.1 localhost 127.0.0.1/<unresolved>\n");
  const flags = [...SMALL_JVM, `-Djdk.net.hosts.file=${hosts}`];
  const clients = VERSIONS.map((version, index) =>
    launch("java", [...flags, "-cp", classpaths[index], source, leader.address, `/${version}`]),
  );
  await Promise.all(clients.map(({ printed }) => printed(/^waiting$/m)));
  await leader.kill();
  await ensemble.start();
  for (const { child } of clients) child.stdin.end("\n");

  for (const [index, version] of VERSIONS.entries()) {
    expect(await clients[index].ended).toMatchObject({ code: 0, stdout: transcriptAt(`/${version}`) });
    expect(await withClient(leader, (client) => client.exists(`/${version}`))).toMatchObject({ numChildren: 2 });
  }
});
