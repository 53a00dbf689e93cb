/**
 * The word `trac`. The caller follows it with its session's id and password, and gets a line of JSON for each thing
 * that this server does with that session's next write. Each further byte asks for a reading of this server's clock.
 */

import type { StreamHandler } from "../../base/ports.ts";
import type { WordCall } from "../frontend/connection.ts";
import type { Mode, Replica } from "../server/replica.ts";
import { MAX_TRACES, type TraceEvent } from "../server/tracer.ts";
import { PASSWORD_BYTES } from "../sessions/ids.ts";

const ID_BYTES = 8;
const MAX_CLOCK_READINGS = 32;

export type TraceLine =
  | TraceEvent
  | { readonly step: "clock"; readonly atMs: number; readonly server: number; readonly mode: Mode }
  | { readonly step: "refused"; readonly cause: string };

export function answerTrace(replica: Replica, { stream, end }: WordCall): Partial<StreamHandler> {
  const { config, ports } = replica;
  const say = (line: TraceLine): unknown => stream.write(Buffer.from(`${JSON.stringify(line)}\n`));
  const refuse = (cause: string): void => {
    say({ step: "refused", cause });
    end();
  };
  let proof = Buffer.alloc(0);
  let stop: (() => void) | undefined;
  let readings = 0;

  const begin = (): void => {
    const sessionId = proof.readBigInt64BE();
    if (!replica.clients.passwords.matches(sessionId, proof.subarray(ID_BYTES)))
      refuse("the session's password is wrong");
    else {
      stop = replica.tracer.start(sessionId, say);
      if (!stop) refuse(`${MAX_TRACES} traces are running already`);
    }
  };
  return {
    onData(bytes) {
      if (!stop) {
        proof = Buffer.concat([proof, bytes.subarray(0, ID_BYTES + PASSWORD_BYTES - proof.length)]);
        if (proof.length === ID_BYTES + PASSWORD_BYTES) begin();
      }
      if (!stop || ++readings > MAX_CLOCK_READINGS) return;
      say({ step: "clock", atMs: ports.clock.monotonicMs(), server: config.serverId, mode: replica.mode });
    },
    onClose: () => stop?.(),
  };
}
