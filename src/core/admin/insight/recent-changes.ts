import { hex, later, type Zxid } from "../../../base/zxid.ts";
import { EventType, Permission } from "../../../protocol/codes.ts";
import { parentOf } from "../../../protocol/paths.ts";
import { readAcl } from "../../../protocol/records.ts";
import { txnZxid } from "../../../protocol/txn-header.ts";
import { decodeTxn } from "../../../protocol/txns.ts";
import { isPublic } from "../../auth/acl.ts";
import type { Replica } from "../../server/replica.ts";
import { NO_NODE } from "../../state/tree/records.ts";
import type { Cursor } from "../../zab/window.ts";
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
  readonly afterZxid: Zxid;
  readonly lastZxid: Zxid;
}

/**
 * The changes of a node and of its children, from the txns that the member keeps in memory for its learners.
 * Undefined if the node cannot be shown. A child that is protected now, or was when it went, is left out.
 */
export function* changesView(replica: Replica, path: string): Work<RecentChanges | undefined> {
  if (absenceOf(replica, path)) return undefined;
  const runs = yield* runsThatMention(replica, Buffer.from(path));
  // Decoding is the cost, so it starts with the newest and ends once there are enough.
  let changes: ChangeView[] = [];
  const wentInPublic = new Set<string>();
  for (let run = runs.pop(); run && changes.length < SHOWN_CHANGES; run = runs.pop()) {
    for (const child of publicDeletions(replica, run, path)) wentInPublic.add(child);
    changes = changes.concat(changesIn(replica, run, path, wentInPublic).reverse());
    yield "";
  }
  if (absenceOf(replica, path)) return undefined;
  return { path, changes: changes.slice(0, SHOWN_CHANGES), sinceZxid: hex(replica.database.window.baseZxid) };
}

/** Oldest first. A txn that changes a node or its child has the node's path among its bytes. */
function* runsThatMention(replica: Replica, path: Buffer): Work<Run[]> {
  const { lastZxid } = replica.tree;
  const runs: Run[] = [];
  for (let afterZxid = 0n; ; yield "") {
    const cursor = cursorOn(replica, { afterZxid, lastZxid });
    const endPosition = cursor.position + BYTES_PER_TURN;
    const run = { afterZxid, lastZxid: afterZxid };
    let isMentioned = false;
    for (let txn = cursor.next(); txn; txn = cursor.position < endPosition ? cursor.next() : undefined) {
      isMentioned ||= txn.bytes.subarray(txn.offset, txn.end).includes(path);
      run.lastZxid = txnZxid(txn);
    }
    if (run.lastZxid === afterZxid) return runs;
    if (isMentioned) runs.push(run);
    afterZxid = run.lastZxid;
  }
}

/** On what is left of the run, as the window moves on between turns. */
function cursorOn({ database: { window } }: Replica, { afterZxid, lastZxid }: Run): Cursor {
  return window.cursorAfter(later(afterZxid, window.baseZxid)).through(lastZxid);
}

/** The children that anyone could list and read when they were deleted. Only the journal has the ACLs of that moment. */
function publicDeletions({ tree, config }: Replica, run: Run, parent: string): string[] {
  const children: string[] = [];
  let deleted: string | undefined;
  tree.journal?.events.scan(run.afterZxid, (record) => {
    if (record.long() > run.lastZxid) return false;
    const type = record.int();
    if (type !== EventType.deleted && deleted === undefined) return true;
    const path = record.string() || "/";
    const isOpen = record.remaining === 0 || config.skipAcl || isPublic(record.vector(readAcl), Permission.read);
    // The event of a deleted node is followed by that of its parent.
    if (deleted !== undefined && isOpen && path === parent) children.push(deleted);
    deleted = type === EventType.deleted && isOpen ? path : undefined;
    return true;
  });
  return children;
}

/** Oldest first. */
function changesIn(replica: Replica, run: Run, path: string, wentInPublic: ReadonlySet<string>): ChangeView[] {
  const isShown = (changed: string): boolean => {
    const node = replica.tree.store.find(changed);
    return node === NO_NODE ? wentInPublic.has(changed) : isReadable(replica, node);
  };
  const changes: ChangeView[] = [];
  const cursor = cursorOn(replica, run);
  for (let bytes = cursor.next(); bytes; bytes = cursor.next()) {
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
