import { createWriteStream, rmSync } from "node:fs";
import { dirname, resolve } from "node:path";
import { pipeline } from "node:stream/promises";
import type { Command } from "commander";
import { FatalError, messageOf } from "../base/assert.ts";
import { hex, type Zxid } from "../base/zxid.ts";
import { withFile } from "../core/storage/directory.ts";
import { withFatalErrors } from "../core/storage/errors.ts";
import { SEAL_BYTES, SNAPSHOT_HEADER } from "../core/storage/snapshot/format.ts";
import { verifySnapshot } from "../core/storage/snapshot/reader.ts";
import { loadHostConfig } from "../node/config-scripts.ts";
import { openControl } from "../node/control-socket.ts";
import { nodeDisk } from "../node/ports/disk.ts";

const disk = withFatalErrors(nodeDisk);

export function define(command: Command): void {
  command
    .argument("<zoo.cfg>", "the config of a member that runs on this host")
    .argument("<file>", "where to write the backup; an older backup there is replaced")
    .action(backUp);
}

async function backUp(configFile: string, file: string): Promise<void> {
  const { config } = loadHostConfig(configFile);
  const path = resolve(file);
  refuseToOverwrite(path);

  const unfinished = `${path}.${process.pid}.unfinished`;
  try {
    const answer = await openControl(config.dataDir, ["backup"]);
    if (!answer)
      throw new FatalError(`No Zabra server is running on ${config.dataDir}, and a backup is taken from one`);
    // A backup holds every node whatever its ACL, so only its owner may read it.
    await pipeline(answer.body, createWriteStream(unfinished, { mode: 0o600, flags: "wx" }));
    const zxid = BigInt(answer.text);
    const size = verify(unfinished, zxid);
    disk.rename(unfinished, path);
    disk.fsyncDirectory(dirname(path));
    console.log(`Backed up zxid ${hex(zxid)} to ${path} (${size} bytes)`);
  } catch (error) {
    rmSync(unfinished, { force: true });
    throw new FatalError(`No backup was written to ${path}: ${messageOf(error)}`);
  }
}

function refuseToOverwrite(path: string): void {
  if (!disk.exists(path)) return;
  const start = Buffer.alloc(SNAPSHOT_HEADER.length);
  const count = withFile(disk, path, "read", (file) => file.read(start, 0));
  if (count > 0 && !start.equals(SNAPSHOT_HEADER)) throw new FatalError(`${path}: it exists and is not a backup`);
}

/** Syncs the file and returns its size. A stream that ends at an inner seal has a good checksum, but not the zxid. */
function verify(path: string, zxid: Zxid): number {
  return withFile(disk, path, "read", (file) => {
    verifySnapshot(file, "the stream from the server");
    const last = Buffer.alloc(8);
    file.read(last, file.size() - SEAL_BYTES - last.length);
    if (last.readBigInt64BE() !== zxid) throw new Error("the stream from the server ended early");
    file.fsync();
    return file.size();
  });
}
