/**
 * An operator's commands to a running server. They come over the socket of its directory lock, which only the server's
 * own user can reach, or over TLS on a client port, from the holder of the super user's certificate.
 * The request is one line: a command's name and its words. The answer is the line `ok <text>`, which a body may
 * follow, or the line `error <cause>`.
 */

import { once } from "node:events";
import { existsSync } from "node:fs";
import type { Socket } from "node:net";
import { pipeline } from "node:stream/promises";
import type { ConnectionOptions } from "node:tls";
import { FatalError, messageOf } from "../base/assert.ts";
import type { Address, Log } from "../base/ports.ts";
import { dialTls } from "./ask-word.ts";
import { connectToLockHolder } from "./directory-lock.ts";
import { formatAddress, ownError } from "./ports/network.ts";

/** The name by which a caller asks for these commands in TLS's ALPN. */
export const OPERATOR_PROTOCOL = "zabra-operator";

/** Either side gives up after this long without a byte. */
const IDLE_MS = 60_000;
const CONNECT_TIMEOUT_MS = 5000;
const REFUSAL_MS = 250;
const MAX_REQUEST_BYTES = 64 * 1024;

/** Who gives a command, as the audit log names them. */
export interface Caller {
  readonly user: string;
  readonly ip: string;
}

/** A member's `dataDir` on this host, or its client port with an operator's keys. */
export type ControlTarget = string | { readonly address: Address; readonly tls: ConnectionOptions };

export interface Answer {
  /** One line. */
  readonly text: string;
  readonly body?: Iterable<Buffer> | AsyncIterable<Buffer>;
}

/** An answer as its caller gets it. */
export interface Reply {
  readonly text: string;
  readonly body: Socket;
}

/** What it throws becomes the answer `error`. `closed` aborts when the connection ends, well or badly. */
export type ControlCommand = (words: readonly string[], closed: AbortSignal, caller: Caller) => Promise<Answer>;

export type ControlCommands = Readonly<Record<string, ControlCommand>>;

/** The server's answer was `error`. */
export class Refusal extends FatalError {}

/** Answers the one command of a connection. */
export function serveControl(socket: Socket, caller: Caller, commands: ControlCommands, log: Log): void {
  socket.setTimeout(IDLE_MS, () => socket.destroy());
  void readLine(socket, MAX_REQUEST_BYTES).then((line) => {
    if (line === undefined) socket.destroy();
    else void answer(socket.resume(), line, caller, commands, log);
  });
}

/** Reads and drops what the caller sends meanwhile, since a reset could overtake the answer. */
export function refuseControl(socket: Socket, cause: string): void {
  setTimeout(() => socket.destroy(), REFUSAL_MS).unref();
  socket.resume().end(`error ${cause}\n`);
}

async function answer(
  socket: Socket,
  request: string,
  caller: Caller,
  commands: ControlCommands,
  log: Log,
): Promise<void> {
  const [name = "", ...words] = request.split(" ");
  const closed = new AbortController();
  socket.once("close", () => closed.abort());
  async function* bytes(): AsyncGenerator<Buffer> {
    let result: Answer;
    try {
      const command = Object.hasOwn(commands, name) && commands[name];
      if (!command) throw new Error("the server does not know this command");
      result = await command(words, closed.signal, caller);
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
export async function openControl(target: ControlTarget, words: readonly string[]): Promise<Reply | undefined> {
  const socket = await reach(target);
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

/** For a command that needs a running server. */
export async function openRunning(target: ControlTarget, words: readonly string[]): Promise<Reply> {
  const reply = await openControl(target, words);
  if (!reply) throw new FatalError(`No Zabra server is running on ${target}`);
  return reply;
}

/** For a command whose answer is one line. */
export async function askControl(target: ControlTarget, words: readonly string[]): Promise<string> {
  const { text, body } = await openRunning(target, words);
  body.destroy();
  return text;
}

async function reach(target: ControlTarget): Promise<Socket | undefined> {
  if (typeof target === "string") return existsSync(target) ? connectToLockHolder(target) : undefined;
  return dialProtocol(target, OPERATOR_PROTOCOL);
}

/** Connects to a client port, for what it serves under this name in ALPN. */
export async function dialProtocol(target: Exclude<ControlTarget, string>, protocol: string): Promise<Socket> {
  const socket = await dialTls(target.address, { ...target.tls, ALPNProtocols: [protocol] });
  try {
    await once(socket, "secureConnect", { signal: AbortSignal.timeout(CONNECT_TIMEOUT_MS) });
    if (socket.alpnProtocol === protocol) return socket;
    throw new Error("it is ZooKeeper or an older Zabra, which takes no commands over the network");
  } catch (error) {
    socket.on("error", () => undefined).destroy();
    const cause = (error as Error).name === "AbortError" ? "it does not answer" : ownError(error as Error).message;
    throw new FatalError(`${formatAddress(target.address)}: ${cause}`);
  }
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
