import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as delay } from "node:timers/promises";
import { expect } from "vitest";
import { mavenClasspath } from "../support/maven.ts";
import { scratchDirectory } from "../support/run.ts";
import { freePorts, startJava } from "./daemons.ts";
import { LOST_CONNECTION, Service, sum } from "./service.ts";
import { testOnBoth } from "./trial.ts";
import { startWorkload } from "./workload.ts";

const VERSION = "4.18.2";

/** BookKeeper's start script gives these, apart from the level of its log. */
const FLAGS = [
  "-Dlog4j2.level=INFO",
  "-Dio.netty.tryReflectionSetAccessible=true",
  ...["java.io", "java.nio", "java.util.zip", "jdk.internal.misc"].map(
    (name) => `--add-opens=java.base/${name}=ALL-UNNAMED`,
  ),
];

testOnBoth(`BookKeeper ${VERSION}`, async (trial) => {
  const uri = `zk+hierarchical://${trial.ensemble.connectString.replaceAll(",", ";")}/ledgers`;
  const classpath = mavenClasspath([`org.apache.bookkeeper:bookkeeper-server:${VERSION}`]);
  const bookies = await startBookies(classpath, uri);
  const services = bookies.map(({ service }) => service);
  const workload = await startWorkload("BookKeeperWorkload", classpath, FLAGS, [uri]);
  const countInAll = (pattern: RegExp) => sum([...services, workload.daemon], (each) => each.count(pattern));
  for (let run = 0; run < 5; run++) await trial.time("100 ledgers", () => workload.ask("write", 100));

  await trial.changeLeaders({
    goOn: () => Promise.all([workload.ask("write", 1), ...services.map(({ ready }) => ready)]),
    harms: async () => ({
      exits: sum(services, ({ exits }) => exits),
      "expired sessions": countInAll(/connection to the ZooKeeper server has expired/),
      "failed writes": await workload.ask("failures"),
    }),
    notices: () => ({ "lost connections": countInAll(LOST_CONNECTION) }),
  });

  // The victim is the auditor, so the others must elect a new one before they can copy its ledgers.
  await trial.failOver("recovery from a killed bookie", async () => {
    const { id, service } = bookies.find(({ service }) => service.daemon.count(/I'm starting as Auditor Bookie/));
    const ledgersLeft = () => workload.ask("ledgers-on", id);
    expect(await ledgersLeft()).toBeGreaterThan(100);
    await service.daemon.kill();
    // Each look reads every ledger's metadata, so looking more often would slow the recovery.
    await workload.daemon.until(async () => (await delay(1000).then(ledgersLeft)) === 0);
    return async () => {
      await workload.verify();
      await service.start();
    };
  });
});

/** Three bookies, each with the daemon that copies a lost bookie's ledgers. */
async function startBookies(classpath: string, metadataServiceUri: string) {
  const bookies = (await freePorts()).slice(0, 3).map((bookiePort) => {
    const directory = scratchDirectory();
    const file = join(directory, "bookie.conf");
    const settings = {
      metadataServiceUri,
      bookiePort,
      listeningInterface: "lo",
      advertisedAddress: "127.0.0.1",
      allowLoopback: true,
      journalDirectories: join(directory, "journal"),
      ledgerDirectories: join(directory, "ledgers"),
      autoRecoveryDaemonEnabled: true,
    };
    const lines = Object.entries(settings).map(([key, value]) => `${key}=${value}\n`);
    writeFileSync(file, lines.join(""));
    const start = (main: string, ...words: string[]) => {
      const flags = [...FLAGS, `-Djava.io.tmpdir=${directory}`];
      return startJava(`${main} ${bookiePort}`, classpath, [...flags, `org.apache.bookkeeper.${main}`, ...words]);
    };
    return {
      id: `127.0.0.1:${bookiePort}`,
      service: new Service(() => start("server.Main", "--conf", file), /Started component/),
      shell: (command: string) => start("bookie.BookieShell", "-conf", file, command).ended,
    };
  });
  expect(await bookies[0].shell("initnewcluster")).toMatchObject({ code: 0 });
  await Promise.all(bookies.map(({ service }) => service.start()));
  return bookies;
}
