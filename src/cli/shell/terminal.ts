/** The shell as a person uses it: a prompt, history and completion. */

import { readFile, writeFile } from "node:fs/promises";
import { homedir } from "node:os";
import { join } from "node:path";
import { clearLine, cursorTo } from "node:readline";
import { createInterface, type Interface } from "node:readline/promises";
import { complete } from "./complete.ts";
import type { Screen } from "./session.ts";
import type { Shell } from "./shell.ts";

const HISTORY_LINES = 1000;

export class Terminal implements Screen {
  readonly interactive = true;
  /** Set while the prompt is showing. */
  private waiting: { lines: Interface; shell: Shell } | undefined;

  /** An event that arrives while the user types goes above the line. */
  write(stream: "stdout" | "stderr", line: string): void {
    if (this.waiting) {
      cursorTo(process.stdout, 0);
      clearLine(process.stdout, 0);
    }
    process[stream].write(`${line}\n`);
    this.waiting?.lines.setPrompt(this.waiting.shell.session.prompt);
    this.waiting?.lines.prompt(true);
  }

  async run(shell: Shell): Promise<void> {
    // A home that cannot be read or written costs only the history.
    const file = join(homedir(), ".zabra_history");
    let history = (await readFile(file, "utf8").catch(() => "")).split("\n").filter(Boolean).reverse();
    const lines: Interface = createInterface({
      input: process.stdin,
      output: process.stdout,
      history,
      historySize: HISTORY_LINES,
      completer: async (typed: string): Promise<[string[], string]> => {
        const { candidates, word, retyped } = await complete(shell.session, typed);
        if (retyped === undefined) return [candidates, word];
        // Readline can only add to a word, and a quote goes before it. The keys wait until it has finished.
        setImmediate(() => {
          for (const _ of word) lines.write("", { name: "backspace" });
          lines.write(retyped);
        });
        return [[], word];
      },
    });
    let closed = false;
    const ask = () => {
      if (closed) return;
      this.waiting = { lines, shell };
      lines.setPrompt(shell.session.prompt);
      lines.prompt();
    };
    lines.on("close", () => (closed = true));
    lines.on("history", (latest) => (history = latest));
    lines.on("SIGINT", () => {
      if (!this.waiting) return shell.interrupt();
      if (lines.line === "") return lines.close();
      lines.write("", { ctrl: true, name: "e" });
      lines.write("", { ctrl: true, name: "u" });
    });
    ask();
    for await (const line of lines) {
      this.waiting = undefined;
      await shell.runTyped(line);
      if (shell.session.finished) break;
      ask();
    }
    if (this.waiting) process.stdout.write("\n");
    this.waiting = undefined;
    lines.close();
    const kept = history.filter((line) => !/addauth/i.test(line)).reverse();
    await writeFile(file, kept.map((line) => `${line}\n`).join(""), { mode: 0o600 }).catch(() => {});
  }
}
