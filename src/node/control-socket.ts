/**
 * Commands to a running server, over the socket of its directory lock, which only the server's own user can reach.
 * The request is one line: a command's name and its words. The answer is the line `ok <text>`, which a body may
 * follow, or the line `error <cause>`.
 */

import { existsSync } from "node:fs";
import type { Socket } from "node:net";
import { pipeline } from "node:stream/promises";
import { FatalError, messageOf } from "../base/assert.ts";
import type { Log } from "../base/ports.ts";
import { connectToLockHolder, type DirectoryLock } from "./directory-lock.ts";

/** Either side gives up after this long without a byte. */
const IDLE_MS = 60_000;
const MAX_REQUEST_BYTES = 4096;

export interface Answer {
  /** One line. */
  readonly text: string;
  readonly body?: AsyncIterable<Buffer>;
}

/** What it throws becomes the answer `error`. `closed` aborts when the connection ends, well or badly. */
export type ControlCommand = (words: readonly string[], closed: AbortSignal) => Promise<Answer>;

export type ControlCommands = Readonly<Record<string, ControlCommand>>;

/** The server's answer was `error`. */
export class Refusal extends FatalError {}

export function serveControl(lock: DirectoryLock, commands: ControlCommands, log: Log): void {
  lock.onConnection = (socket) => {
    socket.setTimeout(IDLE_MS, () => socket.destroy());
    void readLine(socket, MAX_REQUEST_BYTES).then((line) => {
      if (line === undefined) socket.destroy();
      else void answer(socket.resume(), line, commands, log);
    });
  };
}

async function answer(socket: Socket, request: string, commands: ControlCommands, log: Log): Promise<void> {
  const [name = "", ...words] = request.split(" ");
  const closed = new AbortController();
  socket.once("close", () => closed.abort());
  async function* bytes(): AsyncGenerator<Buffer> {
    let result: Answer;
    try {
      const command = Object.hasOwn(commands, name) && commands[name];
      if (!command) throw new Error("the server does not know this command");
      result = await command(words, closed.signal);
    } catch (error) {
      yield Buffer.from(`error ${messageOf(error).replaceAll("\n", " ")}\n`);
      return;
    }
    yield Buffer.from(`ok ${result.text}\n`);
    yield* result.body ?? [];
  }
  await pipeline(bytes, socket).catch((error) =>
    log.warn("The answer to an operator's command was broken off", { command: name, cause: messageOf(error) }),
  );
}

/** Undefined if no server runs on the directory. The body must be read to its end, or destroyed. */
export async function openControl(
  dataDir: string,
  words: readonly string[],
): Promise<{ text: string; body: Socket } | undefined> {
  const socket = existsSync(dataDir) ? await connectToLockHolder(dataDir) : undefined;
  if (!socket) return undefined;
  socket.on("error", () => undefined);
  socket.setTimeout(IDLE_MS, () => socket.destroy(new Error("the server does not answer")));
  socket.write(`${words.join(" ")}\n`);
  const [, verdict, text = ""] = /^(ok|error) (.*)$/s.exec((await readLine(socket, Infinity)) ?? "") ?? [];
  if (verdict === "ok") return { text, body: socket };
  const cause = socket.errored?.message ?? "the server closed the connection; it may be starting, or too old for this";
  socket.destroy();
  throw verdict ? new Refusal(text) : new FatalError(cause);
}

/** For a command that needs a running server, and whose answer is one line. */
export async function askControl(dataDir: string, words: readonly string[]): Promise<string> {
  const result = await openControl(dataDir, words);
  if (!result) throw new FatalError(`No Zabra server is running on ${dataDir}`);
  result.body.destroy();
  return result.text;
}

/** Leaves what follows the line unread. Undefined if the socket ends or the limit is passed first. */
function readLine(socket: Socket, maxBytes: number): Promise<string | undefined> {
  return new Promise((resolve) => {
    let bytes = Buffer.alloc(0);
    const onData = (chunk: Buffer): void => {
      bytes = Buffer.concat([bytes, chunk]);
      const end = bytes.indexOf("\n");
      if (end < 0 && bytes.length <= maxBytes) return;
      socket.off("data", onData).pause();
      if (end >= 0) socket.unshift(bytes.subarray(end + 1));
      resolve(end < 0 ? undefined : bytes.toString("utf8", 0, end));
    };
    socket.on("data", onData).once("close", () => resolve(undefined));
  });
}
