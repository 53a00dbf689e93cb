import { existsSync, statSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { scratchDirectory } from "../../test/support/run.ts";
import { waitFor } from "../../test/support/wait.ts";
import { SessionAddresses, SessionJournal } from "./session-journal.ts";

const knows = (directory, session, client) =>
  waitFor(async () => (await SessionAddresses.read(directory)).at(session, Infinity) === client);

test("a session that moved is named by the address that it had at the time", async () => {
  const directory = scratchDirectory();
  const journal = new SessionJournal(directory, console);
  journal.note(-5n, "10.0.0.1:1");
  const betweenMs = Date.now();
  await waitFor(() => Date.now() > betweenMs);
  journal.note(-5n, "[::1]:2");
  await knows(directory, -5n, "[::1]:2");
  const addresses = await SessionAddresses.read(directory);
  expect([addresses.at(-5n, 0), addresses.at(-5n, betweenMs), addresses.at(6n, 0)]).toEqual([
    "10.0.0.1:1",
    "10.0.0.1:1",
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
