import { randomUUID } from "node:crypto";
import { createWriteStream, openSync, readdirSync, rmSync, statSync } from "node:fs";
import { tmpdir } from "node:os";
import { basename, dirname, join, resolve } from "node:path";
import { pipeline } from "node:stream/promises";
import { type Command, Option } from "commander";
import { FatalError, messageOf } from "../../base/assert.ts";
import { withFile } from "../../base/files.ts";
import { hex, type Zxid } from "../../base/zxid.ts";
import type { Config } from "../../core/config/config.ts";
import type { Tree } from "../../core/state/tree/tree.ts";
import { DataDirectory } from "../../core/storage/directory.ts";
import { withFatalErrors } from "../../core/storage/errors.ts";
import { repairMarkerPath } from "../../core/storage/repair.ts";
import { SNAPSHOT_HEADER, snapshotSlices } from "../../core/storage/snapshot/format.ts";
import { backupName, TIMED_NAME } from "../../node/backups.ts";
import { loadHostConfig } from "../../node/config-scripts.ts";
import { askControl, type ControlTarget, openControl, Refusal } from "../../node/control-socket.ts";
import { copyDataFiles } from "../../node/history/data-files.ts";
import { justBefore, type Moment } from "../../node/history/moment.ts";
import { nodeDisk } from "../../node/ports/disk.ts";
import { copyAccess, privateMode } from "../../node/ports/file-access.ts";
import { INCOMPLETE, statusAfter } from "../common/exit-status.ts";
import { addConfigAnd, configAnd, runningMembers } from "../common/operator.ts";
import { wholeNumberFrom } from "../common/whole-number.ts";
import { jsonLine } from "../shell/format.ts";
import { isDirectory, removeOldBackups } from "./backup-directory.ts";
import { whyNotLater } from "./backup-history.ts";
import { STANDARD_STREAM, verified } from "./backup-streams.ts";
import { recoverLive } from "./live-recovery.ts";
import { toMoment } from "./moment.ts";
import { logAsNotes } from "./notes.ts";
import { treeAt } from "./past-tree.ts";
import { diskWithProgress } from "./progress.ts";

const ABANDONED_AFTER_MS = 60 * 60_000;

const disk = withFatalErrors(nodeDisk);

interface BackupOptions {
  readonly at?: Moment;
  readonly before?: Moment;
  readonly allowStale?: boolean;
  readonly overwrite?: boolean;
  readonly keep?: number;
  readonly json?: boolean;
}

/** The member that is backed up. */
interface Origin {
  readonly control: ControlTarget;
  /** Says where its snapshots and logs can be read. Over the network it copies them first. */
  files(): Promise<Config>;
}

interface Source {
  readonly zxid: Zxid;
  readonly bytes: Iterable<Buffer> | AsyncIterable<Buffer>;
  /** What the backup cannot vouch for. */
  readonly caveats: readonly string[];
  readonly isDamaged?: boolean;
}

export function define(command: Command): void {
  const before = new Option("--before <zxid|time>", "the tree as it was just before that").argParser(toMoment);
  const live = new Option("--live", "fail unless the member runs and has its quorum, which is the default");
  const keep = new Option("--keep <count>", "in a directory, remove all but this many backups");
  addConfigAnd(command, "file", "a file, a directory, or - for standard output")
    .addOption(keep.argParser(wholeNumberFrom(1)).conflicts(["at", "before", "allowStale"]))
    .option(
      "--at <zxid|time>",
      "the tree as it was then: 0x100000002, 2026-05-04T14:30:00Z, or an age such as 5m",
      toMoment,
    )
    .addOption(before.conflicts("at"))
    .addOption(live.conflicts("allowStale"))
    .option("--allow-stale", "if the member is stopped or has no quorum, use its files, which may lack writes")
    .option("--overwrite", "replace a backup that is later, or of another history")
    .option("--json", "print the result as JSON")
    .action(() => backUp(command));
}

