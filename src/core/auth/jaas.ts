/** Java's login configuration file: `Section { module flag key="value" ...; ... };` */

import { FatalError } from "../../base/assert.ts";

export interface LoginModule {
  readonly name: string;
  readonly options: ReadonlyMap<string, string>;
}

export type JaasSections = ReadonlyMap<string, readonly LoginModule[]>;

interface Token {
  readonly kind: "text" | "{" | "}" | ";" | "=" | "other";
  readonly text: string;
  readonly at: number;
}

// Java's StreamTokenizer takes even a single slash as the start of a comment.
// An unclosed quote takes all the rest, or each later quote would be searched to its end too.
const TOKEN =
  /\s+|\/\*.*?(?:\*\/|$)|\/[^\r\n]*|(?<quoted>"(?:[^"\\\r\n]|\\.)*"|'(?:[^'\\\r\n]|\\.)*')|(?<word>[\w$*.\-\u{a1}-\u{10ffff}]+)|(?<mark>["'].*|.)/gsu;
const FLAG = /^(?:required|requisite|sufficient|optional)$/i;
const ESCAPES: Readonly<Record<string, string>> = { a: "\x07", b: "\b", f: "\f", n: "\n", r: "\r", t: "\t", v: "\v" };

/** Errors give the line and quote nothing from the file, which holds passwords. */
export function parseJaas(text: string, file: string): JaasSections {
  const tokens = tokenize(text);
  let next = 0;
  const fail = (problem: string, token: Token | undefined): never => {
    const line = text.slice(0, token?.at ?? text.trimEnd().length).split("\n").length;
    throw new FatalError(`${file}: line ${line}: ${problem}`);
  };
  const take = (kind: Token["kind"], what: string): Token => {
    const token = tokens[next++];
    return token?.kind === kind ? token : fail(`expected ${what}`, token);
  };
  const readModule = (): LoginModule => {
    const name = take("text", "a login module's name or }").text;
    const flag = take("text", "required, requisite, sufficient or optional");
    if (!FLAG.test(flag.text)) fail("expected required, requisite, sufficient or optional", flag);
    const options = new Map<string, string>();
    while (tokens[next]?.kind !== ";") {
      const key = take("text", "an option or ;").text;
      take("=", "= after an option's name");
      options.set(key, take("text", "a value in quotes").text);
    }
    next++;
    return { name, options };
  };

  const sections = new Map<string, LoginModule[]>();
  while (next < tokens.length) {
    const name = take("text", "a section's name");
    if (sections.has(name.text)) fail("there is already a section of this name", name);
    take("{", "{ after a section's name");
    const modules: LoginModule[] = [];
    while (tokens[next]?.kind !== "}") modules.push(readModule());
    next++;
    take(";", "; after }");
    sections.set(name.text, modules);
  }
  return sections;
}

/** Puts `modules` between the braces of a section. The rest of the text stays as it is. */
export function replaceSection(text: string, name: string, modules: string): string {
  const tokens = tokenize(text);
  const start = tokens.findIndex((token, index) => token.kind === "{" && tokens[index - 1]?.text === name);
  const [open, close] = [tokens[start], tokens.find((token, index) => index > start && token.kind === "}")];
  if (!open || !close) throw new FatalError(`The JAAS file has no section ${name}`);
  return `${text.slice(0, open.at)}{ ${modules} ${text.slice(close.at)}`;
}

function tokenize(text: string): Token[] {
  const tokens: Token[] = [];
  for (const { groups: { quoted, word, mark } = {}, index: at } of text.matchAll(TOKEN)) {
    if (quoted) tokens.push({ kind: "text", text: unquote(quoted), at });
    else if (word) tokens.push({ kind: "text", text: word, at });
    else if (mark) tokens.push({ kind: "{};=".includes(mark) ? (mark as Token["kind"]) : "other", text: mark, at });
  }
  return tokens;
}

function unquote(quoted: string): string {
  return quoted.slice(1, -1).replace(/\\(?:([0-3][0-7]{2}|[0-7]{1,2})|(.))/gs, (_, octal, letter) => {
    return octal ? String.fromCharCode(Number.parseInt(octal, 8)) : (ESCAPES[letter] ?? letter);
  });
}
