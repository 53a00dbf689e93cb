import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { apacheClasspath, SMALL_JVM } from "../support/java.ts";
import { CHECKOUT, run, zabra } from "../support/run.ts";
import { startServers } from "../support/servers.ts";

const SCRIPT = `
create /a "two words"
create /a/b
create -e /a/e x
create -s /a/s- y world:anyone:cr
create -c /box
create /a/b/c 1
create /a
create /none/x
create /a/e/x
get /a
get -s /a/b
get a
set /a {"k":1}
set -s -v 1 /a 'z z'
set -v 7 /a z
ls /
ls -s /a
ls -R /a
stat /a/b/c
stat /none
getAcl -s /a/s-0000000002
set /a/s-0000000002 no
getEphemerals /
getAllChildrenNumber /a
sync /a
setquota -n 2 /a
setquota -B 1000 /a
setquota -n 2 /a/b
listquota /a
delquota -n /a
listquota /a
delquota /a
listquota /a
ls /zookeeper/quota
addauth digest ann:pw
setAcl -R /a/b auth::cdrwa,ip:127.0.0.1:r
getAcl /a/b/c
printwatches
delete /a
delete -v 3 /a/e
deleteall /a
ls /
config
history
`;

/** Times and session ids differ between two runs. */
function comparable(text: string) {
  return text
    .replace(/^([cm]time = )\w{3} \w{3} \d\d \d\d:\d\d:\d\d UTC \d{4}$/gm, "$1DATE")
    .replace(/^(Connecting to|Welcome to|JLine support|WATCHER::|WatchedEvent state:\w+ type:None|\[zk: ).*$/gm, "")
    .split("\n")
    .filter(Boolean);
}

test("zabra cli on Zabra prints what zkCli prints on ZooKeeper", async () => {
  const [apache, ours] = await Promise.all(
    (["apache", "zabra"] as const).map(async (kind) => {
      const servers = await startServers({ servers: [kind] });
      onTestFinished(() => servers.stop());
      return servers.connectString;
    }),
  );
  const options = { input: SCRIPT, env: { TZ: "UTC" } };
  const quiet = ["-Dorg.slf4j.simpleLogger.defaultLogLevel=off"];
  const main = ["-cp", apacheClasspath(), "org.apache.zookeeper.ZooKeeperMain"];
  const [expected, actual] = await Promise.all([
    run("java", [...SMALL_JVM, ...quiet, ...main, "-server", apache, "-waitforconnection"], options),
    zabra(["cli", "-server", ours, "--keep-going"], options),
  ]);
  expect(expected.stdout).toContain("Sync is OK");
  expect(comparable(actual.stdout)).toEqual(comparable(expected.stdout));
  expect(comparable(actual.stderr)).toEqual(comparable(expected.stderr));
});

/** Each is the arguments, in which PORT stands for the server's, and what is piped in. */
const SCRIPTS_FOR_ZOOKEEPER = [
  ["-server 127.0.0.1:PORT", 'create /have\ncreate /have\ncreate /have/child "a\x01\x1b[0m"\n'],
  ["-server localhost:PORT, get /have/child", ""],
  ["-server ::ffff:127.0.0.1:PORT/have", "set /child 'open 7\nget /child yes\nls / x y\nget /none\nquit\n"],
  ["-server 0.0.0.0:PORT/", ""],
];

test("scripts get the same from zkCli.sh as from ZooKeeper's", async () => {
  const quiet = "-Dorg.slf4j.simpleLogger.defaultLogLevel=off";
  const shells = {
    apache: ["java", ...SMALL_JVM, quiet, "-cp", apacheClasspath(), "org.apache.zookeeper.ZooKeeperMain"],
    zabra: [join(CHECKOUT, "bin/zkCli.sh")],
  };
  const [expected, actual] = await Promise.all(
    Object.entries(shells).map(async ([kind, [command, ...start]]) => {
      const servers = await startServers({ servers: [kind] });
      onTestFinished(() => servers.stop());
      const results = [];
      for (const [line, input] of SCRIPTS_FOR_ZOOKEEPER) {
        const words = line.replace("PORT", servers.member(1).ports.client).split(" ");
        const { code, stdout, stderr } = await run(command, [...start, "-waitforconnection", ...words], { input });
        expect(stdout).toMatch(/^Connecting to .*state:SyncConnected type:None/s);
        results.push({ code, stdout: comparable(stdout), stderr: comparable(stderr) });
      }
      return results;
    }),
  );
  expect(expected.map(({ code }) => code)).toEqual([0, 0, 1, 0]);
  expect(actual).toEqual(expected);
});
