import { existsSync, statSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { scratchDirectory } from "../../test/support/run.ts";
import { waitFor } from "../../test/support/wait.ts";
import { hex } from "../base/zxid.ts";
import { readJournal, SessionClients, SessionJournal } from "./session-journal.ts";

const read = async (directory) => new SessionClients([await readJournal(directory)]);
const knows = (directory, session, client) =>
  waitFor(async () => (await read(directory)).at(hex(session), Infinity)?.client === client);

test("a session that moved is named by the address that it had at the time", async () => {
  const directory = scratchDirectory();
  const journal = new SessionJournal(directory, console);
  journal.note(-5n, "10.0.0.1:1");
  journal.note(-5n, "10.0.0.1:1", "a b\n%");
  const betweenMs = Date.now();
  await waitFor(() => Date.now() > betweenMs);
  journal.note(-5n, "[::1]:2");
  await knows(directory, -5n, "[::1]:2");
  const clients = await read(directory);
  expect([clients.at(hex(-5n), 0), clients.at(hex(-5n), betweenMs), clients.at("0x6", 0)]).toMatchObject([
    { client: "10.0.0.1:1", user: "a b\n%" },
    { client: "10.0.0.1:1", user: "a b\n%" },
    undefined,
  ]);
});

test("a full journal makes way, and is still read", async () => {
  const directory = scratchDirectory();
  const journal = new SessionJournal(directory, console);
  const long = "x".repeat(900_000);
  for (let session = 1n; session <= 10n; session++) {
    journal.note(session, long);
    await knows(directory, session, long);
  }
  await waitFor(() => existsSync(join(directory, "zabra-sessions.old")));
  journal.note(11n, "new:1");
  await knows(directory, 11n, "new:1");
  await knows(directory, 1n, long);
  expect(statSync(join(directory, "zabra-sessions")).size).toBeLessThan(100);
});

test("a journal that cannot be written warns, and does not throw", async () => {
  const warnings = [];
  const journal = new SessionJournal(join(scratchDirectory(), "missing"), {
    warn: (message) => warnings.push(message),
  });
  journal.note(1n, "a:1");
  await waitFor(() => warnings.length === 1);
});
