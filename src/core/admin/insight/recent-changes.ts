import { hex } from "../../../base/zxid.ts";
import { parentOf } from "../../../protocol/paths.ts";
import { decodeTxn } from "../../../protocol/txns.ts";
import type { Replica } from "../../server/replica.ts";
import { NO_NODE } from "../../state/tree/records.ts";
import { Cursor } from "../../zab/window.ts";
import type { Work } from "../output.ts";
import { absenceOf, isReadable } from "../views/access.ts";
import type { ChangeView, RecentChanges } from "../views/answers.ts";
import { clientOf } from "./activity.ts";
import { changesOf } from "./changes.ts";

const SHOWN_CHANGES = 100;
/** Of txns. About a millisecond. */
const BYTES_PER_TURN = 64 * 1024;

/** The txns of one turn. */
interface Run {
  readonly cursor: Cursor;
  readonly endPosition: number;
}

/**
 * The changes of a node and of its children, from the txns that the member keeps in memory for its learners.
 * Undefined if the node cannot be shown. A child that is protected now is left out.
 */
export function* changesView(replica: Replica, path: string): Work<RecentChanges | undefined> {
  if (absenceOf(replica, path)) return undefined;
  const { baseZxid } = replica.database.window;
  const runs = yield* runsThatMention(replica, Buffer.from(path));
  // Decoding is the cost, so it starts with the newest and ends once there are enough.
  let changes: ChangeView[] = [];
  for (let run = runs.pop(); run && changes.length < SHOWN_CHANGES; run = runs.pop()) {
    changes = changes.concat(changesIn(replica, run, path).reverse());
    yield "";
  }
  if (absenceOf(replica, path)) return undefined;
  return { path, changes: changes.slice(0, SHOWN_CHANGES), sinceZxid: hex(baseZxid) };
}

/** Oldest first. A txn that changes a node or its child has the node's path among its bytes. */
function* runsThatMention({ database: { window }, tree }: Replica, path: Buffer): Work<Run[]> {
  const { lastZxid } = tree;
  const cursor = window.cursorAfter(window.baseZxid).through(lastZxid);
  const runs: Run[] = [];
  while (cursor.peek()) {
    const start = new Cursor(cursor.segment, cursor.offset).through(lastZxid);
    let isMentioned = false;
    while (cursor.position < start.position + BYTES_PER_TURN) {
      const txn = cursor.next();
      if (!txn) break;
      isMentioned ||= txn.bytes.subarray(txn.offset, txn.end).includes(path);
    }
    if (isMentioned) runs.push({ cursor: start, endPosition: cursor.position });
    yield "";
  }
  return runs;
}

/** Oldest first. */
function changesIn(replica: Replica, { cursor, endPosition }: Run, path: string): ChangeView[] {
  const isShown = (changed: string): boolean => {
    const node = replica.tree.store.find(changed);
    return node === NO_NODE || isReadable(replica, node);
  };
  const changes: ChangeView[] = [];
  for (let bytes = cursor.next(); bytes && cursor.position <= endPosition; bytes = cursor.next()) {
    const txn = decodeTxn(bytes);
    const { zxid, timeMs, sessionId } = txn;
    const shown = changesOf(txn).filter(
      (each) => (each.path === path || parentOf(each.path) === path) && isShown(each.path),
    );
    for (const change of shown.slice(-SHOWN_CHANGES)) {
      const client = clientOf(replica, sessionId) ?? null;
      changes.push({ zxid: hex(zxid), timeMs, ...change, session: hex(sessionId), client });
    }
  }
  return changes;
}
