import { hex } from "../../base/zxid.ts";
import type { WatchEvent, WatchType } from "../../client/types.ts";
import type { Commands } from "./command.ts";
import { CommandError, integerOf } from "./words.ts";

const TYPE_OF_FLAG = { c: "children", d: "data", p: "persistent", r: "recursive" } as const;

export const WATCH_COMMANDS: Commands = {
  watch: {
    usage: "[-R] [-n count] path",
    summary: "Print a node's events until Ctrl-C: -R those below it too, -n only this many",
    flags: "R n=",
    async run({ shell, path, flags, signal }) {
      let left = integerOf(flags.get("n"), "-n") ?? Number.POSITIVE_INFINITY;
      if (left < 1) throw new CommandError("-n must be 1 or more");
      const events = await shell.zk.watch(path, { recursive: flags.has("R"), signal });
      shell.warn(`Watching ${path}`);
      for await (const event of events) {
        const output = { text: eventText(event), json: event };
        if (event.type !== "resync" && --left === 0) return output;
        if (shell.isUnread) break;
        shell.print(output);
      }
      return {};
    },
  },
  addWatch: {
    usage:
      "[-m mode] path # optional mode is one of [PERSISTENT, PERSISTENT_RECURSIVE] - default is PERSISTENT_RECURSIVE",
    summary: "Set a lasting watch, whose events appear between commands",
    flags: "m=",
    async run({ shell, path, flags }) {
      const mode = flags.get("m")?.toUpperCase() ?? "PERSISTENT_RECURSIVE";
      if (!/^PERSISTENT(_RECURSIVE)?$/.test(mode))
        throw new CommandError("-m must be PERSISTENT or PERSISTENT_RECURSIVE");
      await shell.addWatch(path, mode !== "PERSISTENT");
    },
  },
  removewatches: {
    usage: "path [-c|-d|-p|-r|-a] [-l]",
    summary: "Remove this session's watches: -c on children, -d on data, -p persistent, -r recursive, -a all",
    flags: "c d p r a l",
    async run({ shell, path, flags, signal }) {
      const type: WatchType = Object.entries(TYPE_OF_FLAG).find(([flag]) => flags.has(flag))?.[1] ?? "any";
      await shell.zk.removeWatches(path, { type, signal });
    },
  },
};

function eventText(event: WatchEvent): string {
  if (event.type === "resync") return `resync ${event.path} (reconnected: events may have been missed)`;
  return `${event.type} ${event.path}${event.zxid === undefined ? "" : ` ${hex(event.zxid)}`}`;
}
