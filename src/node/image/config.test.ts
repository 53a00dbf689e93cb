import { mkdtempSync, readdirSync, readFileSync, rmSync, statSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterEach, beforeEach, expect, test } from "vitest";
import { parseJaas } from "../../core/auth/jaas.ts";
import { loadConfig } from "../../core/config/load.ts";
import { nodeDisk } from "../ports/disk.ts";
import { prepareImageConfig } from "./config.ts";

let root = "";
beforeEach(() => {
  root = mkdtempSync(join(tmpdir(), "zabra-image-"));
});
afterEach(() => rmSync(root, { recursive: true }));

const image = (more) => ({
  ZOO_CONF_DIR: join(root, "conf"),
  ZOO_DATA_DIR: join(root, "data"),
  ZOO_DATA_LOG_DIR: join(root, "datalog"),
  ...more,
});
const AUTH = { ZOO_ENABLE_AUTH: "yes", ZOO_SERVER_USERS: "ann", ZOO_SERVER_PASSWORDS: "one" };
const start = (env, file) => loadConfig(prepareImageConfig(file, env), env, nodeDisk, root).config;

test("without the image's variables nothing happens", () => {
  expect(prepareImageConfig(undefined, { ZOO_LOG_DIR: root, ZOO_MY_ID: "" })).toBeUndefined();
  expect(prepareImageConfig("zoo.cfg", {})).toBe("zoo.cfg");
});

test("the image's defaults make a standalone server", () => {
  expect(start(image())).toMatchObject({
    file: join(root, "conf/zoo.cfg"),
    dataLogDir: join(root, "datalog"),
    membership: undefined,
    clientAddress: { host: "", port: 2181 },
    tickMs: 2000,
    initLimit: 5,
    syncLimit: 2,
  });
});

test("a server.1 in ZOO_CFG_EXTRA replaces the image's own", () => {
  expect(start(image({ ZOO_CFG_EXTRA: "server.1=a:2888:3888;2182" })).clientAddress.port).toBe(2182);
});

test("every variable reaches its setting", () => {
  const env = image({
    ZOO_MY_ID: "2 ",
    ZOO_SERVERS: "server.1=a:2888:3888;2181\n  server.2=[::]:2888:3888;2182",
    ZOO_TICK_TIME: "100",
    ZOO_INIT_LIMIT: "7",
    ZOO_SYNC_LIMIT: "8",
    ZOO_MAX_CLIENT_CNXNS: "9",
    ZOO_STANDALONE_ENABLED: "false",
    ZOO_ADMINSERVER_ENABLED: "false",
    ZOO_AUTOPURGE_PURGEINTERVAL: "10",
    ZOO_AUTOPURGE_SNAPRETAINCOUNT: "11",
    ZOO_4LW_COMMANDS_WHITELIST: "ruok, mntr",
    ZOO_CFG_EXTRA: "snapCount=12 maxCnxns=13",
  });
  expect(start(env)).toMatchObject({
    serverId: 2,
    membership: { voters: [1, 2] },
    clientAddress: { port: 2182 },
    tickMs: 100,
    initLimit: 7,
    syncLimit: 8,
    maxClientConnections: 9,
    standaloneEnabled: false,
    admin: { enabled: false },
    purgeIntervalHours: 10,
    snapRetainCount: 11,
    fourLetterWords: new Set(["ruok", "mntr", "srvr"]),
    snapCount: 12,
    maxConnections: 13,
  });
});

test("files that exist are kept, and myid goes into the dataDir of a mounted zoo.cfg", () => {
  const file = join(root, "mounted.cfg");
  writeFileSync(file, `dataDir=${root}/elsewhere\nclientPort=1\n`);
  expect(start(image({ ZOO_MY_ID: "2", ZOO_TICK_TIME: "1" }), file).tickMs).toBe(3000);
  const warnings = [];
  prepareImageConfig(file, image({ ZOO_MY_ID: "3" }), (warning) => warnings.push(warning));
  expect(warnings).toEqual([expect.stringMatching(/^ZOO_MY_ID is 3, but .*myid holds "2"/)]);
  expect(readFileSync(join(root, "elsewhere/myid"), "utf8")).toBe("2\n");
});

test("a mistyped file name is not made into a new config", () => {
  expect(() => start(image({ ZOO_MY_ID: "1" }), join(root, "zo.cfg"))).toThrow("zo.cfg: there is no such file");
  expect(readdirSync(root)).toEqual([]);
});

