/** The one table of commands. `words.ts` answers from it on the client port, and `json-commands.ts` over HTTP. */

import type { StreamHandler } from "../../base/ports.ts";
import { hexDigits } from "../../base/zxid.ts";
import { DIGEST_VERSION } from "../../protocol/txns.ts";
import type { WordCall } from "../frontend/connection.ts";
import type { Replica } from "../server/replica.ts";
import { connectionLines, connectionsJson, resetConnections } from "./connections.ts";
import { dumpJson, dumpLines } from "./dump.ts";
import { leaderJson, observersJson, votingViewJson, zabStateJson } from "./ensemble.ts";
import { answerBusy } from "./insight/activity.ts";
import { monitorValues } from "./metrics.ts";
import { type JsonObject, LazyObject, meanText, settingLines, type Work } from "./output.ts";
import {
  configurationJson,
  configurationLines,
  directorySizes,
  lastSnapshotJson,
  resetServerStats,
  serverJson,
  serverLines,
} from "./server-stats.ts";
import { FULL_VERSION, type Subject } from "./subject.ts";
import { answerTrace } from "./trace.ts";
import type { CommandView } from "./views/answers.ts";
import {
  byPathLines,
  bySessionLines,
  summaryLines,
  watchesByPath,
  watchesBySession,
  watchSummary,
} from "./watch-reports.ts";

export interface Command {
  /** On the client port. It is a name on the admin server too. */
  readonly word?: string;
  /** Another word in the whitelist that allows this one too, since it tells as much. */
  readonly allowedWith?: string;
  /** On the admin server. The first is the one that answers and the index show. */
  readonly names?: readonly [string, ...string[]];
  /** A line for the dashboard's list. */
  readonly about?: string;
  readonly caution?: CommandView["caution"];
  /** The forms that answer even while the server is not serving. */
  readonly whileLooking?: readonly ("text" | "json")[];
  readonly text?: (replica: Replica, subject: Subject) => Iterable<string>;
  readonly json?: (replica: Replica, subject: Subject) => JsonObject | Work<JsonObject>;
  /** In place of `text`, for a word that reads from its stream or stays open. It must end the call itself. */
  readonly converse?: (subject: Subject, call: WordCall) => Partial<StreamHandler> | undefined;
}

/** With grants, these tell a user nothing of another's nodes or clients, and so do the commands that have no word. */
export const USERS_WORDS = ["ruok", "isro", "srvr", "mntr", "conf", "trac"];

