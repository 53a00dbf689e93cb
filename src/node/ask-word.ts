import { connect, isIP } from "node:net";
import { addAbortSignal } from "node:stream";
import { text } from "node:stream/consumers";
import type { ConnectionOptions, TLSSocket } from "node:tls";
import type { Address } from "../base/ports.ts";

const ANSWER_TIMEOUT_MS = 5000;

/** `true` trusts Node's own authorities. */
export type Tls = boolean | ConnectionOptions;

export type Ask = (word: string, timeoutMs: number) => Promise<string>;

export function askerAt(address: Address, tls?: Tls): Ask {
  return (word, timeoutMs) => askWord(address, word, timeoutMs, tls);
}

/** Sends a four-letter word to a Zabra or ZooKeeper server and returns its whole answer. */
export async function askWord(
  address: Address,
  word: string,
  timeoutMs = ANSWER_TIMEOUT_MS,
  tls?: Tls,
): Promise<string> {
  const signal = AbortSignal.timeout(timeoutMs);
  const socket = tls ? await dialTls(address, tls === true ? {} : tls) : connect(address);
  addAbortSignal(signal, socket);
  socket.write(word);
  return text(socket);
}

/** A server without TLS never loads that module. */
export async function dialTls({ host, port }: Address, options: ConnectionOptions): Promise<TLSSocket> {
  return (await import("node:tls")).connect({ servername: isIP(host) ? undefined : host, ...options, host, port });
}

/** The `Name: value` lines of an answer to `srvr`. A server that is not serving has no `Mode`. */
export function parseSrvr(answer: string): Map<string, string> {
  return new Map([...answer.matchAll(/^([^:\n]+): (.*)$/gm)].map(([, name = "", value = ""]) => [name, value]));
}
