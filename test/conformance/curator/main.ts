/** Runs the tests that Curator publishes, unchanged, with Zabra processes as their servers. */

import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { closeSync, mkdirSync, mkdtempSync, openSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { Command } from "commander";
import { unzipSync } from "fflate";
import { ZABRA_BIN } from "../../../src/testing/member.ts";
import { CURATOR_VERSION, curatorClasspath, SMALL_JVM } from "../../support/java.ts";
import { CHECKOUT } from "../../support/run.ts";

/** Patterns for the tests that are not run, with the cause. */
const LEFT_OUT = {
  "TestNamespaceFacade.testGetNamespace": "it connects to a host that is not the suite's",
  "TestLeaderSelectorEdges.*": "they put a class of their own into ZooKeeper's server",
  "TestLeaderLatch.testNoServerAtStart": "it reads a counter without waiting for the thread that raises it",
  "TestReconfiguration.testBasicGetConfig": "it reads a connect string without waiting for the thread that sets it",
};

/** The tests mostly sleep. */
const CLASSES_AT_ONCE = 8;
const JVM_FLAGS = [
  ...SMALL_JVM,
  "-ea",
  "-Djunit.jupiter.execution.timeout.default=5m",
  "-Djdk.net.hosts.file=/etc/hosts",
];

const command = new Command("npm run test:curator --")
  .argument("[classes]", "a pattern for the names of classes", "")
  .argument("[methods]", "a pattern for the names of their methods", "")
  .option("--zookeeper", "run them on the ZooKeeper that they embed")
  .parse();
const [classPattern, methodPattern] = command.processedArgs;

const jars = curatorClasspath([
  `org.apache.curator:curator-recipes:${CURATOR_VERSION}:tests`,
  `org.apache.curator:curator-framework:${CURATOR_VERSION}:tests`,
  `org.apache.curator:curator-test:${CURATOR_VERSION}`,
  "org.junit.jupiter:junit-jupiter:5.14.4",
  "org.junit.jupiter:junit-jupiter-api:5.14.4",
  "org.junit.platform:junit-platform-launcher:1.14.4",
  "org.assertj:assertj-core:3.23.1",
  "org.awaitility:awaitility:4.1.1",
  "org.apache.commons:commons-math:2.2",
  "com.fasterxml.jackson.dataformat:jackson-dataformat-yaml:2.22.2",
]);
const classes = jars
  .split(":")
  .filter((jar) => jar.endsWith("-tests.jar"))
  .flatMap((jar) => Object.keys(unzipSync(readFileSync(jar))))
  .filter((file) => /\/Test\w+\.class$/.test(file))
  .map((file) => file.replace(".class", "").replaceAll("/", "."))
  .filter((name) => new RegExp(classPattern).test(name));

const directory = mkdtempSync(join(tmpdir(), "zabra-curator-"));
const sources = ["Runner.java", ...(command.opts().zookeeper ? [] : ["ZooKeeperServerEmbeddedAdapter.java"])];
execFileSync("javac", ["-cp", jars, "-d", directory, ...sources], { cwd: join(CHECKOUT, "test/conformance/curator") });

/** Some tests name fixed ports, so each class gets a network of its own, with only loopback in it. */
async function outcomesOf(name: string) {
  const cwd = join(directory, name.replace(/.*\./, ""));
  mkdirSync(cwd);
  const main = ["Runner", name, `(?!(${Object.keys(LEFT_OUT).join("|")})$).*(${methodPattern}).*`];
  const java = ["java", ...JVM_FLAGS, `-Djava.io.tmpdir=${cwd}`, "-cp", `${directory}:${jars}`, ...main];
  const isolated = ["--map-root-user", "--net", "sh", "-c", 'ip link set lo up && exec "$@"', "sh", ...java];
  const env = { ...process.env, NODE: process.execPath, ZABRA: ZABRA_BIN, NODE_EXTRA_CA_CERTS: "" };
  const log = openSync(join(cwd, "tests.log"), "w");
  const [code] = await once(spawn("unshare", isolated, { cwd, env, stdio: ["ignore", log, log] }), "exit");
  closeSync(log);
  const lines = readFileSync(join(cwd, "tests.log"), "utf8").matchAll(/^outcome (\w+) (\S+)$/gm);
  return [...[...lines].map(([, outcome, test]) => [outcome, test]), ...(code === 0 ? [] : [["FAILED", name]])];
}

const counts = { SUCCESSFUL: 0, FAILED: 0, ABORTED: 0, SKIPPED: 0 };
async function work() {
  for (let name = classes.shift(); name; name = classes.shift()) {
    for (const [outcome, test] of await outcomesOf(name)) {
      counts[outcome]++;
      console.log(outcome, test);
    }
  }
}
await Promise.all(Array.from({ length: CLASSES_AT_ONCE }, work));

for (const [test, cause] of Object.entries(LEFT_OUT)) console.log(`Left out ${test}: ${cause}`);
if (counts.FAILED > 0) console.log(`The logs are in ${directory}`);
else rmSync(directory, { recursive: true });
console.log(`${counts.SUCCESSFUL} passed, ${counts.FAILED} failed, ${counts.ABORTED + counts.SKIPPED} skipped`);
process.exitCode = counts.SUCCESSFUL > 0 && counts.FAILED === 0 ? 0 : 1;
