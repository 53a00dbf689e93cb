import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { prepareEnsemble } from "../support/ensembles.ts";
import { scratchDirectory, zabra } from "../support/run.ts";

const LOCK = "-Dzookeeper.enforce.auth.enabled=true -Dzookeeper.enforce.auth.schemes=digest";

test.each([
  ["java.env", `export JVMFLAGS="$JVMFLAGS ${LOCK}"\n`],
  ["java.env", `\ufeffLOCK="${LOCK}"\r\n\r\necho chatter\r\nSERVER_JVMFLAGS=$LOCK\r\n`],
  ["java.env", `# Lines end as on old Macs.\rexport\u00a0JVMFLAGS="${LOCK}"\r`],
  ["zookeeper-env.sh", `if [ -f "$ZOOCFGDIR/zoo1.cfg" ]; then export JAVA_TOOL_OPTIONS='${LOCK}'; fi`],
  ["environment", `ZOOMAIN=org.apache.zookeeper.server.quorum.QuorumPeerMain\nJAVA_OPTS="${LOCK}"\n`],
])("the flags in %s beside the config keep anonymous clients out", async (name, text) => {
  const ensemble = await prepareEnsemble({});
  writeFileSync(join(ensemble.directory, name), text);
  const server = await ensemble.start();
  await expect((await server.connect()).create("/anonymous")).rejects.toThrow();
});

test("ZOOCFGDIR holds the scripts of a config that is elsewhere", async () => {
  const server = (await prepareEnsemble({})).member(1);
  const ZOOCFGDIR = scratchDirectory();
  writeFileSync(join(ZOOCFGDIR, "java.env"), "JVMFLAGS=-Dzookeeper.snapCount=many");
  expect((await zabra(["check", server.configFile], { env: { ZOOCFGDIR } })).stderr).toContain("snapCount");
});

test.each([
  [`JVMFLAGS="${LOCK}`, "has a syntax error"],
  [Buffer.from(`\ufeffJVMFLAGS="${LOCK}"`, "utf16le").toString("latin1"), "cannot be read as text"],
  ["exit 0", "it ends the shell"],
  ["JVMFLAGS=@missing.options", "missing.options: there is no such file"],
])("a java.env of %j stops check and the start", async (text, cause) => {
  const ensemble = await prepareEnsemble({});
  writeFileSync(join(ensemble.directory, "java.env"), text);
  for (const verb of ["check", "server"]) {
    const { code, stdout } = await zabra([verb, ensemble.member(1).configFile]);
    expect([code, stdout]).toEqual([1, expect.stringContaining(cause)]);
  }
});
