import { messageOf } from "../../base/assert.ts";
import type { StreamHandler } from "../../base/ports.ts";
import { background, type Pause } from "../../base/turn.ts";
import { isSuper } from "../auth/acl.ts";
import { certificateIdentities } from "../auth/client-auth.ts";
import type { WordCall } from "../frontend/connection.ts";
import { COMMANDS, type Command, USERS_WORDS } from "./commands.ts";
import { STANDING_MARK, standingLine } from "./insight/standing.ts";
import { slices } from "./output.ts";
import { NEEDS_CERTIFICATE, NOT_SERVING, type Subject } from "./subject.ts";
import { isAdmitted } from "./views/access.ts";

/** On a client port, where a caller is known only by its certificate. */
export function answerClientsWord(subject: Subject, call: WordCall): Partial<StreamHandler> | undefined {
  const { config, tree } = subject.replica;
  const caller = certificateIdentities(config, call.stream.certificateSubject);
  if (caller.some(isSuper)) return answerWord({ ...subject, caller }, call, new Set(["*"]));
  // A server that is cut off may have missed a revoke, so a user's words show no more names than a stranger's.
  const mayAsk =
    !tree.grants || call.word === "ruok" || (tree.grants.userOf(caller) && USERS_WORDS.includes(call.word));
  if (mayAsk) return answerWord(subject, call, config.fourLetterWords, isAdmitted({ ...subject, caller }));
  const who = USERS_WORDS.includes(call.word) ? "a user's or an operator's" : "an operator's";
  return send(subject, call, [`${call.word} ${NEEDS_CERTIFICATE} ${who} certificate.\n`]);
}

export function answerWord(
  subject: Subject,
  call: WordCall,
  allowed: ReadonlySet<string>,
  showsMembers = true,
): Partial<StreamHandler> | undefined {
  const { replica } = subject;
  const { word } = call;
  const command = COMMANDS.find((each) => each.word === word);
  if (!command) return send(subject, call, []);
  if (![word, command.allowedWith ?? word, "*"].some((each) => allowed.has(each))) {
    return send(subject, call, [`${word} is not executed because it is not in the whitelist.\n`]);
  }
  const isMarked = word === "srvr" && `${call.rest}`.trim() === STANDING_MARK;
  const extra = isMarked ? [standingLine(replica, call.stream.local, showsMembers)] : [];
  if (replica.mode === "looking" && !command.whileLooking?.includes("text")) {
    return send(subject, call, [`${NOT_SERVING}\n`, ...extra]);
  }
  return command.converse ? command.converse(subject, call) : send(subject, call, textOf(command, subject, extra));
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
