import { COMMANDS } from "./commands.ts";
import { type JsonObject, jsonPieces, type Work } from "./output.ts";
import { NOT_SERVING, type Subject } from "./subject.ts";

export const COMMAND_NAMES: readonly string[] = COMMANDS.flatMap(({ names }) => names?.[0] ?? []).sort();

/** As on ZooKeeper's admin server, a refusal is told in `error`, and no whitelist applies. */
export function* answerCommand(subject: Subject, name: string): Generator<string> {
  const { replica } = subject;
  const { names, json, whileLooking } = COMMANDS.find((each) => each.word === name || each.names?.includes(name)) ?? {};
  if (!names || !json) {
    yield* jsonPieces({ command: name, error: `Unknown command: ${name}` });
  } else if (replica.mode === "looking" && !whileLooking?.includes("json")) {
    yield* jsonPieces({ command: name, error: NOT_SERVING });
  } else {
    const result = json(replica, subject);
    const body = isWork(result) ? yield* result : result;
    yield* jsonPieces({ ...body, command: names[0], error: body.error ?? null });
  }
}

function isWork(result: JsonObject | Work<JsonObject>): result is Work<JsonObject> {
  return Symbol.iterator in result;
}
