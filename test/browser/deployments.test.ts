import { once } from "node:events";
import { createServer, request } from "node:http";
import { expect, onTestFinished, test } from "vitest";
import { connect } from "../../src/client/index.ts";
import { ADMIN_ON, adminJson, prepareWithClientAddresses } from "../support/admin.ts";
import { prepareEnsemble } from "../support/ensembles.ts";
import { clientTls, tlsOf } from "../support/security.ts";
import { waitFor } from "../support/wait.ts";
import { EPHEMERAL, link, memberRow, open, openNode, page, textOf } from "./rig.ts";

test("a Java member shows with its role, and its client with an address", async () => {
  const ensemble = await prepareWithClientAddresses({
    servers: ["zabra", "apache"],
    settings: ({ kind }) => (kind === "zabra" ? ADMIN_ON : {}),
  });
  onTestFinished(() => ensemble.stop());
  await ensemble.start();
  const [zabra, java] = ensemble.members;
  const client = await java.connect();
  await client.create("/held", "", EPHEMERAL);
  await open(zabra);
  await memberRow(java).toMatch(new RegExp(`${await java.mode()} 1 0x100000002 0$`));
  await openNode(zabra, "/held");
  await textOf(".owner").toContain(`127.0.0.1:${client.socket.localPort} at server 2`);
});

test("members that speak only TLS are not called down", async () => {
  const ensemble = await prepareEnsemble({
    servers: 3,
    settings: (server) => ({
      ...ADMIN_ON,
      ...clientTls(server),
      "ssl.clientAuth": "none",
      clientPort: undefined,
      clientPortAddress: undefined,
    }),
  });
  for (const member of ensemble.members) member.spawn();
  const modes = () =>
    Promise.all(
      ensemble.members.map((member) => adminJson(member, "/dashboard/api/overview").then(({ mode }) => mode, String)),
    );
  await waitFor(async () => String((await modes()).sort()) === "follower,follower,leader");
  const leader = ensemble.member((await modes()).indexOf("leader") + 1);
  const [follower, other] = ensemble.members.filter((member) => member !== leader);
  const client = await connect(`127.0.0.1:${other.ports.secure}`, { tls: tlsOf(undefined) });
  onTestFinished(() => client.close());

  await open(leader);
  for (const member of [follower, other]) await memberRow(member).toMatch(/follower 1 0x100000001 0$/);
  await open(follower);
  await memberRow(leader).toContain("leader");
  await memberRow(other).toMatch(/no plain client port; see the leader's dashboard unknown/);
  await link("Sessions").click();
  await textOf("#content").toContain(`Server ${other.id} does not tell: its server line names no plain client port`);
});

test("behind a proxy's prefix it asks for nothing outside it, and tells the proxy's errors from the server's", async () => {
  const server = await (await prepareEnsemble({ settings: { ...ADMIN_ON, "admin.commandURL": "/zk/run" } })).start();
  const proxy = createServer((asked, answer) => {
    const path = asked.url?.replace(/^\/ops\/zabra/, "");
    request({ host: "127.0.0.1", port: server.ports.admin, path, agent: false }, (reply) => {
      reply.pipe(answer.writeHead(reply.statusCode ?? 500, reply.headers));
    })
      .on("error", () => answer.writeHead(502, { "Content-Type": "text/html" }).end("<h1>Bad Gateway</h1>"))
      .end();
  }).listen(0, "127.0.0.1");
  onTestFinished(() => proxy.close().closeAllConnections());
  await once(proxy, "listening");
  const base = `http://127.0.0.1:${proxy.address().port}/ops/zabra/`;
  await (await server.connect()).create("/app", "a value");

  await openNode(base, "/app");
  await textOf("pre").toBe("a value");
  expect(await link("Download").evaluate((save) => save.href)).toBe(`${base}dashboard/api/data?path=%2Fapp`);
  await page.goto(`${base}zk/run`, { waitUntil: "commit" });
  await link("ruok").click();
  await textOf("#answer").toContain('"command": "ruok"');
  await server.kill();
  await textOf("#status").toContain("no answer A proxy answers with status 502.");
});
