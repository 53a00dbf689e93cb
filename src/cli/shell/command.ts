import type { Stat } from "../../protocol/records.ts";
import { statText } from "./format.ts";
import type { Output, ShellSession } from "./session.ts";
import type { Arguments } from "./words.ts";

export interface Invocation extends Arguments {
  /** The first operand. */
  readonly path: string;
  readonly shell: ShellSession;
  /** Aborts at Ctrl-C. */
  readonly signal: AbortSignal;
  /** Runs another command in place of this one. */
  execute(words: readonly string[]): Promise<Output>;
}

export interface ShellCommand {
  readonly usage: string;
  readonly summary: string;
  /** As `parseArguments` takes them. */
  readonly flags?: string;
  /** Most commands take exactly one. */
  readonly operands?: readonly [least: number, most: number];
  run(invocation: Invocation): Promise<Output> | Promise<void>;
}

export type Commands = Readonly<Record<string, ShellCommand>>;

/** The text, and the Stat under it if `-s` asks for it. */
export function withStat({ flags }: Arguments, text: string | undefined, stat: Stat): string | undefined {
  if (!flags.has("s")) return text;
  return text === undefined ? statText(stat) : `${text}\n${statText(stat)}`;
}
