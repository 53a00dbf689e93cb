/** The -D flags that a JVM would get from its environment. Other JVM flags, such as -Xmx, mean nothing here. */

import { FatalError } from "../../base/assert.ts";

export type Environment = Readonly<Record<string, string | undefined>>;

export interface Flag {
  /** The variable or file that it came from. */
  readonly source: string;
  readonly name: string;
  readonly value: string;
}

/** The JVM reads these itself, and understands quotes in them. The first two go before its command line. */
const BEFORE = ["JAVA_TOOL_OPTIONS", "JDK_JAVA_OPTIONS"];
const AFTER = ["_JAVA_OPTIONS"];
/** A file of flags may name an options file, and the JVM follows no further. */
const MAX_FILE_DEPTH = 2;

/**
 * All flags in the JVM's order, in which the last wins. `scriptVariables` are those that a start script puts on the
 * command line. `read` gives the text of a file that `@file` or `-XX:VMOptionsFile=file` names.
 */
export function jvmFlags(env: Environment, scriptVariables: readonly string[], read: (path: string) => string): Flag[] {
  const flagsOf = (source: string, words: readonly string[], depth = 0): Flag[] =>
    words.flatMap((word) => {
      const [, form, path] = /^(@(?!@)|-XX:VMOptionsFile=)(.+)$/.exec(word) ?? [];
      if (path !== undefined) {
        if (depth === MAX_FILE_DEPTH) throw new FatalError(`${source}: it may not name another file of flags`);
        const text = read(path);
        return flagsOf(path, form === "@" ? argumentFileWords(text) : quotedWords(path, text), depth + 1);
      }
      const [, name, value = ""] = /^-D([^=]+)(?:=(.*))?$/s.exec(word) ?? [];
      return name === undefined ? [] : [{ source, name, value }];
    });
  return [...BEFORE, ...scriptVariables, ...AFTER].flatMap((source) => {
    const split = scriptVariables.includes(source) ? shellWords : quotedWords;
    return flagsOf(source, split(source, env[source] ?? ""));
  });
}

/** A shell splits a variable at blanks, and leaves its quotes in. Env files of containers keep a pair around it all. */
function shellWords(source: string, text: string): string[] {
  const words = text
    .trim()
    .replace(/^(["'])(.*)\1$/s, "$2")
    .split(/\s+/);
  const quoted = words.find((word) => /^["']-D/.test(word));
  if (quoted) throw new FatalError(`${source}: ${quoted.slice(1).split("=")[0]}: quotes are not read; remove them`);
  return words;
}

const QUOTED = /"([^"]*)"|'([^']*)'/g;

function quotedWords(source: string, text: string): string[] {
  if (/["']/.test(text.replace(QUOTED, ""))) throw new FatalError(`${source}: a quote is not closed`);
  return (text.match(/(?:[^\s"']|"[^"]*"|'[^']*')+/g) ?? []).map((word) => word.replace(QUOTED, "$1$2"));
}

/** Within quotes a backslash escapes, and may continue the line. The end of a line closes an open quote. */
const ESCAPED_QUOTE = /"((?:\\\r?\n|\\.|[^"\\\r\n])*)"?|'((?:\\\r?\n|\\.|[^'\\\r\n])*)'?/g;
const ARGUMENT = new RegExp(`#.*|(?:[^\\s"'#]|${ESCAPED_QUOTE.source})+`, "g");
const ESCAPES: Readonly<Record<string, string>> = { n: "\n", r: "\r", t: "\t", f: "\f" };

function argumentFileWords(text: string): string[] {
  const unescaped = (quoted: string): string =>
    quoted.replace(/\\(?:\r?\n\s*|(.))/g, (_, letter = "") => ESCAPES[letter] ?? letter);
  return (text.match(ARGUMENT) ?? [])
    .filter((word) => !word.startsWith("#"))
    .map((word) => word.replace(ESCAPED_QUOTE, (_, double, single) => unescaped(double ?? single)));
}