/** `snapshot` and `restore` are left out, and so are `initial_configuration` and `system_properties`, which hold secrets. */
export const COMMANDS: readonly Command[] = [
  {
    word: "ruok",
    names: ["ruok"],
    about: "That the server runs, and that its disk answers",
    whileLooking: ["text"],
    text: ({ health }) => [health.of("disk") ?? "imok"],
    json: ({ health }) => {
      const error = health.of("disk");
      return error === undefined ? {} : { error };
    },
  },
  {
    word: "isro",
    names: ["is_read_only"],
    about: "Whether it is read-only",
    whileLooking: ["text"],
    text: ({ mode }) => [mode === "looking" ? "null" : mode === "read-only" ? "ro" : "rw"],
    json: ({ mode }) => ({ read_only: mode === "read-only" }),
  },
  {
    word: "envi",
    names: ["environment", "env"],
    about: "Versions, and facts about the host",
    whileLooking: ["text", "json"],
    text: (_, subject) => ["Environment:\n", ...settingLines(environment(subject))],
    json: (_, subject) => environment(subject),
  },
  {
    word: "conf",
    names: ["configuration", "config"],
    about: "The settings in effect",
    text: (_, subject) => configurationLines(subject),
    json: configurationJson,
  },
  {
    word: "srvr",
    names: ["server_stats"],
    about: "Role, zxid, latency and counts",
    text: (replica) => serverLines(replica),
    json: (_, subject) => serverJson(subject),
  },
  {
    word: "stat",
    names: ["stats"],
    about: "The same as server_stats, with the clients",
    text: (replica) => serverLines(replica, clientList(replica)),
    json: (replica, subject) => ({ ...serverJson(subject), ...connectionsJson(replica, "brief") }),
  },
  {
    word: "srst",
    names: ["stat_reset"],
    about: "Resets the server's latency and packet counts",
    ...resetting(resetServerStats, "Server stats reset.\n"),
  },
  {
    word: "mntr",
    names: ["monitor"],
    about: "The metrics, by their ZooKeeper names",
    whileLooking: ["json"],
    text: (_, subject) => monitorLines(subject),
    json: (_, subject) => monitorValues(subject),
  },
  {
    word: "cons",
    names: ["connections"],
    about: "Each connection, with its session and traffic",
    text: (replica) => connectionLines(replica, "full"),
    json: (replica) => connectionsJson(replica, "full"),
  },
  {
    word: "crst",
    names: ["connection_stat_reset"],
    about: "Resets each connection's figures",
    ...resetting(resetConnections, "Connection stats reset.\n"),
  },
  {
    word: "dump",
    names: ["dump"],
    about: "Sessions by their time of expiry, and their ephemerals",
    caution: "printsPaths",
    text: (_, subject) => dumpLines(subject),
    json: (_, subject) => dumpJson(subject),
  },
  {
    word: "wchs",
    names: ["watch_summary"],
    about: "How many watches there are",
    text: summaryLines,
    json: watchSummary,
  },
  {
    word: "wchc",
    names: ["watches"],
    about: "The watched paths of each session",
    caution: "printsPaths",
    text: (_, subject) => bySessionLines(subject),
    json: (_, subject) => ({ session_id_to_watched_paths: new LazyObject(watchesBySession(subject)) }),
  },
  {
    word: "wchp",
    names: ["watches_by_path"],
    about: "The sessions that watch each path",
    caution: "printsPaths",
    text: (_, subject) => byPathLines(subject),
    json: (_, subject) => ({ path_to_session_ids: new LazyObject(watchesByPath(subject)) }),
  },
  {
    word: "dirs",
    names: ["dirs"],
    about: "The bytes of snapshots and logs",
    text: (_, subject) => settingLines(directorySizes(subject), ": "),
    json: (_, subject) => directorySizes(subject),
  },
  {
    word: "hash",
    names: ["hash"],
    about: "Recent digests of the tree",
    text: ({ tree }) => tree.digestLog.map(({ zxid, digest }) => `${hexDigits(zxid)}: ${digest}\n`),
    json: ({ tree }) => ({ digests: tree.digestLog.map((entry) => ({ ...entry, digest_version: DIGEST_VERSION })) }),
  },
  {
    names: ["last_snapshot", "lsnp"],
    about: "The zxid and time of the last snapshot",
    json: (_, subject) => lastSnapshotJson(subject),
  },
  { names: ["leader", "lead"], about: "Which server leads", json: leaderJson },
  { names: ["observers", "obsr"], about: "The observers that follow this leader", json: observersJson },
  { names: ["voting_view"], about: "The voters and their addresses", json: votingViewJson },
  {
    names: ["zabstate"],
    about: "The phase of the protocol, and the last zxid",
    whileLooking: ["json"],
    json: zabStateJson,
  },
  { word: "trac", converse: ({ replica }, call) => answerTrace(replica, call) },
  { word: "busy", allowedWith: "cons", converse: answerBusy },
];

function environment({ machine }: Subject): Record<string, string> {
  return { "zookeeper.version": FULL_VERSION, ...machine.environment() };
}

function* clientList(replica: Replica): Generator<string> {
  yield "Clients:\n";
  yield* connectionLines(replica, "brief");
}

function* monitorLines(subject: Subject): Generator<string> {
  for (const [name, value] of Object.entries(monitorValues(subject))) {
    if (value !== undefined) yield `zk_${name}\t${name.startsWith("avg_") ? meanText(Number(value)) : value}\n`;
  }
}

function resetting(reset: (replica: Replica) => void, line: string): Pick<Command, "caution" | "text" | "json"> {
  return {
    caution: "resets",
    text(replica) {
      reset(replica);
      return [line];
    },
    json(replica) {
      reset(replica);
      return {};
    },
  };
}
