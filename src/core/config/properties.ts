import { type Pair, parseLines, stringify } from "dot-properties";
import { FatalError } from "../../base/assert.ts";
import { MembershipError } from "./member.ts";

/**
 * The entries of a Java properties text, trimmed as ZooKeeper trims them. The last of a repeated key wins, except in
 * the list of members, where that would drop a member unnoticed. `file` names the text, if a person wrote it.
 */
export function parseProperties(text: string, file?: string): Map<string, string> {
  const entries = new Map<string, string>();
  const pairs = new Map<string, Pair>();
  const describe = ({ key, value, range }: Pair): string => {
    const line = text.slice(0, range?.[0]).split(/\r\n?|\n/).length;
    // What follows another "=" may be a secret that ran into this line.
    return `line ${line} has ${JSON.stringify(`${key}=${value.trim().split("=", 1)[0]}`)}`;
  };
  for (const pair of parseLines(text, true).filter((node): node is Required<Pair> => node.type === "PAIR")) {
    const [, kind, id] = /^(server|group|weight)\.\+?0*(\d+)$/.exec(pair.key.trim()) ?? [];
    const key = kind ? `${kind}.${id}` : pair.key.trim();
    const earlier = pairs.get(key);
    if (kind && earlier && entries.get(key) !== pair.value.trim()) {
      const complaint = `${key}: it is listed twice: ${describe(earlier)}, and ${describe(pair)}`;
      throw file === undefined ? new MembershipError(complaint) : new FatalError(`${file}: ${complaint}`);
    }
    pairs.set(key, pair);
    entries.set(key, pair.value.trim());
  }
  return entries;
}

/** One `key=value` line, escaped so that Java reads it back whatever its characters. */
export function propertyLine(key: string, value: string): string {
  return stringify([[key, value]], { keySep: "=", lineWidth: null }).replace(
    /[\u0080-\u00ff]/g,
    (letter) => `\\u00${letter.charCodeAt(0).toString(16)}`,
  );
}

/** The trimmed items of a comma-separated list, without empty ones. */
export function splitList(text: string): string[] {
  return text
    .split(",")
    .map((item) => item.trim())
    .filter((item) => item !== "");
}
