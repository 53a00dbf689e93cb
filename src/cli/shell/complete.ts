/** What Tab offers. */

import { COMMAND_NAMES } from "./commands.ts";
import type { ShellSession } from "./session.ts";

const TIMEOUT_MS = 2000;

export interface Completion {
  readonly candidates: string[];
  /** The end of the line that the candidates start with, or that `retyped` replaces. */
  readonly word: string;
  /** Set if adding letters will not do, because the path needs quotes. */
  readonly retyped?: string;
}

export async function complete(shell: Pick<ShellSession, "zk">, typed: string): Promise<Completion> {
  const words = [...typed.matchAll(/"[^"]*(?:"\S*)?|'[^']*(?:'\S*)?|\S+|(?<=^|\s)$/g)].map(([word]) => word);
  // A blank at the end starts a new word, unless it is inside an open quote.
  if (words.at(-1) === "" && /\s$/.test(words.at(-2) ?? "")) words.pop();
  const word = words.at(-1) ?? "";
  if (words.length === 1 || words[0] === "help") {
    return { candidates: COMMAND_NAMES.filter((name) => name.startsWith(word)).map((name) => `${name} `), word };
  }
  const typedQuote = /^["']/.exec(word)?.[0];
  const path = typedQuote ? word.slice(1).replace(typedQuote, "") : word;
  if (!path.startsWith("/")) return { candidates: [], word };
  const parent = path.slice(0, path.lastIndexOf("/") + 1);
  const start = path.slice(parent.length);
  const candidates = (await namesIn(shell, parent.slice(0, -1) || "/")).filter((name) => name.startsWith(start));
  if (candidates.length === 0) return { candidates, word };

  const completed = parent + candidates.reduce(commonStart);
  if (!typedQuote && !/\s/.test(completed)) return { candidates, word: start };
  const quote = completed.includes(typedQuote ?? '"') ? (completed.includes('"') ? "'" : '"') : (typedQuote ?? '"');
  const retyped = quote + completed + (candidates.length === 1 ? quote : "");
  return retyped === word ? { candidates, word: start } : { candidates, word, retyped };
}

async function namesIn(shell: Pick<ShellSession, "zk">, path: string): Promise<string[]> {
  try {
    return await shell.zk.children(path, { signal: AbortSignal.timeout(TIMEOUT_MS) });
  } catch {
    return [];
  }
}

function commonStart(a: string, b: string): string {
  let length = 0;
  while (length < a.length && a[length] === b[length]) length++;
  return a.slice(0, length);
}