test.each([
  [{ ZOO_MY_ID: "zabra-0" }, 'ZOO_MY_ID: "zabra-0" is not a server id'],
  [{ ZOO_SERVERS: "server.1=a:2888:3888 b:2888:3888" }, "ZOO_SERVERS: "],
  [{ ZOO_SERVERS: "a:2888:3888::1,b:2888:3888" }, "ZOO_SERVERS: "],
  [{ ZOO_SERVER_ID: "2", ZOO_MY_ID: "1" }, "ZOO_MY_ID is 1, but ZOO_SERVER_ID is 2"],
  [{ ZOO_SERVERS: "server.1=a:2888:3888", ...AUTH }, "ZOO_ENABLE_AUTH: it has no effect"],
  [{ ZOO_ENABLE_AUTH: "yes" }, "ZOO_ENABLE_AUTH: there are no accounts"],
  [{ ZOO_ENABLE_QUORUM_AUTH: "yes" }, "ZOO_ENABLE_QUORUM_AUTH: there are no accounts"],
  [{ ALLOW_ANONYMOUS_LOGIN: "no" }, "ALLOW_ANONYMOUS_LOGIN: it keeps nobody out"],
  [{ ZOO_SERVERS: "server.1=a:2888:3888 server.1=b:2888:3888" }, /server.1=a:2888:3888.*server.1=b:2888:3888/],
  [{ ZOO_SERVERS: "a:2888:3888::1,b:2888:3888::1" }, /server.1=a:2888:3888.*server.1=b:2888:3888/],
  [{ ZOO_ENABLE_AUTH: "on" }, "neither yes nor no"],
  [{ ZOO_ENABLE_AUTH: "yes", ZOO_SERVER_USERS: "a,b", ZOO_SERVER_PASSWORDS: "x" }, "as many users as passwords"],
])("%j is refused before anything is written", (env, message) => {
  expect(() => start(image(env))).toThrow(message);
  expect(readdirSync(root)).toEqual([]);
});

test("Bitnami's variables reach their settings, from files too", () => {
  writeFileSync(join(root, "secret"), '\ufeffq"uo\\te\r\n');
  const config = start(
    image({
      ZOO_SERVER_ID: "5",
      ZOO_SERVERS: "a:2888:3888::2, b:2888:3888::5;c:2888:3888:observer::7",
      ZOO_PORT_NUMBER: "2182",
      ZOO_LISTEN_ALLIPS_ENABLED: "yes",
      ZOO_AUTOPURGE_INTERVAL: "6",
      ZOO_ENABLE_PROMETHEUS_METRICS: "True",
      ZOO_CFG_fsync_warningthresholdms: "77",
      ZOO_TLS_CLIENT_ENABLE: "true",
      ZOO_TLS_CLIENT_KEYSTORE_FILE: "/certs/key.jks",
      ZOO_TLS_CLIENT_KEYSTORE_PASSWORD_FILE: join(root, "secret"),
      ZOO_ENABLE_QUORUM_AUTH: "yes",
      ZOO_QUORUM_LEARNER_USER: "peer",
      ZOO_QUORUM_LEARNER_PASSWORD_FILE: join(root, "secret"),
      ZOO_QUORUM_SERVER_USERS: "peer",
      ZOO_QUORUM_SERVER_PASSWORDS_FILE: join(root, "secret"),
    }),
  );
  expect(config).toMatchObject({
    serverId: 5,
    membership: { voters: [2, 5] },
    clientAddress: { port: 2182 },
    secureClientAddress: { port: 3181 },
    quorumListenOnAllIps: true,
    initLimit: 10,
    purgeIntervalHours: 6,
    fsyncWarningMs: 77,
    admin: { enabled: false },
    metrics: { enabled: true },
    fourLetterWords: new Set(["srvr", "mntr"]),
    security: { quorumSasl: { serverRequired: true }, clientTls: { keyStore: { password: 'q"uo\\te' } } },
  });
  const { jaasFile } = config.security;
  const [server] = parseJaas(readFileSync(jaasFile, "utf8"), jaasFile).get("QuorumServer");
  expect([...server.options]).toEqual([["user_peer", 'q"uo\\te']]);
  for (const file of [jaasFile, config.file]) expect(statSync(file).mode & 0o777).toBe(0o600);
});

test("a switch of Bitnami's that an existing zoo.cfg would make idle stops the start", () => {
  start(image({ ZOO_SERVER_ID: "1" }));
  expect(() => start(image(AUTH))).toThrow("ZOO_ENABLE_AUTH: it has no effect");
  writeFileSync(join(root, "switch"), "yes\n");
  const fromFile = { ...AUTH, ZOO_ENABLE_AUTH: "", ZOO_ENABLE_AUTH_FILE: join(root, "switch") };
  expect(() => start(image(fromFile))).toThrow("ZOO_ENABLE_AUTH: it has no effect");
});

test.each(["a:1:2,b:1:2", "server.1=a:1:2;2181 server.2=b:1:2;2181"])(
  "with %s either variable gives the id, and one that differs from myid stops the start",
  (ZOO_SERVERS) => {
    for (const ids of [{ ZOO_SERVER_ID: "2" }, { ZOO_MY_ID: "2" }, { ZOO_MY_ID: "2", ZOO_SERVER_ID: "02" }, {}]) {
      expect(start(image({ ZOO_SERVERS, ...ids })).serverId).toBe(2);
    }
    for (const variable of ["ZOO_MY_ID", "ZOO_SERVER_ID"]) {
      const complaint = `${variable} is 1, but ${root}/data/myid holds "2"`;
      expect(() => start(image({ ZOO_SERVERS, [variable]: "1" }))).toThrow(complaint);
    }
  },
);
