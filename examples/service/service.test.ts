import { expect, onTestFinished, test } from "vitest";
import { connect } from "zabra";
import { watchLeader } from "zabra/recipes";
import { startEnsemble } from "zabra/testing";
import { type Duty, runService } from "./service.ts";

test("the service keeps its scheduler while servers are killed, and hands its shards over as it stops", async () => {
  const ensemble = await startEnsemble({ servers: 3 });
  onTestFinished(() => ensemble.stop());
  const zk = await connect(ensemble.connectString);
  onTestFinished(() => zk.close());

  const duties = new Map<string, Duty>();
  const start = (id: string) => {
    const stop = new AbortController();
    const running = runService(ensemble.connectString, id, (duty) => duties.set(id, duty), stop.signal);
    return () => {
      stop.abort();
      return running;
    };
  };
  const until = <T>(read: () => T) => expect.poll(read, { timeout: 60_000 });
  const shards = () => ["a", "b"].map((id) => duties.get(id)?.shards.join(""));
  const greetings = () => ["a", "b"].map((id) => duties.get(id)?.greeting);
  const scheduler = async () => {
    for await (const leader of watchLeader(zk, "/service/scheduler")) return leader;
    return undefined;
  };

  const stopA = start("a");
  await until(shards).toEqual(["012345", undefined]);
  const stopB = start("b");
  await until(shards).toEqual(["024", "135"]);
  const first = await scheduler();
  expect(first?.id).toBe("a");

  for (const { id } of ensemble.servers) {
    await ensemble.killServer(id);
    await zk.sync();
    await zk.put("/service/state/greeting", `Without ${id}`);
    await until(greetings).toEqual([`Without ${id}`, `Without ${id}`]);
    await ensemble.restartServer(id);
  }
  expect([await scheduler(), shards()]).toEqual([first, ["024", "135"]]);

  await stopA();
  await until(shards).toEqual(["", "012345"]);
  await stopB();
  await zk.sync();
  expect(await zk.children("/service/members").catch(() => [])).toEqual([]);
});