async function backUp(command: Command): Promise<void> {
  const [configFile, target] = configAnd(command);
  const { at, before, allowStale = false, overwrite, keep, json } = command.opts<BackupOptions>();
  const config = configFile === undefined ? undefined : loadHostConfig(configFile).config;
  const isPiped = target === STANDARD_STREAM;
  const isNamedByTime = !isPiped && (target.endsWith("/") || isDirectory(target));
  if (keep && !isNamedByTime) throw new FatalError(`--keep needs a directory, and ${target} is none`);
  if (isPiped && process.stdout.isTTY) throw new FatalError("A backup is not written to a terminal. Give it a pipe");
  const path = isPiped ? undefined : resolve(target, isNamedByTime ? backupName(Date.now()) : "");
  if (path) holdsBackup(path);
  const moment = before ? justBefore(before) : at;
  const scratch = (): string => `${path ?? join(tmpdir(), "zabra")}.${randomUUID()}.unfinished`;
  const [unfinished, copies] = [scratch(), scratch()];
  const cleanUp = (): void => {
    for (const each of [unfinished, copies]) rmSync(each, { force: true, recursive: true });
  };
  try {
    const members = config ? ([config.dataDir] as const) : await runningMembers(command);
    const [control] = members;
    const files = async (): Promise<Config> => {
      if (config) return config;
      exitAtSignals(cleanUp);
      return copyDataFiles(control, copies);
    };
    const source = moment
      ? await fromThePast({ control, files }, moment, allowStale)
      : await fromThePresent({ control, files }, allowStale);
    const { zxid, caveats, isDamaged } = source;
    const passed = { bytes: 0 };
    const bytes = verified(source.bytes, zxid, passed);
    exitAtSignals(cleanUp);
    if (path) await save({ ...source, bytes }, path, unfinished, overwrite);
    else await pipeline(bytes, process.stdout, { end: false });
    (path ? console.log : console.error)(
      json
        ? jsonLine({ zxid, file: path ?? target, bytes: passed.bytes, caveats })
        : `Backed up zxid ${hex(zxid)} to ${path ?? "standard output"} (${passed.bytes} bytes)`,
    );
    for (const caveat of caveats) console.error(`Warning: ${caveat}`);
    if (isDamaged) process.exitCode = INCOMPLETE;
    // An older server does not know the command. The backup is good all the same, and only its metric is missed.
    if (!moment && caveats.length === 0)
      await Promise.allSettled(members.map((member) => askControl(member, ["backed-up"])));
    if (path && keep) removeOldBackups(path, zxid, keep);
  } catch (error) {
    throw new FatalError(`No backup was written to ${path ?? "standard output"}: ${messageOf(error)}`);
  } finally {
    cleanUp();
  }
}

/** The file gets its name only once it is whole and durable. */
async function save(
  { zxid, bytes, isDamaged }: Source,
  path: string,
  unfinished: string,
  overwrite = false,
): Promise<void> {
  removeAbandoned(path);
  await pipeline(bytes, createWriteStream(unfinished, { fd: createToReplace(path, unfinished) }));
  withFile(disk, unfinished, "read", (file) => file.fsync());
  if (!overwrite && holdsBackup(path)) {
    const cause = isDamaged ? "the new one does not match its digest" : whyNotLater(disk, path, unfinished, zxid);
    if (cause) throw new Error(`the backup there is kept, because ${cause}. Give another name, or --overwrite`);
  }
  disk.rename(unfinished, path);
  disk.fsyncDirectory(dirname(path));
}

/** A run that is killed leaves its file, and a nightly job would fill the disk with them. */
function removeAbandoned(path: string): void {
  for (const name of readdirSync(dirname(path))) {
    const meant = /^(.*)\.[\da-f-]+\.unfinished$/.exec(name)?.[1] ?? "";
    if (meant !== basename(path) && !TIMED_NAME.test(meant)) continue;
    const file = join(dirname(path), name);
    const writtenMs = statSync(file, { throwIfNoEntry: false })?.mtimeMs ?? 0;
    if (Date.now() - writtenMs > ABANDONED_AFTER_MS) rmSync(file, { force: true, recursive: true });
  }
}

