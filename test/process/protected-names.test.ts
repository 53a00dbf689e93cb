import { expect, test } from "vitest";
import { COMMANDS } from "../../src/core/admin/commands.ts";
import { Op } from "../../src/protocol/codes.ts";
import { ADMIN_ON, adminJson, http, PROMETHEUS_PROVIDER } from "../support/admin.ts";
import { serversForTest } from "../support/data-files.ts";
import type { TestServer } from "../support/servers.ts";
import { OPEN_ACL } from "../support/wire.ts";

const OWNER_ACL = [{ perms: 31, scheme: "auth", id: "" }];
const EPHEMERAL = 1;
const PERSISTENT_WATCH = 0;
const VIEWS = ["overview", "members", "commands", "sessions", "session", "ephemeral-page", "ephemerals", "busiest"];
const NODE_VIEWS = ["node", "usage", "changes", "data"];
const FOLDERS = ["/", "/app", "/app/vault", "/app/again", "/app/opened"];

/** Every name with "secret" in it is one that an anonymous client cannot list, and never could read. */
async function serverWithSecrets(settings = {}) {
  const ensemble = await serversForTest({
    settings: (server) => ({
      ...ADMIN_ON,
      "metricsProvider.className": PROMETHEUS_PROVIDER,
      "metricsProvider.httpHost": "127.0.0.1",
      "metricsProvider.httpPort": server.ports.election,
      ...settings,
    }),
  });
  const server = await ensemble.start();
  const client = await server.connect();
  await client.auth("digest", "owner:password");
  const make = async (path: string, acl = OPEN_ACL, flags = 0) => {
    await client.create(path, "", flags, acl);
    await client.ok({ op: Op.addWatch, path, mode: PERSISTENT_WATCH });
    await client.get(path);
    return path;
  };
  await make("/app");
  await make("/app/open-lock", OPEN_ACL, EPHEMERAL);
  await make("/app/vault", OWNER_ACL);
  await make("/app/vault/secret-lock", OPEN_ACL, EPHEMERAL);
  await client.exists("/app/vault/secret-to-come", true);
  await client.exists("/secret-to-come", true);
  await client.delete(await make("/app/open-and-gone"));
  await client.delete(await make("/app/secret-and-gone", OWNER_ACL));
  for (const folder of ["/app/again", "/app/opened"]) {
    await make(folder, OWNER_ACL);
    await client.delete(await make(`${folder}/secret-child`));
  }
  await client.delete("/app/again");
  await make("/app/again");
  await client.ok({ op: Op.setACL, path: "/app/opened", acl: OPEN_ACL, version: -1 });
  return { server, client };
}

/** By where each was asked. */
async function allAnswers(server: TestServer, session: bigint) {
  const urls = [
    ...COMMANDS.flatMap(({ names }) => (names ? `/commands/${names[0]}` : [])),
    ...VIEWS.map((view) => `/dashboard/api/${view}?session=${session}`),
    ...NODE_VIEWS.flatMap((view) => FOLDERS.map((path) => `/dashboard/api/${view}?path=${path}`)),
  ];
  const answers = { metrics: (await http(server.ports.election, "/metrics")).body };
  for (const url of urls) answers[url] = (await http(server.ports.admin, url)).body;
  // The word `trac` waits for a session's password.
  for (const { word } of COMMANDS) if (word && word !== "trac") answers[word] = await server.word(word);
  return answers as Record<string, string>;
}

const telling = (answers: Record<string, string>, name: RegExp) =>
  Object.keys(answers).filter((source) => name.test(answers[source]));

test("no command, word, view or metric tells a name that an anonymous client could not list", async () => {
  const { server, client } = await serverWithSecrets();
  const answers = await allAnswers(server, client.sessionId);
  expect(telling(answers, /secret-/)).toEqual([]);
  expect(telling(answers, /open-lock/)).toEqual(
    expect.arrayContaining(["/commands/dump", "/commands/watches", "dump", "wchc", "wchp", "busy"]),
  );
  expect(telling(answers, /open-and-gone/)).toEqual(["/dashboard/api/changes?path=/app"]);
  expect(answers.dump).toContain("\t/app/vault/*\n");
  const { path_to_session_ids } = await adminJson(server, "/commands/watches_by_path");
  expect(Object.keys(path_to_session_ids).sort().join(" ")).toBe(
    "/* /app /app/* /app/again /app/again/* /app/open-lock /app/opened /app/opened/* /app/vault /app/vault/*",
  );
  expect(answers.wchp.split("\n").filter((line) => line === "/app/vault/*")).toHaveLength(1);

  await client.ok({ op: Op.setACL, path: "/", acl: OWNER_ACL, version: -1 });
  const { metrics, mntr, dump, wchc, wchp, busy } = await allAnswers(server, client.sessionId);
  expect(telling({ metrics, mntr, dump, wchc, wchp, busy }, /[/"_]app[/"_\n]/)).toEqual([]);
});

test("a server that admits no anonymous client tells no name at all", async () => {
  const { server, client } = await serverWithSecrets({
    "enforce.auth.enabled": true,
    "enforce.auth.schemes": "digest",
  });
  expect(telling(await allAnswers(server, client.sessionId), /secret-|open-|[/"_]app[/"_\n]/)).toEqual([]);
});

test("admin.pathReports=true gives ZooKeeper's whole reports, and nothing more", async () => {
  const { server, client } = await serverWithSecrets({ "admin.pathReports": true });
  expect(telling(await allAnswers(server, client.sessionId), /secret-/).join(" ")).toBe(
    "/commands/dump /commands/watches /commands/watches_by_path dump wchc wchp",
  );
});
