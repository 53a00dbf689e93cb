/** `zabra cli` is strict, to catch slips. `zkCli.sh` is as lenient as ZooKeeper's, for the scripts written against that. */

import { isIPv6 } from "node:net";
import { printable } from "./format.ts";
import { type Arguments, splitWords } from "./words.ts";

export interface Manners {
  /** It connects at once, and prints a greeting and the session's states even into a pipe. */
  readonly greets: boolean;
  /** A command that succeeds clears the exit code of an earlier one. */
  readonly forgetsFailures: boolean;
  /** A script ends at its first failure, since a later command may destroy what that one was to copy. */
  readonly stopsOnError: boolean;
  /** Into a pipe or a file, `get` prints the value's own bytes. */
  readonly printsBytes: boolean;
  /** A script ends when its output has no reader. */
  readonly needsReader: boolean;
  split(line: string): string[];
  /** `most` is the number of operands that the command takes. */
  mend(name: string, given: Arguments, most: number): Arguments & { readonly note?: string };
  connectString(typed: string): string;
  shown(text: string, stream: "stdout" | "stderr"): string;
}

export const STRICT: Manners = {
  greets: false,
  forgetsFailures: false,
  stopsOnError: true,
  printsBytes: true,
  needsReader: true,
  split: splitWords,
  mend: (_, given) => given,
  connectString: (typed) => typed,
  shown: printable,
};

/** Any word after their path asks for a watch. */
const WATCH_FORMS: ReadonlyMap<string, string> = new Map([
  ["get", "get [-s] [-w] path"],
  ["ls", "ls [-w] path"],
  ["stat", "stat [-w] path"],
]);

export const LIKE_ZOOKEEPER: Manners = {
  greets: true,
  forgetsFailures: true,
  stopsOnError: false,
  printsBytes: false,
  needsReader: false,
  // A quote that is not closed is dropped.
  split: (line) => [...line.matchAll(/"([^"]*)"|'([^']*)'|([^\s"']\S*)/g)].map((match) => match.slice(1).join("")),
  mend(name, { flags, operands }, most) {
    const form = WATCH_FORMS.get(name);
    if (form === undefined || operands.length < 2) return { flags, operands: operands.slice(0, most) };
    const note = `'${name} path [watch]' has been deprecated. Please use '${form}' instead.`;
    return { flags: new Map([...flags, ["w", ""]]), operands: operands.slice(0, 1), note };
  },
  connectString: (typed) => typed.replace(/^[^/]*/, (servers) => servers.split(",").map(addressOf).join(",")),
  // Only a terminal acts on control characters.
  shown: (text, stream) => (process[stream].isTTY ? printable(text) : text),
};

/** Java takes what follows the last colon for the port, so the port may be empty and IPv6 needs no brackets. */
function addressOf(typed: string): string {
  const [, host, port] = /^(.*):(\d*)$/.exec(typed.trim()) ?? [];
  if (host === undefined || (host.includes(":") && !host.startsWith("[") && !isIPv6(host))) return typed;
  return `${isIPv6(host) ? `[${host}]` : host}${port ? `:${port}` : ""}`;
}
