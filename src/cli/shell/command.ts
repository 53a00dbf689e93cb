import type { Stat } from "../../protocol/records.ts";
import { statText } from "./format.ts";
import type { Shell } from "./shell.ts";
import type { Arguments } from "./words.ts";

export interface Output {
  readonly text?: string;
  /** For standard error, where zkCli puts such remarks as "Created /a". */
  readonly note?: string;
  /** What `--json` prints in place of both. */
  readonly json?: unknown;
}

export interface Invocation extends Arguments {
  /** The first operand. */
  readonly path: string;
  readonly shell: Shell;
  /** Aborts at Ctrl-C. */
  readonly signal: AbortSignal;
}

export interface ShellCommand {
  readonly usage: string;
  readonly summary: string;
  /** As `parseArguments` takes them. */
  readonly flags?: string;
  readonly operands: readonly [least: number, most: number];
  run(invocation: Invocation): Promise<Output>;
}

export type Commands = Readonly<Record<string, ShellCommand>>;

/** The text, and the Stat under it if `-s` asks for it. */
export function withStat({ flags }: Arguments, text: string | undefined, stat: Stat): string | undefined {
  if (!flags.has("s")) return text;
  return text === undefined ? statText(stat) : `${text}\n${statText(stat)}`;
}
