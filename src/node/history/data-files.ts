/**
 * Both ends of the operator's command `data-files`, which copies a member's snapshots and logs. A tree of the past is
 * built from the copies, since a second tree on the member's host could cost the server its memory.
 */

import { type FileHandle, mkdir, open } from "node:fs/promises";
import { basename, join } from "node:path";
import { setImmediate as nextTurn } from "node:timers/promises";
import { type Config, defaultConfig } from "../../core/config/config.ts";
import { Membership } from "../../core/config/membership.ts";
import type { Replica } from "../../core/server/replica.ts";
import { DataDirectory } from "../../core/storage/directory.ts";
import { LogReader } from "../../core/storage/log/reader.ts";
import { type ControlCommand, type ControlTarget, openRunning } from "../control-socket.ts";

const SLICE_BYTES = 256 * 1024;

/** The answer's text. The files follow it, one after the other. */
interface Contents extends Pick<Config, "digestEnabled" | "extendedTypesEnabled"> {
  readonly membership: string | undefined;
  readonly files: readonly { readonly name: string; readonly bytes: number }[];
}

export function dataFilesCommand({ config, ports, database, roster }: Replica): ControlCommand {
  return async (_words, closed) => {
    if (database.repairing) throw new Error("this member is under repair, and has no data of its own");
    const directory = new DataDirectory(config, ports.disk);
    const [snapshots, logs] = [directory.snapshots(), directory.logs()];
    // An open file outlasts a purge.
    const opened: { path: string; handle: FileHandle; bytes: number }[] = [];
    const closeAll = (): void => void Promise.allSettled(opened.map(({ handle }) => handle.close()));
    try {
      for (const { path } of [...snapshots, ...logs]) {
        const handle = await open(path);
        const file = { path, handle, bytes: 0 };
        opened.push(file);
        file.bytes = path === logs.at(-1)?.path ? await endOfTxns(directory, path) : (await handle.stat()).size;
      }
    } finally {
      if (closed.aborted) closeAll();
      else closed.addEventListener("abort", closeAll);
    }
    async function* body(): AsyncGenerator<Buffer> {
      for (const { handle, bytes } of opened)
        if (bytes > 0) yield* handle.createReadStream({ start: 0, end: bytes - 1, autoClose: false });
    }
    const { digestEnabled, extendedTypesEnabled } = config;
    const files = opened.map(({ path, bytes }) => ({ name: basename(path), bytes }));
    const contents: Contents = { digestEnabled, extendedTypesEnabled, membership: roster?.committed.toString(), files };
    return { text: JSON.stringify(contents), body: body() };
  };
}

/** The rest of the newest log is being written, and a slow copy of it would have holes. */
async function endOfTxns({ disk }: DataDirectory, path: string): Promise<number> {
  const file = disk.open(path, "read");
  try {
    const reader = new LogReader(file, path);
    let end = 0;
    for (let pausedAt = 0; reader.next(); ) {
      end = reader.position;
      if (end - pausedAt < SLICE_BYTES) continue;
      pausedAt = end;
      await nextTurn();
    }
    return end;
  } finally {
    file.close();
  }
}

/** Makes `dataDir`, and returns the config by which to read it. */
export async function copyDataFiles(member: ControlTarget, dataDir: string): Promise<Config> {
  const { text, body } = await openRunning(member, ["data-files"]);
  const { files, membership, digestEnabled, extendedTypesEnabled }: Contents = JSON.parse(text);
  const chunks: AsyncIterator<Buffer> = body[Symbol.asyncIterator]();
  let rest: Buffer = Buffer.alloc(0);
  try {
    await mkdir(join(dataDir, "version-2"), { recursive: true, mode: 0o700 });
    for (const { name, bytes } of files) {
      const file = await open(join(dataDir, "version-2", basename(name)), "wx", 0o600);
      try {
        for (let left = bytes; left > 0; ) {
          const { done, value } = rest.length > 0 ? { done: false, value: rest } : await chunks.next();
          if (done) throw new Error("the stream from the server ended early");
          await file.writeFile(value.subarray(0, left));
          rest = value.subarray(left);
          left -= value.length;
        }
      } finally {
        await file.close();
      }
    }
  } finally {
    body.destroy();
  }
  const members = membership === undefined ? undefined : Membership.parse(membership);
  return defaultConfig({ dataDir, dataLogDir: dataDir, membership: members, digestEnabled, extendedTypesEnabled });
}
