import { connect } from "node:net";
import { text } from "node:stream/consumers";
import type { Address } from "../base/ports.ts";

const ANSWER_TIMEOUT_MS = 5000;

/** Sends a four-letter word to a Zabra or ZooKeeper server and returns its whole answer. */
export function askWord(address: Address, word: string, timeoutMs = ANSWER_TIMEOUT_MS): Promise<string> {
  const socket = connect({ ...address, signal: AbortSignal.timeout(timeoutMs) });
  socket.write(word);
  return text(socket);
}

/** The `Name: value` lines of an answer to `srvr`. A server that is not serving has no `Mode`. */
export function parseSrvr(answer: string): Map<string, string> {
  return new Map([...answer.matchAll(/^([^:\n]+): (.*)$/gm)].map(([, name = "", value = ""]) => [name, value]));
}
