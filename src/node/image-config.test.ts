import { mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterEach, beforeEach, expect, test } from "vitest";
import { loadConfig } from "../core/config/load.ts";
import { prepareImageConfig } from "./image-config.ts";
import { nodeDisk } from "./ports/disk.ts";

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
  start(image({ ZOO_MY_ID: "3" }), file);
  expect(readFileSync(join(root, "elsewhere/myid"), "utf8")).toBe("2\n");
});

test("a mistyped file name is not made into a new config", () => {
  expect(() => start(image({ ZOO_MY_ID: "1" }), join(root, "zo.cfg"))).toThrow("zo.cfg: there is no such file");
  expect(readdirSync(root)).toEqual([]);
});

test.each([
  [{ ZOO_MY_ID: "zabra-0" }, 'ZOO_MY_ID: "zabra-0" is not a server id'],
  [{ ZOO_SERVERS: "a:2888:3888::1,b:2888:3888::2" }, "ZOO_SERVERS: "],
  [{ ZOO_SERVER_ID: "2" }, "set ZOO_MY_ID"],
  [{ ZOO_ENABLE_AUTH: "yes" }, "ZOO_ENABLE_AUTH: "],
])("%j is refused before anything is written", (env, message) => {
  expect(() => start(image(env))).toThrow(message);
  expect(readdirSync(root)).toEqual([]);
});
