import { COMMANDS, USERS_WORDS } from "./commands.ts";
import { type JsonObject, jsonPieces, type Work } from "./output.ts";
import { NEEDS_CERTIFICATE, NOT_SERVING, type Subject } from "./subject.ts";
import { isConfined } from "./views/access.ts";
import type { CommandView } from "./views/answers.ts";

export const JSON_COMMANDS: readonly CommandView[] = COMMANDS.flatMap(({ names, word, about = "", caution }) =>
  names ? { name: names[0], word, about, caution } : [],
).sort((a, b) => (a.name < b.name ? -1 : 1));

export function mayRun(subject: Subject, { word }: { readonly word?: string | undefined }): boolean {
  return !isConfined(subject) || word === undefined || USERS_WORDS.includes(word);
}

/** As on ZooKeeper's admin server, a refusal is told in `error`, and no whitelist applies. */
export function* answerCommand(subject: Subject, name: string): Generator<string> {
  const { replica } = subject;
  const command = COMMANDS.find((each) => each.word === name || each.names?.includes(name));
  const { names, json, whileLooking, caution } = command ?? {};
  if (!command || !names || !json) {
    yield* jsonPieces({ command: name, error: `Unknown command: ${name}` });
  } else if (!mayRun(subject, command)) {
    yield* jsonPieces({ command: name, error: `${name} ${NEEDS_CERTIFICATE} an operator's certificate` });
  } else if (caution === "printsPaths" && replica.config.admin.pathReports === "closed") {
    yield* jsonPieces({ command: name, error: "It prints paths. admin.pathReports or admin.treeBrowser closes it" });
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
