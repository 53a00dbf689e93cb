import { text } from "node:stream/consumers";
import type { Command } from "commander";
import { FatalError } from "../../base/assert.ts";
import { DataDirectory } from "../../core/storage/directory.ts";
import { loadHostConfig } from "../../node/config-scripts.ts";
import { openRunning } from "../../node/control-socket.ts";
import { changesUnder, type HistoryItem, type LoggedChange } from "../../node/history/changes-under.ts";
import { justBefore, type Moment } from "../../node/history/moment.ts";
import { askHistory } from "../../node/history/over-network.ts";
import { readJournal, SessionClients } from "../../node/session-journal.ts";
import { pathProblem } from "../../protocol/paths.ts";
import { addConfigAnd, configAnd, runningMembers } from "../common/operator.ts";
import { printAll } from "../common/output.ts";
import { jsonLine, printable } from "../shell/format.ts";
import { toMoment } from "./moment.ts";
import { diskWithProgress } from "./progress.ts";

interface HistoryOptions {
  readonly since?: Moment;
  readonly summary?: boolean;
  readonly json?: boolean;
}

interface Source {
  readonly slices: Iterable<HistoryItem[]> | AsyncIterable<HistoryItem[]>;
  readonly journals: readonly string[];
}

interface Entry extends LoggedChange {
  /** The member that opened the session. */
  readonly server: number;
  readonly client: string | null;
  readonly user: string | null;
  /** In a summary: how many changes this first one stands for. */
  count?: number;
}

export function define(command: Command): void {
  addConfigAnd(command, "path", "show the changes of this node and of all below it")
    .option("--since <zxid|time>", "begin there: 0x100000002, 2026-05-04T14:30:00Z, or an age such as 5m", toMoment)
    .option("--summary", "only the first change of each kind by each session, with a count")
    .option("--json", "a line of JSON for each change")
    .action(() => showHistory(command));
}

async function showHistory(command: Command): Promise<void> {
  const [configFile, top] = configAnd(command);
  const { since, summary, json } = command.opts<HistoryOptions>();
  const problem = pathProblem(top);
  if (problem) throw new FatalError(problem);
  const after = since && justBefore(since);
  const all = entriesOf(await (configFile ? fromFiles(configFile, top, after) : fromMembers(command, top, after)));
  const line = (entry: Entry): string => `${json ? jsonLine(entry) : printable(entryText(entry))}\n`;
  async function* lines(): AsyncGenerator<string> {
    for await (const entries of summary ? summarize(all) : all) yield entries.map(line).join("");
  }
  await printAll(lines());
}

async function fromFiles(configFile: string, top: string, after?: Moment): Promise<Source> {
  const { config } = loadHostConfig(configFile);
  const slices = changesUnder(top, new DataDirectory(config, diskWithProgress()), after);
  return { slices, journals: [await readJournal(config.dataDir)] };
}

/** One member's logs, and what each knows of its own clients. */
async function fromMembers(command: Command, top: string, after?: Moment): Promise<Source> {
  const members = await runningMembers(command);
  const asked = members.map(async (member) => text((await openRunning(member, ["session-journal"])).body));
  const journals = await Promise.all(asked.map((journal) => journal.catch(() => "")));
  return { slices: askHistory(members[0], top, after), journals };
}

async function* entriesOf({ slices, journals }: Source): AsyncGenerator<Entry[]> {
  const clients = new SessionClients(journals);
  const entryOf = ({ time, zxid, op, path, cause, session }: LoggedChange): Entry => {
    const { client = null, user = null } = clients.at(session, Date.parse(time)) ?? {};
    return { time, zxid, op, path, cause, session, server: Number(BigInt(session) >> 56n), client, user };
  };
  for await (const slice of slices) {
    yield slice.filter((item) => typeof item !== "string").map(entryOf);
    for (const item of slice) if (typeof item === "string") console.error(item);
  }
}

async function* summarize(slices: AsyncIterable<Entry[]>): AsyncGenerator<Entry[]> {
  const firsts = new Map<string, Entry>();
  for await (const entries of slices) {
    for (const entry of entries) {
      const key = `${entry.session} ${entry.op} ${entry.cause}`;
      const first = firsts.get(key) ?? entry;
      first.count = (first.count ?? 0) + 1;
      firsts.set(key, first);
    }
  }
  for (const first of firsts.values()) yield [first];
}

function entryText({ time, zxid, op, path, cause, session, server, client, user, count = 1 }: Entry): string {
  const from = `${client ?? `(opened on server ${server})`}${user ? `  ${user}` : ""}`;
  const who = session === "0x0" ? "the leader" : `${session}  ${from}`;
  const remarks = [cause && `  (${cause})`, count > 1 ? `  and ${count - 1} more` : ""].join("");
  return `${time}  ${zxid}  ${who}  ${op.padEnd(6)}  ${path}${remarks}`;
}
