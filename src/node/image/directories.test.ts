import { expect, test } from "vitest";
import { parseProperties } from "../../core/config/properties.ts";
import { imagePlan } from "./config.ts";

const BITNAMI = "/bitnami/zookeeper/data";
const ALL = ["snapshot.0", "log.1"];
const VOLUMES = {
  "no volume": {},
  "new official volumes": { mounts: ["/data", "/datalog"] },
  "the official image's data": { "/data": ["snapshot.0"], "/datalog": ["log.1"] },
  "data and logs in /data": { "/data": ALL },
  "a new Bitnami volume": { mounts: ["/data", "/datalog", "/bitnami", "/wal"] },
  "Bitnami's data": { [BITNAMI]: ALL, mounts: ["/data", "/datalog", "/bitnami/zookeeper", "/wal"] },
  "data in both": { [BITNAMI]: ALL, "/data": ALL },
};

function directories(volumes, variables) {
  const { mounts = [], ...files } = VOLUMES[volumes];
  const env = { ZOO_CONF_DIR: "/conf", ZOO_DATA_DIR: "/data", ZOO_DATA_LOG_DIR: "/datalog", ...variables };
  const plan = imagePlan(env, { files: (directory) => files[directory], mountPoints: () => ["/", ...mounts] });
  const entries = parseProperties(plan.lines("/conf").join("\n"));
  plan.refuseMove(entries);
  return [entries.get("dataDir"), entries.get("dataLogDir")];
}

const STRAYS = [
  {},
  { ALLOW_ANONYMOUS_LOGIN: "yes" },
  { ZOO_MY_ID: "1" },
  { ZOO_SERVER_ID: "1" },
  { ZOO_MY_ID: "1", ZOO_SERVER_ID: "1", ALLOW_ANONYMOUS_LOGIN: "yes" },
  { ZOO_PORT_NUMBER: "2181" },
  { ZOO_SERVERS: "a:1:2,b:1:2" },
  { ZOO_SERVERS: "server.1=a:1:2;2181" },
];

test.each([
  ["the official image's data", ["/data", "/datalog"]],
  ["data and logs in /data", ["/data", "/data"]],
  ["Bitnami's data", [BITNAMI, BITNAMI]],
  ["a new Bitnami volume", [BITNAMI, BITNAMI]],
  ["new official volumes", ["/data", expect.stringMatching(/^\/data(log)?$/)]],
])("with %s, no stray variable moves the server", (volumes, expected) => {
  for (const variables of STRAYS) expect([variables, directories(volumes, variables)]).toEqual([variables, expected]);
});

test.each([
  ["no volume", { ZOO_DATA_DIR: "/a", ZOO_DATA_LOG_DIR: "/b" }, ["/a", "/b"]],
  ["no volume", { ZOO_SERVER_ID: "1", ZOO_DATA_DIR: "", ZOO_DATA_LOG_DIR: "" }, [BITNAMI, BITNAMI]],
  ["a new Bitnami volume", { ZOO_DATA_LOG_DIR: "/wal" }, [BITNAMI, "/wal"]],
  ["data in both", { ZOO_DATA_DIR: `${BITNAMI}/` }, [BITNAMI, BITNAMI]],
])("with %s, %j is followed", (volumes, variables, expected) => {
  expect(directories(volumes, variables)).toEqual(expected);
});

test.each([
  ["data in both", {}, `both ${BITNAMI} and /data hold`],
  ["Bitnami's data", { ZOO_DATA_DIR: "/old" }, `the data is in ${BITNAMI}, not /old`],
  ["Bitnami's data", { ZOO_CFG_dataDir: "/old" }, `the data is in ${BITNAMI}, not /old`],
  ["Bitnami's data", { ZOO_DATA_LOG_DIR: "/wal" }, `ZOO_DATA_LOG_DIR: the data is in ${BITNAMI}, not /wal`],
  ["a new Bitnami volume", { ZOO_DATA_DIR: "/old" }, "/old is on no volume"],
  ["the official image's data", { ZOO_DATA_DIR: BITNAMI }, `the data is in /data, not ${BITNAMI}`],
  ["the official image's data", { ZOO_CFG_EXTRA: "dataLogDir=/data" }, "the data is in /datalog, not /data"],
])("with %s, %j is refused", (volumes, variables, message) => {
  expect(() => directories(volumes, variables)).toThrow(message);
});