function exitAtSignals(cleanUp: () => void): void {
  for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"] as const) {
    process.once(signal, () => {
      cleanUp();
      process.exit(statusAfter(signal));
    });
  }
}

async function fromThePresent({ control, files }: Origin, allowStale: boolean): Promise<Source> {
  let cause = `No Zabra server is running on ${control}`;
  const answer = await openControl(control, ["backup"]).catch((error) => {
    if (!(error instanceof Refusal && error.message.includes("quorum"))) throw error;
    cause = "The server has no quorum";
  });
  if (answer) return { zxid: BigInt(answer.text), bytes: answer.body, caveats: [] };
  if (!allowStale) throw new FatalError(`${cause}. To back up its files as they are, give --allow-stale`);

  const config = await files();
  const directory = new DataDirectory(config, diskWithProgress());
  if (disk.exists(repairMarkerPath(directory)))
    throw new FatalError("this member is under repair, and has no data of its own");
  if (directory.snapshots().length + directory.logs().length === 0)
    throw new FatalError(`${config.dataDir} holds no data`);
  const { tree, digestDisagrees } = recoverLive(directory, config, logAsNotes(console.error));
  const doubt =
    " It may lack writes that the other members acknowledged, and its last writes may never have been committed.";
  const caveats = [`${cause}, so this backup was made from the files.${config.membership ? doubt : ""}`];
  if (digestDisagrees) caveats.push("The tree does not match the digest in its log.");
  return { zxid: tree.lastZxid, bytes: snapshotOf(tree, config), caveats, isDamaged: digestDisagrees };
}

async function fromThePast({ control, files }: Origin, moment: Moment, allowStale: boolean): Promise<Source> {
  const askCommitted = () => askControl(control, ["committed"]).then(BigInt, () => -1n);
  // Asking makes a member that lags catch up, so that its files reach the moment.
  const wasLive = (await askCommitted()) >= 0n;
  const config = await files();
  const tree = treeAt(moment, config, diskWithProgress(), logAsNotes(console.error));
  const caveats: string[] = [];
  if (config.membership && (!wasLive || tree.lastZxid > (await askCommitted()))) {
    const doubt =
      "No server with a quorum vouches for these files. If the moment is close to when this member stopped or was " +
      "cut off, the last writes may never have been committed; if it is later, writes are missing.";
    if (!allowStale) throw new FatalError(`${doubt} To use them as they are, give --allow-stale`);
    caveats.push(doubt);
  }
  if (tree.fuzzy && tree.lastZxid > 0n) {
    caveats.push(
      "No digest vouches for this tree. If ZooKeeper wrote the snapshot under it, it may hold later changes.",
    );
  }
  return { zxid: tree.lastZxid, bytes: snapshotOf(tree, config), caveats };
}

function* snapshotOf(tree: Tree, config: Config): Generator<Buffer> {
  for (const slice of snapshotSlices(tree.freeze(), config.digestEnabled ? "digest" : "unverified"))
    yield Buffer.from(slice);
}

/** A backup holds every node whatever its ACL. It keeps the owner and the group of the last, but is never open to all. */
function createToReplace(path: string, unfinished: string): number {
  const descriptor = openSync(unfinished, "wx", 0o600);
  const old = statSync(path, { throwIfNoEntry: false });
  if (old) copyAccess({ ...old, mode: 0o600 | (old.mode & privateMode(old)) }, descriptor);
  return descriptor;
}

/** Throws for a file of another kind. */
function holdsBackup(path: string): boolean {
  if (!disk.exists(path)) return false;
  const start = Buffer.alloc(SNAPSHOT_HEADER.length);
  const count = withFile(disk, path, "read", (file) => file.read(start, 0));
  if (count > 0 && !start.equals(SNAPSHOT_HEADER)) throw new FatalError(`${path}: it exists and is not a backup`);
  return count > 0;
}
