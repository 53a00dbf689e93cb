/** The shell as a person uses it: a prompt, history and completion. */

import { readFile, writeFile } from "node:fs/promises";
import { homedir } from "node:os";
import { join } from "node:path";
import { clearLine, cursorTo } from "node:readline";
import { createInterface, type Interface } from "node:readline/promises";
import { COMMAND_NAMES } from "./commands.ts";
import type { Screen, Shell } from "./shell.ts";

const HISTORY_LINES = 1000;
const COMPLETION_TIMEOUT_MS = 2000;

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
    this.waiting?.lines.setPrompt(this.waiting.shell.prompt);
    this.waiting?.lines.prompt(true);
  }

  async run(shell: Shell): Promise<void> {
    // A home that cannot be read or written costs only the history.
    const file = join(homedir(), ".zabra_history");
    let history = (await readFile(file, "utf8").catch(() => "")).split("\n").filter(Boolean).reverse();
    const lines = createInterface({
      input: process.stdin,
      output: process.stdout,
      history,
      historySize: HISTORY_LINES,
      completer: (typed: string) => complete(shell, typed),
    });
    let closed = false;
    const ask = () => {
      if (closed) return;
      this.waiting = { lines, shell };
      lines.setPrompt(shell.prompt);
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
      await shell.runLine(line);
      if (shell.finished) break;
      ask();
    }
    if (this.waiting) process.stdout.write("\n");
    this.waiting = undefined;
    lines.close();
    const kept = history.filter((line) => !/addauth/i.test(line)).reverse();
    await writeFile(file, kept.map((line) => `${line}\n`).join(""), { mode: 0o600 }).catch(() => {});
  }
}

/** The candidates for the last word, and that word. */
export async function complete(shell: Pick<Shell, "zk">, typed: string): Promise<[string[], string]> {
  const words = typed.trimStart().split(/\s+/);
  const word = words.at(-1) ?? "";
  if (words.length === 1 || words[0] === "help") {
    return [COMMAND_NAMES.filter((name) => name.startsWith(word)).map((name) => `${name} `), word];
  }
  if (!word.startsWith("/")) return [[], word];
  const slash = word.lastIndexOf("/");
  const start = word.slice(slash + 1);
  try {
    const names = await shell.zk.children(word.slice(0, slash) || "/", {
      signal: AbortSignal.timeout(COMPLETION_TIMEOUT_MS),
    });
    return [names.filter((name) => name.startsWith(start)), start];
  } catch {
    return [[], word];
  }
}
