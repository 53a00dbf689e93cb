import { mkdirSync, mkdtempSync, readdirSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { afterAll, beforeEach, describe, expect, test, vi } from "vitest";
import { connectToLockHolder, lockDirectory } from "./directory-lock.ts";

const root = mkdtempSync(join(tmpdir(), "zabra-"));
afterAll(() => rmSync(root, { recursive: true }));

describe.each([
  ["a short path", "short", "linux"],
  ["a path too long for a socket", "long".repeat(50), "linux"],
  ["such a path by the way of macOS", "mac".repeat(50), "darwin"],
  // Here the name of a pipe makes a socket in the working directory, which stands in for Windows' table of pipes.
  ["a path by the way of Windows", "windows", "win32"],
])("%s", (_, name, platform) => {
  const directory = join(root, name);
  mkdirSync(directory);
  beforeEach(() => {
    const cwd = process.cwd();
    const spy = vi.spyOn(process, "platform", "get").mockReturnValue(platform);
    process.chdir(root);
    return () => {
      spy.mockRestore();
      process.chdir(cwd);
    };
  });

  test("is taken over from a holder that died", async () => {
    writeFileSync(join(directory, ".zabra-lock-dead"), "");
    (await lockDirectory(directory)).release();
    expect(readdirSync(directory)).toEqual([]);
  });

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
