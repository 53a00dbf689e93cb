import { hex } from "../../../base/zxid.ts";
import { parentOf } from "../../../protocol/paths.ts";
import { decodeTxn } from "../../../protocol/txns.ts";
import type { Replica } from "../../server/replica.ts";
import { NO_NODE } from "../../state/tree/records.ts";
import type { Work } from "../output.ts";
import { absenceOf, isReadable } from "../views/access.ts";
import type { ChangeView, RecentChanges } from "../views/answers.ts";
import { clientOf } from "./activity.ts";
import { changesOf } from "./changes.ts";

const SHOWN_CHANGES = 100;
/** Of txns. About a millisecond. */
const BYTES_PER_TURN = 64 * 1024;

/**
 * The changes of a node and of its children, from the txns that the member keeps in memory for its learners.
 * Undefined if the node cannot be shown. A child that is protected now is left out.
 */
export function* changesView(replica: Replica, path: string): Work<RecentChanges | undefined> {
  if (absenceOf(replica, path)) return undefined;
  const { window } = replica.database;
  const { baseZxid } = window;
  const cursor = window.cursorAfter(baseZxid).through(replica.tree.lastZxid);
  const isShown = (changed: string): boolean => {
    const node = replica.tree.store.find(changed);
    return node === NO_NODE || isReadable(replica, node);
  };
  const changes: ChangeView[] = [];
  let pauseAt = cursor.position + BYTES_PER_TURN;
  for (let bytes = cursor.next(); bytes; bytes = cursor.next()) {
    const txn = decodeTxn(bytes);
    for (const change of changesOf(txn)) {
      if ((change.path !== path && parentOf(change.path) !== path) || !isShown(change.path)) continue;
      const { zxid, timeMs, sessionId } = txn;
      changes.push({
        zxid: hex(zxid),
        timeMs,
        ...change,
        session: hex(sessionId),
        client: clientOf(replica, sessionId) ?? null,
      });
      if (changes.length > SHOWN_CHANGES) changes.shift();
    }
    if (cursor.position < pauseAt) continue;
    pauseAt = cursor.position + BYTES_PER_TURN;
    yield "";
  }
  return absenceOf(replica, path) ? undefined : { path, changes: changes.reverse(), sinceZxid: hex(baseZxid) };
}
