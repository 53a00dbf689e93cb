import { expect, onTestFinished } from "vitest";
import { type Client, connect, Permission } from "../../src/client/index.ts";
import { waitFor } from "../support/wait.ts";
import { KAFKA_VERSION, secureForKafka, startKafka } from "./kafka.ts";
import { ROUNDS, type Trial, testOnBoth } from "./trial.ts";

const PARTITIONS = 2000;

testOnBoth(`Kafka ${KAFKA_VERSION}`, (trial) => work(trial, false));
if (ROUNDS > 0) testOnBoth(`Kafka ${KAFKA_VERSION} with SASL`, (trial) => work(trial, true), secureForKafka);

async function work(trial: Trial, isSecured: boolean) {
  const { connectString } = trial.ensemble;
  const kafka = await startKafka(connectString, isSecured);
  const { workload } = kafka;
  await trial.time("making 2,000 partitions", () => workload.ask("create", PARTITIONS));
  await workload.ask("fill");
  await trial.changeLeaders(kafka);

  const client = await connect(connectString);
  onTestFinished(() => client.close());
  if (isSecured) await expectGuarded(client);
  const deletionsEnd = () =>
    waitFor(async () => (await client.children("/admin/delete_topics")).length === 0, "topics to go", 300_000);
  for (let move = 0; move < 5; move++) {
    // A controller that is deposed in the middle of a deletion is broken if it is elected again (KAFKA-12315).
    await deletionsEnd();
    trial.record("a move of the controller", await kafka.timeTakeover(() => client.delete("/controller")));
    await kafka.goOn();
  }

  await trial.failOver("failover after a killed controller", async () => {
    const broker = kafka.brokers[JSON.parse(String((await client.get("/controller")).data)).brokerid];
    trial.record("of which the takeover", await kafka.timeTakeover(() => broker.daemon.kill()));
    return async () => {
      await broker.start();
      await workload.ask("await-replicas");
      await kafka.goOn();
    };
  });
  await workload.verify();
  expect(await workload.ask("count-filled")).toBe(PARTITIONS);

  await trial.time("deleting them", () => workload.ask("delete").then(deletionsEnd));
  expect((await client.children("/brokers/topics")).sort()).toEqual(["__consumer_offsets", "stream"]);
}

/** The client has not logged in. */
async function expectGuarded(client: Client) {
  const state = "/brokers/topics/bulk0/partitions/0/state";
  expect((await client.getAcl(state)).acl).toEqual([
    { scheme: "sasl", id: "bob", perms: Permission.all },
    { scheme: "world", id: "anyone", perms: Permission.read },
  ]);
  await expect(client.set(state, "")).rejects.toMatchObject({ code: "NoAuth" });
  await expect(client.children("/config/users")).rejects.toMatchObject({ code: "NoAuth" });
}
