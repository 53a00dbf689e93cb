import type { Command } from "commander";
import { FatalError } from "../../base/assert.ts";
import { counted } from "../../base/counted.ts";
import { hex, type SessionId, type Zxid } from "../../base/zxid.ts";
import { type Change, changesOf } from "../../core/admin/insight/changes.ts";
import { DataDirectory } from "../../core/storage/directory.ts";
import { DamageError } from "../../core/storage/errors.ts";
import { loadHostConfig } from "../../node/config-scripts.ts";
import { SessionAddresses } from "../../node/session-journal.ts";
import { DecodeError } from "../../protocol/jute.ts";
import { pathProblem } from "../../protocol/paths.ts";
import { decodeTxn, type Txn } from "../../protocol/txns.ts";
import { printAll } from "../common/output.ts";
import { jsonLine, printable } from "../shell/format.ts";
import { follows, type LoggedTxn, loggedTxns } from "./logged-txns.ts";
import { isAfter, justBefore, type Moment, timeText, toMoment } from "./moment.ts";
import { diskWithProgress } from "./progress.ts";

interface HistoryOptions {
  readonly since?: Moment;
  readonly summary?: boolean;
  readonly json?: boolean;
}

interface Entry extends Change {
  readonly time: string;
  readonly zxid: Zxid;
  readonly session: SessionId;
  /** The member that opened the session. */
  readonly server: number;
  readonly client: string | null;
  /** In a summary: how many changes this first one stands for. */
  count?: number;
}

export function define(command: Command): void {
  command
    .argument("<zoo.cfg>", "the config of a member on this host, running or not")
    .argument("<path>", "show the changes of this node and of all below it")
    .option("--since <zxid|time>", "begin there: 0x100000002, 2026-05-04T14:30:00Z, or an age such as 5m", toMoment)
    .option("--summary", "only the first change of each kind by each session, with a count")
    .option("--json", "a line of JSON for each change")
    .action(showHistory);
}

async function showHistory(configFile: string, top: string, { since, summary, json }: HistoryOptions): Promise<void> {
  const problem = pathProblem(top);
  if (problem) throw new FatalError(problem);
  const { config } = loadHostConfig(configFile);
  const directory = new DataDirectory(config, diskWithProgress());
  if (directory.logs().length === 0) throw new FatalError(`${directory.logDir} holds no txn log`);
  const all = entriesUnder(top, directory, since && justBefore(since), await SessionAddresses.read(config.dataDir));
  function* lines(): Generator<string> {
    for (const entry of summary ? summarize(all) : all)
      yield `${json ? jsonLine(entry) : printable(entryText(entry))}\n`;
  }
  await printAll(lines());
}

/** Says on standard error what the logs cover, so that an empty answer is not taken for more than it is. */
function* entriesUnder(
  top: string,
  directory: DataDirectory,
  after: Moment | undefined,
  addresses: SessionAddresses,
): Generator<Entry> {
  const below = top === "/" ? top : `${top}/`;
  let first: Txn | undefined;
  let last: Txn | undefined;
  let count = 0;
  for (const logged of loggedTxns(directory, after)) {
    if (!first && after && !isAfter(logged.txn, after)) continue;
    const txn = decode(logged);
    const { zxid, timeMs, sessionId: session } = txn;
    if (last && !follows(last.zxid, zxid)) {
      console.error(
        `This member's logs lack the txns between ${hex(last.zxid)} and ${hex(zxid)}. Another's may have them.`,
      );
    }
    first ??= txn;
    last = txn;
    for (const change of changesOf(txn)) {
      if (change.path !== top && !change.path.startsWith(below)) continue;
      count++;
      const server = Number(BigInt.asUintN(64, session) >> 56n);
      yield { time: timeText(timeMs), zxid, ...change, session, server, client: addresses.at(session, timeMs) ?? null };
    }
  }
  const place = ({ zxid, timeMs }: Txn) => `${hex(zxid)} (${timeText(timeMs)})`;
  console.error(
    first && last
      ? `${counted(count, "change")} in the txns from ${place(first)} to ${place(last)}`
      : "The logs hold no txn that late",
  );
}

function decode({ txn, zxid, file }: LoggedTxn): Txn {
  try {
    return decodeTxn(txn);
  } catch (error) {
    throw error instanceof DecodeError
      ? new DamageError(`${file.path}: txn ${hex(zxid)} cannot be decoded: ${error.message}`)
      : error;
  }
}

function summarize(entries: Iterable<Entry>): Iterable<Entry> {
  const firsts = new Map<string, Entry>();
  for (const entry of entries) {
    const key = `${entry.session} ${entry.op} ${entry.cause}`;
    const first = firsts.get(key) ?? entry;
    first.count = (first.count ?? 0) + 1;
    firsts.set(key, first);
  }
  return firsts.values();
}

function entryText({ time, zxid, op, path, cause, session, server, client, count = 1 }: Entry): string {
  const who = session === 0n ? "the leader" : `${hex(session)}  ${client ?? `(opened on server ${server})`}`;
  const remarks = [cause && `  (${cause})`, count > 1 ? `  and ${count - 1} more` : ""].join("");
  return `${time}  ${hex(zxid)}  ${who}  ${op.padEnd(6)}  ${path}${remarks}`;
}
