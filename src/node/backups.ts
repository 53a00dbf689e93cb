/** What a server knows of backups: their names in a directory, the schedule, and the age of the last good one. */

import { execFile } from "node:child_process";
import { statSync } from "node:fs";
import { mkdir, readdir, stat, utimes, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import { messageOf } from "../base/assert.ts";
import type { Timer } from "../base/ports.ts";
import type { Config } from "../core/config/config.ts";
import type { Replica } from "../core/server/replica.ts";

export const TIMED_NAME = /^zabra-\d{8}T\d{6}\.\d{3}Z\.backup$/;

/** In `dataDir`. Its time is that of the last good backup. */
const LAST_BACKUP = "zabra-last-backup";
const POLL_MS = 1000;
/** After each run, whether it failed or not. */
const PAUSE_MS = 30_000;
const LONGEST_RUN_MS = 60 * 60_000;

/** These names sort by time. */
export function backupName(wallMs: number): string {
  return `zabra-${new Date(wallMs).toISOString().replace(/[-:]/g, "")}.backup`;
}

/** `zabra backup` has the servers note this, once the backup is whole and stored. */
export async function noteBackup(dataDir: string, time = new Date()): Promise<void> {
  await writeFile(join(dataDir, LAST_BACKUP), "", { mode: 0o600 });
  await utimes(join(dataDir, LAST_BACKUP), time, time);
}

/** If there has been none, it is infinite on a member with a schedule, and undefined on any other. */
export function backupAgeMs({ dataDir, backups }: Config): number | undefined {
  const noted = statSync(join(dataDir, LAST_BACKUP), { throwIfNoEntry: false });
  return noted ? Math.max(0, Date.now() - noted.mtimeMs) : backups && Infinity;
}

/**
 * The leader takes the backups, so there is one at a time. It runs `zabra backup` as a process of its own, so that a
 * slow or hung directory holds up no client.
 */
export function scheduleBackups(replica: Replica): Timer {
  const { config, ports } = replica;
  const stopped = new AbortController();
  const { signal } = stopped;

  async function run(file: string, { directory, intervalMs, keep }: NonNullable<Config["backups"]>): Promise<void> {
    const main = fileURLToPath(new URL("../cli/main.js", import.meta.url));
    const words = [main, "backup", "--keep", `${keep}`, "--", file, directory];
    for (let waitMs = POLL_MS; await sleep(waitMs, true, { signal }).catch(() => false); ) {
      waitMs = replica.writeProcessor ? PAUSE_MS : POLL_MS;
      try {
        if (!replica.writeProcessor) continue;
        // In a directory that the members share, it may be the last leader's.
        const recent = await recentBackup(directory, intervalMs);
        const isNews = recent && Date.now() - recent.getTime() < (backupAgeMs(config) ?? Infinity);
        if (isNews) await noteBackup(config.dataDir, recent);
        if (recent) continue;
        const { stdout, stderr } = await promisify(execFile)(process.execPath, words, {
          signal,
          timeout: LONGEST_RUN_MS,
        });
        ports.log.info("Took the scheduled backup", { result: `${stdout}${stderr}`.trim() });
      } catch (error) {
        const cause = (error as { stderr?: string }).stderr?.trim() || messageOf(error);
        if (!signal.aborted) ports.log.error("The scheduled backup failed", { cause });
      }
    }
  }

  if (config.backups && config.file) void run(config.file, config.backups);
  return { cancel: () => stopped.abort() };
}

/** When the newest backup of the last interval was written, if any was. One from the future does not count. */
async function recentBackup(directory: string, intervalMs: number): Promise<Date | undefined> {
  await mkdir(directory, { recursive: true, mode: 0o700 });
  const [oldest, newest] = [backupName(Math.max(0, Date.now() - intervalMs)), backupName(Date.now())];
  const names = (await readdir(directory)).filter((name) => TIMED_NAME.test(name) && name > oldest && name <= newest);
  const name = names.sort().at(-1);
  return name === undefined ? undefined : (await stat(join(directory, name))).mtime;
}
