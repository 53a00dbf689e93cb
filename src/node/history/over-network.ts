/** Both ends of the operator's command `history`. Its body has a line of JSON for each slice, and one for the end. */

import { createInterface } from "node:readline";
import { setImmediate as nextTurn } from "node:timers/promises";
import { FatalError, messageOf } from "../../base/assert.ts";
import { hex } from "../../base/zxid.ts";
import type { Replica } from "../../core/server/replica.ts";
import { DataDirectory } from "../../core/storage/directory.ts";
import { type ControlCommand, type ControlTarget, openRunning } from "../control-socket.ts";
import { changesUnder, type HistoryItem } from "./changes-under.ts";
import type { Moment } from "./moment.ts";

/** `history PATH [AFTER]`. The path is encoded as in a URL, and the moment is a zxid or milliseconds since 1970. */
export function historyCommand({ config, ports }: Replica): ControlCommand {
  async function* lines(top: string, after: Moment | undefined): AsyncGenerator<Buffer> {
    const line = (value: unknown): Buffer => Buffer.from(`${JSON.stringify(value)}\n`);
    try {
      for (const slice of changesUnder(top, new DataDirectory(config, ports.disk), after)) {
        yield line(slice);
        await nextTurn();
      }
      yield line({});
    } catch (error) {
      yield line({ failure: messageOf(error) });
    }
  }
  return async ([top = "/", after]) => {
    const moment = after?.startsWith("0x") ? { zxid: BigInt.asIntN(64, BigInt(after)) } : { timeMs: Number(after) };
    return { text: "", body: lines(decodeURIComponent(top), after === undefined ? undefined : moment) };
  };
}

export async function* askHistory(member: ControlTarget, top: string, after?: Moment): AsyncGenerator<HistoryItem[]> {
  const moment = after ? ["zxid" in after ? hex(after.zxid) : `${after.timeMs}`] : [];
  const { body } = await openRunning(member, ["history", encodeURIComponent(top).replaceAll("%2F", "/"), ...moment]);
  let cause = "the server broke off its answer";
  try {
    for await (const line of createInterface({ input: body })) {
      const value: HistoryItem[] | { failure?: string } = JSON.parse(line);
      if (Array.isArray(value)) yield value;
      else if (value.failure === undefined) return;
      else cause = value.failure;
    }
  } catch {
    // The connection has failed, or has ended within a line.
  } finally {
    body.destroy();
  }
  throw new FatalError(`The history is incomplete: ${cause}`);
}
