/** From a typed line to words, and from words to flags and operands, by zkCli's rules. */

/** A command that cannot run as typed, or that failed. Its message is all that is shown. */
export class CommandError extends Error {
  override readonly name = "CommandError";
  readonly exitCode: number;

  constructor(message: string, exitCode = 1) {
    super(message);
    this.exitCode = exitCode;
  }
}

export interface Arguments {
  /** A flag that takes no value has "". The values of a repeated flag are joined by commas. */
  readonly flags: ReadonlyMap<string, string>;
  readonly operands: readonly string[];
}

/** A quote counts only at the start of a word, so JSON without blanks needs none. There are no escapes. */
export function splitWords(line: string): string[] {
  return [...line.matchAll(/"([^"]*)"|'([^']*)'|\S+/g)].map(([word, double, single]) => {
    const quoted = double ?? single;
    if (quoted === undefined && /^["']/.test(word)) throw new CommandError(`A ${word[0]} quote is not closed`);
    return quoted ?? word;
  });
}

/**
 * `spec` lists the flags, with "=" after each that takes a value: "s v= file=". They may have one dash or two, and
 * stand anywhere before "--", or only before the first operand if `leading` is set.
 */
export function parseArguments(words: readonly string[], spec: string, leading = false): Arguments {
  const known = spec.split(" ");
  const flags = new Map<string, string>();
  const operands: string[] = [];
  const rest = [...words];
  for (let word = rest.shift(); word !== undefined; word = rest.shift()) {
    const [, name, inline] = /^--?([a-z?][^=]*)(?:=(.*))?$/is.exec(word) ?? [];
    if (word === "--") operands.push(...rest.splice(0));
    else if (name === undefined) operands.push(word, ...(leading ? rest.splice(0) : []));
    else if (known.includes(`${name}=`)) {
      const value = inline ?? rest.shift();
      if (value === undefined) throw new CommandError(`Missing argument for option: ${name}`);
      flags.set(name, flags.has(name) ? `${flags.get(name)},${value}` : value);
    } else if (known.includes(name) && inline === undefined) flags.set(name, "");
    else if (known.includes(`${name[0]}=`) && /^.\d+$/.test(name)) flags.set(name.charAt(0), name.slice(1));
    else if (inline === undefined && [...name].every((letter) => known.includes(letter))) {
      for (const letter of name) flags.set(letter, "");
    } else throw new CommandError(`Unrecognized option: ${word}`);
  }
  return { flags, operands };
}

export function integerOf(text: string | undefined, what: string): number | undefined {
  if (text === undefined) return undefined;
  if (!/^[+-]?\d{1,15}$/.test(text)) throw new CommandError(`${what} must be a whole number`);
  return Number(text);
}
