import { mkdirSync, mkdtempSync, readdirSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { afterAll, describe, expect, test } from "vitest";
import { connectToLockHolder, lockDirectory } from "./directory-lock.ts";

const root = mkdtempSync(join(tmpdir(), "zabra-"));
afterAll(() => rmSync(root, { recursive: true }));

describe.each([
  ["a short path", "short"],
  ["a path too long for a socket", "long".repeat(50)],
])("%s", (_, name) => {
  const directory = join(root, name);
  mkdirSync(directory);

  test("is held by one at a time, and a release leaves nothing", async () => {
    const lock = await lockDirectory(directory);
    await expect(lockDirectory(directory)).rejects.toThrow(`${directory} is in use`);
    lock.release();
    (await lockDirectory(directory)).release();
    expect(readdirSync(directory)).toEqual([]);
  });

  test("is never won by two that start together", async () => {
    const results = await Promise.allSettled(Array.from({ length: 8 }, () => lockDirectory(directory)));
    const winners = results.filter((result) => result.status === "fulfilled");
    expect(winners.length).toBeLessThanOrEqual(1);
    winners[0]?.value.release();
  });

  test("leads to its holder", async () => {
    expect(await connectToLockHolder(directory)).toBeUndefined();
    const lock = await lockDirectory(directory);
    lock.onConnection = (socket) => socket.end("here");
    expect(await text(await connectToLockHolder(directory))).toBe("here");
    lock.release();
  });
});
