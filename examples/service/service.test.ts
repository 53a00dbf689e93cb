import { expect, onTestFinished, test } from "vitest";
import { connect, keepSession } from "zabra";
import { watchService } from "zabra/recipes";
import { startEnsemble } from "zabra/testing";
import { runMailer } from "./service.ts";

test("the mailer sends no mail twice while a server is killed and an instance stops", async () => {
  const ensemble = await startEnsemble({ servers: 3 });
  onTestFinished(() => ensemble.stop());
  const zk = await connect(ensemble.connectString);
  onTestFinished(() => zk.close());
  const mailers = await watchService(zk, "/services/mailer");

  const mails: string[] = [];
  const start = (address: string) => {
    const stop = new AbortController();
    const running = keepSession(
      ensemble.connectString,
      (zk) => runMailer(zk, address, (mail) => mails.push(mail)),
      stop,
    );
    return () => Promise.all([stop.abort(), running]);
  };
  const until = <T>(read: () => T) => expect.poll(read, { timeout: 60_000 });
  const addresses = () => mailers.value.map(({ address }) => address).sort();
  const greetAll = async (greeting: string) => {
    await zk.put("/mailer/config", JSON.stringify({ greeting, everyMs: 100 }));
    const greeted = () => new Set(mails.filter((mail) => mail.startsWith(greeting)).map((mail) => mail.split(" ")[1]));
    await until(() => greeted().size).toBe(4);
  };

  const [stopA, stopB] = [start("a"), start("b")];
  await until(addresses).toEqual(["a", "b"]);
  await greetAll("Hi");
  await ensemble.killLeader();
  await zk.sync();
  await greetAll("Salut");
  await stopA();
  await until(addresses).toEqual(["b"]);
  await greetAll("Hola");
  await stopB();
  expect(new Set(mails.map((mail) => mail.split("(")[1])).size).toBe(mails.length);
});
