import { setImmediate as nextTurn } from "node:timers/promises";
import { hex } from "../base/zxid.ts";
import type { Replica } from "../core/server/replica.ts";
import type { FrozenTree } from "../core/state/tree/tree.ts";
import { snapshotSlices } from "../core/storage/snapshot/format.ts";
import type { ControlCommand } from "./control-socket.ts";

/** A frozen tree keeps a copy of each node that changes, so their number is not open-ended. */
const MAX_BACKUPS = 2;

/** Answers with the zxid of the committed state, and then its snapshot. */
export function backupCommand(replica: Replica): ControlCommand {
  const { config, ports } = replica;
  let running = 0;

  async function* slices(state: FrozenTree): AsyncGenerator<Buffer> {
    for (const slice of snapshotSlices(state, config.digestEnabled ? "digest" : "unverified")) {
      yield Buffer.from(slice);
      await nextTurn();
    }
    ports.log.info("Sent a backup", { zxid: hex(state.zxid) });
  }

  return async (_words, closed) => {
    if (running >= MAX_BACKUPS) throw new Error(`${MAX_BACKUPS} other backups are running`);
    running++;
    closed.addEventListener("abort", () => running--);
    const state = await freezeCommitted(replica);
    if (closed.aborted) state.close();
    closed.addEventListener("abort", () => state.close());
    return { text: hex(state.zxid), body: slices(state) };
  };
}

/** Answers with a zxid up to which this member's log is known to be committed. */
export function committedCommand(replica: Replica): ControlCommand {
  return async () => {
    const state = await freezeCommitted(replica);
    state.close();
    return { text: hex(state.zxid) };
  };
}

export function freezeCommitted(replica: Replica): Promise<FrozenTree> {
  return new Promise((resolve, reject) =>
    replica.freezeCommitted((state) => (state instanceof Error ? reject(state) : resolve(state))),
  );
}
