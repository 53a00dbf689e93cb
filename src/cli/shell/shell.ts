import { FatalError } from "../../base/assert.ts";
import { ZooKeeperError } from "../../client/errors.ts";
import { MembershipError } from "../../core/config/member.ts";
import { statusAfter } from "../common/exit-status.ts";
import { commandNamed, SHELL_COMMANDS, usageOf } from "./commands.ts";
import { errorText } from "./format.ts";
import type { Output, ShellSession } from "./session.ts";
import { CommandError, parseArguments } from "./words.ts";

const REPLACEMENT = "\ufffd";

/** Node has decoded arguments and keys before we see them, with this mark in place of each byte that is not UTF-8. */
function refuseLostBytes(words: readonly string[]): readonly string[] {
  if (!words.some((word) => word.includes(REPLACEMENT))) return words;
  throw new CommandError("The command is not valid UTF-8. Set the terminal to UTF-8, or give the data with -f");
}

/** Runs commands on one session, which it opens when the first command needs it, and reports how each ended. */
export class Shell {
  /** That of the last command that failed. */
  exitCode = 0;

  constructor(readonly session: ShellSession) {}

  /** Blank lines and those that start with # do nothing. */
  async runLine(typed: string): Promise<void> {
    const line = typed.trim();
    if (line === "" || line.startsWith("#")) return;
    this.session.history.push(line);
    await this.report(() => this.execute(this.session.manners.split(line)));
  }

  runWords(words: readonly string[]): Promise<void> {
    return this.report(() => this.execute(refuseLostBytes(words)));
  }

  /** For a line from a terminal. */
  async runTyped(line: string): Promise<void> {
    await (line.includes(REPLACEMENT) ? this.runWords([line]) : this.runLine(line));
  }

  /** Ends the script, at a line that cannot be read. */
  refuse(message: string): void {
    this.fail(message, 1, "BadCommand");
    this.session.finished = true;
  }

  /** Stops the running command. */
  interrupt(): void {
    this.session.running.abort();
  }

  private async execute([name = "", ...words]: readonly string[]): Promise<Output> {
    const { session } = this;
    const command = commandNamed(name);
    const [least, most] = command.operands ?? [1, 1];
    const { flags, operands, note } = session.manners.mend(name, parseArguments(words, command.flags ?? ""), most);
    if (note) session.warn(note);
    if (operands.length < least || operands.length > most) throw new CommandError(usageOf(name));
    if (!session.wasOpened && !(name in SHELL_COMMANDS)) {
      // Without this, each line of a script would wait for the servers anew.
      await session.connect().catch((error) => {
        session.finished = !session.screen.interactive;
        throw error;
      });
    }
    const output = await command.run({
      flags,
      operands,
      path: operands[0] ?? "",
      shell: session,
      signal: session.running.signal,
      execute: (other) => this.execute(other),
    });
    return output ?? {};
  }

  private async report(action: () => Promise<Output>): Promise<void> {
    const running = new AbortController();
    this.session.running = running;
    try {
      this.session.print(await action());
      // `quit` leaves the exit code of the command before it.
      if (this.session.manners.forgetsFailures && !this.session.finished) this.exitCode = 0;
    } catch (error) {
      if (running.signal.aborted) this.exitCode = statusAfter("SIGINT");
      else if (error instanceof ZooKeeperError) this.fail(errorText(error), 1, error.code, error.path);
      else if (error instanceof CommandError) this.fail(error.message, error.exitCode, "BadCommand");
      else if (error instanceof FatalError || error instanceof MembershipError)
        this.fail(error.message, 1, "BadCommand");
      else throw error;
    }
  }

  private fail(message: string, exitCode: number, code: string, path?: string): void {
    this.exitCode = exitCode;
    this.session.print({ note: message, json: { error: { code, path, message } } });
  }
}
