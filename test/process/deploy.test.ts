/** The environment and commands of the files in deploy/, run as plain processes with loopback for their host names. */

import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { VERSION } from "../../src/base/version.ts";
import { connect } from "../../src/client/index.ts";
import { LocalEnsemble } from "../../src/testing/local-ensemble.ts";
import { Member, ZABRA_BIN } from "../../src/testing/member.ts";
import { waitFor } from "../support/wait.ts";

const read = (name) => readFileSync(new URL(`../../deploy/${name}`, import.meta.url), "utf8");
const variables = (text, pattern) => Object.fromEntries([...text.matchAll(pattern)].map((match) => match.slice(1)));
const COMPOSE = read("compose.yaml");

test("the chart is of this release", () => {
  expect(read("chart/Chart.yaml")).toContain(`\nversion: ${VERSION}\nappVersion: ${VERSION}\n`);
  expect(read("chart/values.yaml")).toContain(`\nimage: zabra:${VERSION}\n`);
});

test("compose.yaml forms an ensemble that passes its probes", async () => {
  const script = `exec ${JSON.parse(/^CMD (.*)$/m.exec(read("Dockerfile"))[1]).join(" ")}`;
  class Container extends Member {
    launch() {
      const env = variables(COMPOSE.split(`  zabra${this.id + 1}:\n`)[0], /(ZOO_\w+): "?([^"\n]*)/g);
      const ZOO_SERVERS = env.ZOO_SERVERS.replace(/server\.(\d)=[\w.-]+:2888:3888;2181/g, (_, id) => {
        const { ports, address } = ensemble.member(Number(id));
        return `server.${id}=127.0.0.1:${ports.quorum}:${ports.election};${address}`;
      });
      const loopback = `quorumListenOnAllIPs=false admin.serverAddress=127.0.0.1 admin.serverPort=${this.ports.admin}`;
      const metrics = `metricsProvider.httpHost=127.0.0.1 metricsProvider.httpPort=${this.ports.metrics}`;
      const local = {
        PATH: `${ensemble.directory}:${process.env.PATH}`,
        ZOO_SERVERS,
        ZOO_CONF_DIR: join(ensemble.directory, `conf${this.id}`),
        ZOO_DATA_DIR: this.dataDir,
        ZOO_DATA_LOG_DIR: `${this.dataDir}-log`,
        ZOO_CFG_EXTRA: `${env.ZOO_CFG_EXTRA ?? ""} ${loopback} ${metrics}`,
      };
      return { command: "sh", args: ["-c", script], env: { ...env, ...local } };
    }
  }
  const ensemble = new LocalEnsemble({ servers: 3, observers: 0, makeMember: (plan) => new Container(plan) });
  onTestFinished(() => ensemble.stop());
  const command = `#!/bin/sh\nexec "${process.execPath}" "${ZABRA_BIN}" "$@" --stop-with-stdin\n`;
  writeFileSync(join(ensemble.directory, "zabra"), command, { mode: 0o755 });
  for (let count = 0; count < 3; count++) await ensemble.addMember(false);

  await ensemble.start();
  for (const member of ensemble.members) {
    expect(readFileSync(join(member.dataDir, "myid"), "utf8")).toBe(`${member.id}\n`);
    expect(member.log()).not.toMatch(/ignored|not supported/);
    expect(await (await fetch(`http://127.0.0.1:${member.ports.metrics}/metrics`)).text()).toContain("zabra_ready");
    for (const path of COMPOSE.match(/(?<=8080)\/\w+/g)) {
      const url = `http://127.0.0.1:${member.ports.admin}${path}`;
      await waitFor(async () => (await fetch(url)).status === 200, url);
    }
  }
  expect(await ensemble.member(1).stop()).toEqual({ code: 0, signal: null });
});

test("with ZOO_ENABLE_AUTH no stranger finds a new tree open, even while server 1 is away", async () => {
  class Container extends Member {
    launch() {
      const servers = ensemble.members.map(({ ports }) => `127.0.0.1:${ports.quorum}:${ports.election}`);
      const env = {
        ZOO_CONF_DIR: join(ensemble.directory, `conf${this.id}`),
        ZOO_DATA_DIR: join(this.dataDir, "volume"),
        ZOO_SERVER_ID: `${this.id}`,
        ZOO_SERVERS: servers.join(),
        ZOO_PORT_NUMBER: `${this.ports.client}`,
        ZOO_ENABLE_AUTH: "yes",
        ZOO_SERVER_USERS: "ann",
        ZOO_SERVER_PASSWORDS: "one",
      };
      return { command: process.execPath, args: [ZABRA_BIN, "server", "--stop-with-stdin"], env };
    }
  }
  const ensemble = new LocalEnsemble({ servers: 3, observers: 0, makeMember: (plan) => new Container(plan) });
  onTestFinished(() => ensemble.stop());
  for (let count = 0; count < 3; count++) await ensemble.addMember(false);
  const intrude = async (member) => {
    const client = await connect(member.address);
    onTestFinished(() => client.close());
    await expect(client.create("/mine")).rejects.toMatchObject({ code: "NoAuth" });
  };
  await ensemble.member(2).start();
  // This client knocks before there is a quorum.
  await Promise.all([intrude(ensemble.member(2)), ensemble.member(3).start()]);
  await intrude(ensemble.member(3));
});
