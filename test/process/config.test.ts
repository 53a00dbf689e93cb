import { spawnSync } from "node:child_process";
import { existsSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, onTestFinished, test } from "vitest";
import { zabra } from "../support/run.ts";
import { prepareServers, ZABRA_BIN } from "../support/servers.ts";

const FIXTURES = new URL("../fixtures/configs/", import.meta.url);

async function prepare(options) {
  const ensemble = await prepareServers(options);
  onTestFinished(() => ensemble.stop());
  return ensemble;
}

async function expectWriteAndRead(writer, reader = writer) {
  const clients = [await writer.connect(), await reader.connect()];
  await clients[0].create("/a", "value");
  await clients[1].sync();
  expect(String((await clients[1].get("/a")).data)).toBe("value");
  for (const client of clients) client.destroy();
}

describe.each([
  ["as it is", ""],
  ["behind a byte order mark", "\ufeff"],
])("a deployed file %s", (_, mark) => {
  const PECULIAR = {
    "commented.cfg": async (server) => expect(await server.word("ruok")).toBe("imok"),
    "container-generated.cfg": async (server) => expect(await server.word("conf")).toContain("not in the whitelist"),
    "docker-image.cfg": (server) => expect(readdirSync(join(server.dataDir, "datalog/version-2"))).toEqual(["log.1"]),
    "hadoop-distribution.cfg": (server) => expect(server.log()).toMatch(/WARN.*enforce\.auth\.schemes/),
    "minimal.properties": async (server) => expect(await server.word("ruok")).toContain("not in the whitelist"),
    "properties-store.cfg": (server) => expect(readdirSync(server.dataDir)).toContain("a=b"),
    "statefulset-script.cfg": (server) => expect(server.log()).toContain("Did you mean autopurge.purgeInterval?"),
    "tuned-analytics.cfg": async (server) => expect(await server.word("conf")).toContain("maxClientCnxns=2000\n"),
    "windows-edited.cfg": async (server) => expect(await server.word("conf")).toContain("tickTime=1500\n"),
  };

  test.each(readdirSync(FIXTURES).filter((name) => !name.startsWith(".")))("%s", async (name) => {
    const server = (await prepare()).member(1);
    const text = readFileSync(new URL(name, FIXTURES), "utf8")
      .replaceAll("@DATA@", server.dataDir)
      .replace(";@PORT@", ";127.0.0.1:@PORT@")
      .replaceAll("@PORT@", String(server.ports.client));
    // The only change to the file: it must not listen beyond loopback.
    const loopback = /clientPortAddress|;127/.test(text) ? "" : "\nclientPortAddress=127.0.0.1";
    writeFileSync(server.configFile, mark + text + loopback);
    rmSync(join(server.dataDir, "myid"));
    if (!mark) expect((await zabra(["check", server.configFile])).code).toBe(0);
    await server.start();
    expect(await server.mode()).toBe("standalone");
    await expectWriteAndRead(server);
    await PECULIAR[name](server);
  });
});

test.each([
  [{ tickTime: "2000 # ms" }, "tickTime: a # after a value"],
  [{ clientPort: undefined, clientPortAddress: undefined, clientport: 2181 }, 'clientPort: is not set.*"clientport"'],
  [{ "ssl.crl": true }, "ssl.crl: is not supported"],
])("%j ends the start with one message, and writes nothing", async (settings, message) => {
  const server = (await prepare({ settings })).member(1);
  const run = spawnSync(process.execPath, [ZABRA_BIN, "server", server.configFile], {
    encoding: "utf8",
    timeout: 30_000,
  });
  expect(run.status).toBe(1);
  expect((await zabra(["check", server.configFile])).code).toBe(1);
  expect(run.stdout + run.stderr).toMatch(new RegExp(`^.*${server.configFile}: ${message}.*\n$`));
  expect(existsSync(join(server.dataDir, "version-2"))).toBe(false);
});

test("jute.maxbuffer counts in the file, and a -D flag takes effect", async () => {
  const jvmFlags = ["-Xmx1g", "-Dzookeeper.4lw.commands.whitelist=ruok"];
  const settings = { "jute.maxbuffer": 4 << 20, "4lw.commands.whitelist": undefined };
  const server = await (await prepare({ settings, jvmFlags })).start();
  const client = await server.connect();
  await client.create("/big", Buffer.alloc(2 << 20));
  expect((await client.get("/big")).stat.dataLength).toBe(2 << 20);
  expect(await server.word("ruok")).toBe("imok");
  client.destroy();
});

describe("multi-server forms", () => {
  const NO_CLIENT_PORT = { clientPort: undefined, clientPortAddress: undefined };
  const peerPorts = ({ ports }) => `${ports.quorum}:${ports.election}`;

  test("sparse ids from 0 in a dynamic file, with names, IPv6 and client addresses", async () => {
    const ensemble = await prepare({ servers: 3 });
    const [a, b, c] = ensemble.members;
    const dynamicConfigFile = join(ensemble.directory, "zoo.cfg.dynamic");
    // IPv4 in IPv6's notation, since not every machine has ::1.
    const lines = [
      `server.0=localhost:${peerPorts(a)};${a.address}`,
      `server.229=[::ffff:127.0.0.1]:${peerPorts(b)}:participant;${b.address}`,
      `server.230=127.0.0.1:${peerPorts(c)}:observer;${c.address}`,
    ];
    writeFileSync(dynamicConfigFile, lines.join("\r\n"));
    for (const [index, server] of ensemble.members.entries()) {
      const noServers = { "server.1": undefined, "server.2": undefined, "server.3": undefined };
      server.configure({
        ...NO_CLIENT_PORT,
        ...noServers,
        dynamicConfigFile,
        reconfigEnabled: true,
        standaloneEnabled: false,
      });
      writeFileSync(join(server.dataDir, "myid"), `\ufeff${[0, 229, 230][index]} \r\n`);
    }
    expect(await ensemble.start()).toBe(b);
    expect(await c.mode()).toBe("observer");
    await expectWriteAndRead(a, c);
  });

  test("an ensemble of one leads", async () => {
    const settings = (server) => ({ standaloneEnabled: false, "server.1": `127.0.0.1:${peerPorts(server)}` });
    const server = await (await prepare({ settings })).start();
    expect(await server.mode()).toBe("leader");
    await expectWriteAndRead(server);
  });

  test("a member that holds most of the weight serves alone", async () => {
    const ensemble = await prepare({ servers: 3, settings: { "group.1": "1:2:3", "weight.1": 3 } });
    const heavy = ensemble.member(1);
    await heavy.start();
    await heavy.waitForMode("leader");
    await expectWriteAndRead(heavy);
  });
});
