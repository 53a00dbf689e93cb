import { once } from "node:events";
import { text } from "node:stream/consumers";
import { expect, test } from "vitest";
import { askWord, dialTls } from "../../src/node/ask-word.ts";
import { askControl, openControl } from "../../src/node/control-socket.ts";
import { makeCertificate } from "../support/certificates.ts";
import { prepareEnsemble } from "../support/ensembles.ts";
import { clientTls, issue, tlsOf } from "../support/security.ts";
import { waitFor } from "../support/wait.ts";

test("the secure client port takes commands from the super user alone, and audits them", async () => {
  const ensemble = await prepareEnsemble({
    settings: (server) => ({
      ...clientTls(server),
      "ssl.clientAuth": "want",
      "X509AuthenticationProvider.superUser": "CN=admin",
      "audit.enable": true,
    }),
  });
  await ensemble.start();
  const [server] = ensemble.members;
  const address = { host: "127.0.0.1", port: server.ports.secure };
  const as = (own) => ({ address, tls: tlsOf(own) });

  const backup = await openControl(as(issue("admin")), ["backup"]);
  expect(await text(backup.body)).toMatch(/^ZKSN/);
  await expect(askControl(as(issue("admin")), ["end-session", "0x5"])).rejects.toThrow("There is no session 0x5");
  await expect(askControl(as(issue("app")), ["backup"])).rejects.toThrow("CN=app is no operator");
  await expect(askControl(as(undefined), ["backup"])).rejects.toThrow("without a certificate is no operator");
  await expect(askControl(as(makeCertificate("admin")), ["backup"])).rejects.toThrow();

  await waitFor(() => server.log().includes("not trusted"), "the last refusal");
  expect(server.log().match(/Sent a backup/g)).toHaveLength(1);
  expect(server.log()).toMatch(/Audit user="?CN=admin"? ip=127.0.0.1 operation=backup result=success/);
  expect(server.log()).toMatch(/operation=end-session arguments=0x5 result=failure/);
  expect(server.log()).toMatch(/Audit user="?CN=app"? ip=127.0.0.1 operation=operatorCommand result=failure/);

  // A client that offers other protocols is served as one that offers none.
  expect(await askWord(address, "ruok", 5000, { ...tlsOf(issue("app")), ALPNProtocols: ["h2"] })).toBe("imok");
  const silent = await dialTls(address, { ...tlsOf(issue("app")), ALPNProtocols: ["zabra-operator"] });
  await once(silent.resume(), "close");
});
