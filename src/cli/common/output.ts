import { pipeline } from "node:stream/promises";
import { FatalError, messageOf } from "../../base/assert.ts";

const CHUNK_CHARACTERS = 64 * 1024;

/**
 * Prints any amount of text no faster than it is read. If the source fails, what came before is printed first.
 * Returns false if the reader, such as `head`, has had enough.
 */
export async function printAll(pieces: Iterable<string> | AsyncIterable<string>): Promise<boolean> {
  let failure: unknown;
  async function* chunks(): AsyncGenerator<string> {
    let chunk = "";
    try {
      for await (const piece of pieces) {
        chunk += piece;
        if (chunk.length < CHUNK_CHARACTERS) continue;
        yield chunk;
        chunk = "";
      }
    } catch (error) {
      failure = error;
    }
    yield chunk;
  }
  try {
    // Ending a socket would end it for the commands that follow in a script too.
    await pipeline(chunks, process.stdout, { end: false });
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code === "EPIPE") return false;
    throw new FatalError(`Cannot write the output: ${messageOf(error)}`);
  }
  if (failure) throw failure;
  return true;
}
