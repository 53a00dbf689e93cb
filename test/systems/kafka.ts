/** Three Kafka brokers in ZooKeeper mode, and their workload. Their ZooKeeper clients have Kafka's defaults. */

import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as delay } from "node:timers/promises";
import { mavenClasspath } from "../support/maven.ts";
import { scratchDirectory } from "../support/run.ts";
import { DIGEST_MODULE, SASL_PROVIDER, useJaas } from "../support/security.ts";
import type { TestServer } from "../support/servers.ts";
import { freePorts, startJava } from "./daemons.ts";
import { LOST_CONNECTION, Service, sum } from "./service.ts";
import { startWorkload } from "./workload.ts";

export const KAFKA_VERSION = "3.9.2";

const LOGGING = [
  "showDateTime=true",
  "dateTimeFormat=yyyy-MM-dd'T'HH:mm:ss.SSSX",
  "defaultLogLevel=warn",
  ...["kafka.server.KafkaServer", "kafka.controller.KafkaController", "kafka.zookeeper", "org.apache.zookeeper"].map(
    (logger) => `log.${logger}=info`,
  ),
].map((setting) => `-Dorg.slf4j.simpleLogger.${setting}`);

const ELECTED = /^(\S+) \[controller-event-thread\] .* successfully elected as the controller/gm;
const READY = /^(\S+) \[controller-event-thread\] .* Ready to serve as the new controller/gm;

/** Gives the server its JAAS file, and returns the settings that go with `isSecured`. */
export function secureForKafka(server: TestServer) {
  useJaas(server);
  return SASL_PROVIDER;
}

/** If `isSecured`, the brokers log in to the ensemble with SASL, and put ACLs on their nodes. */
export async function startKafka(connectString: string, isSecured: boolean) {
  const classpath = mavenClasspath([`org.apache.kafka:kafka_2.13:${KAFKA_VERSION}`, "org.slf4j:slf4j-simple:1.7.36"]);
  const directory = scratchDirectory();
  const addresses = (await freePorts()).slice(0, 3).map((port) => `127.0.0.1:${port}`);
  const jaas = join(directory, "jaas.conf");
  writeFileSync(jaas, `Client { ${DIGEST_MODULE} username="bob" password="bob-secret"; };`);
  const flags = [...LOGGING, ...(isSecured ? [`-Djava.security.auth.login.config=${jaas}`] : [])];
  const brokers = addresses.map((address, id) => {
    const settings = [
      `broker.id=${id}`,
      `listeners=PLAINTEXT://${address}`,
      `log.dirs=${directory}/logs${id}`,
      `zookeeper.connect=${connectString}`,
      `zookeeper.set.acl=${isSecured}`,
      // Or else a producer that asks about a deleted topic would make it again.
      "auto.create.topics.enable=false",
    ];
    const file = join(directory, `broker${id}.properties`);
    writeFileSync(file, settings.join("\n"));
    const launch = () => startJava(`Kafka's broker ${id}`, classpath, [...flags, "kafka.Kafka", file]);
    return new Service(launch, /KafkaServer id=\d+\] started/);
  });
  await Promise.all(brokers.map((broker) => broker.start()));
  const workload = await startWorkload("KafkaWorkload", classpath, LOGGING, [addresses.join()]);
  const count = (pattern: RegExp) => sum(brokers, (broker) => broker.count(pattern));
  const lastTimeOf = (pattern: RegExp) => {
    const lines = brokers.flatMap(({ daemon }) => [...daemon.log().matchAll(pattern)]);
    return Math.max(...lines.map(([, time]) => Date.parse(time)));
  };

  return {
    brokers,
    workload,
    async goOn() {
      await workload.ask("use-new-topic");
      await workload.ask("write", 1);
    },
    harms: async () => ({
      "moves of the controller": count(ELECTED),
      "expired sessions": count(/ZooKeeperClient .* Session expired/),
      "ended brokers": sum(brokers, (broker) => broker.exits),
      "failed calls": await workload.ask("failures"),
    }),
    notices: () => ({ "connections lost or refused": count(LOST_CONNECTION) }),

    /** Returns the seconds from the next controller's election until it has read and mended every partition's state. */
    async timeTakeover(removeController: () => Promise<unknown>) {
      const before = count(READY);
      await removeController();
      // A quicker poll of the logs would take the processor from what is being timed.
      await workload.daemon.until(() => count(READY) > before || delay(250, false));
      return (lastTimeOf(READY) - lastTimeOf(ELECTED)) / 1000;
    },
  };
}
