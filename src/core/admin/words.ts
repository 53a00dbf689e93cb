import { messageOf } from "../../base/assert.ts";
import type { StreamHandler } from "../../base/ports.ts";
import { background, type Pause } from "../../base/turn.ts";
import type { WordCall } from "../frontend/connection.ts";
import { COMMANDS, type Command } from "./commands.ts";
import { STANDING_MARK, standingLine } from "./insight/standing.ts";
import { slices } from "./output.ts";
import { NOT_SERVING, type Subject } from "./subject.ts";

export function answerWord(subject: Subject, call: WordCall): Partial<StreamHandler> | undefined {
  const { replica } = subject;
  const { word } = call;
  const command = COMMANDS.find((each) => each.word === word);
  if (!command) return send(subject, call, []);
  const allowed = replica.config.fourLetterWords;
  if (![word, command.allowedWith ?? word, "*"].some((each) => allowed.has(each))) {
    return send(subject, call, [`${word} is not executed because it is not in the whitelist.\n`]);
  }
  const { requiredSchemes } = replica.config.security;
  const isAdmitted =
    requiredSchemes.length === 0 || (call.stream.certificateSubject !== undefined && requiredSchemes.includes("x509"));
  const extra =
    word === "srvr" && `${call.rest}`.trim() === STANDING_MARK
      ? [standingLine(replica, call.stream.local, isAdmitted)]
      : [];
  if (replica.mode === "looking" && !command.whileLooking?.includes("text")) {
    return send(subject, call, [`${NOT_SERVING}\n`, ...extra]);
  }
  return command.converse ? command.converse(replica, call) : send(subject, call, textOf(command, subject, extra));
}

function* textOf(command: Command, subject: Subject, extra: readonly string[]): Generator<string> {
  yield* command.text?.(subject.replica, subject) ?? [];
  yield* extra;
}

/** One slice a turn, and none while the last has yet to leave. */
function send({ replica }: Subject, { word, stream, end }: WordCall, pieces: Iterable<string>): Partial<StreamHandler> {
  const { clock, log } = replica.ports;
  const rest = slices(pieces);
  let isClosed = false;
  let onDrained: (() => void) | undefined;
  function* sending(): Generator<Pause, void> {
    try {
      while (!isClosed) {
        const { done, value } = rest.next();
        if (value !== "") stream.write(Buffer.from(value));
        if (done) return end();
        if (stream.unsentBytes > 0) yield (resume) => (onDrained = resume);
        yield;
      }
    } catch (error) {
      // A report changes nothing, so one that fails, as on an unreadable directory, need not stop the server.
      log.warn("A command failed", { command: word, cause: messageOf(error) });
      end();
    }
  }
  // `echo wchp | nc -N` ends its half of the stream at once, which must not cut the answer short.
  stream.pause();
  background(clock, sending());
  return {
    onDrain() {
      onDrained?.();
      onDrained = undefined;
    },
    onClose: () => (isClosed = true),
  };
}
