/** What the txns that a member keeps in memory for its learners tell of a node or a session. */

import { hex, later, type SessionId, type Zxid } from "../../../base/zxid.ts";
import { EventType, Op } from "../../../protocol/codes.ts";
import type { Reader } from "../../../protocol/jute.ts";
import { parentOf } from "../../../protocol/paths.ts";
import { readAcl } from "../../../protocol/records.ts";
import { txnOp, txnSession, txnTimeMs, txnZxid } from "../../../protocol/txn-header.ts";
import { decodeTxn } from "../../../protocol/txns.ts";
import type { Replica } from "../../server/replica.ts";
import { NO_NODE } from "../../state/tree/records.ts";
import type { Cursor } from "../../zab/window.ts";
import type { Work } from "../output.ts";
import { absenceOf, isReadable, type Viewer, wasInSight } from "../views/access.ts";
import type { ChangeView, Deletion, Horizon, RecentChanges, SessionEnd } from "../views/answers.ts";
import { changesOf, endOf } from "./changes.ts";

const SHOWN_CHANGES = 100;
/** Of txns. About a millisecond. */
const BYTES_PER_TURN = 64 * 1024;
/** Deletions that lie further apart are not those of one command. */
const MAX_DELETION_GAP_MS = 10_000;

/** The txns of one turn. */
interface Run {
  readonly afterZxid: Zxid;
  readonly lastZxid: Zxid;
}

/**
 * The changes of a node and of its children. Undefined if the node cannot be shown. A child that is protected now, or
 * was when it went, is left out.
 */
export function* changesView(viewer: Viewer, path: string): Work<RecentChanges | undefined> {
  const { replica } = viewer;
  if (absenceOf(viewer, path)) return undefined;
  const runs = yield* runsWith(replica, mentionOf(path));
  const wentInSight = new Set<string>();
  const isShown = ({ path: changed }: ChangeView): boolean => {
    if (changed !== path && parentOf(changed) !== path) return false;
    const node = replica.tree.store.find(changed);
    return node === NO_NODE ? wentInSight.has(changed) : isReadable(viewer, node);
  };
  // Decoding is the cost, so it starts with the newest and ends once there are enough.
  let changes: ChangeView[] = [];
  for (let run = runs.pop(); run && changes.length <= SHOWN_CHANGES; run = runs.pop()) {
    for (const child of deletionsInSight(viewer, run)) wentInSight.add(child);
    changes = changes.concat(changesIn(replica, run).filter(isShown));
    yield "";
  }
  if (absenceOf(viewer, path)) return undefined;
  const [isCut, shown] = [changes.length > SHOWN_CHANGES, changes.slice(0, SHOWN_CHANGES)];
  return { path, changes: shown, isCut, sinceMs: isCut ? shown.at(-1)?.timeMs : horizonOf(replica).sinceMs };
}

/** The end of a node that is missing. A subtree goes from its leaves up, so its deletion begins before that of its top. */
export function* deletionView(viewer: Viewer, path: string): Work<Deletion | undefined> {
  const { replica } = viewer;
  if (absenceOf(viewer, path) !== "missing") return undefined;
  const runs = yield* runsWith(replica, mentionOf(path));
  let found: Deletion["found"];
  search: for (let run = runs.pop(); run; run = runs.pop()) {
    for (const change of changesIn(replica, run)) {
      if (change.path !== path && !(found && change.path.startsWith(`${path}/`))) continue;
      if (found) {
        const isSameCommand = change.op === "delete" && change.session === found.last.session;
        if (!isSameCommand || found.first.timeMs - change.timeMs > MAX_DELETION_GAP_MS) break search;
        found = { last: found.last, first: { zxid: change.zxid, timeMs: change.timeMs } };
      } else {
        if (!deletionsInSight(viewer, run).includes(path)) break search;
        found = { last: change, first: { zxid: change.zxid, timeMs: change.timeMs } };
      }
    }
    yield "";
  }
  return { found, ...horizonOf(replica) };
}

export function* sessionEndView(replica: Replica, id: SessionId): Work<SessionEnd> {
  let found: SessionEnd["found"];
  yield* runsWith(replica, (bytes) => {
    if (txnOp(bytes) !== Op.closeSession || txnSession(bytes) !== id) return false;
    const txn = decodeTxn(bytes);
    found = { timeMs: txn.timeMs, how: endOf(txn), client: null };
    return true;
  });
  return { found, ...horizonOf(replica) };
}

/** A txn that changes a node, or one below it, has the node's path among its bytes. */
function mentionOf(path: string): (txn: Reader) => boolean {
  const bytes = Buffer.from(path);
  return (txn) => txn.bytes.subarray(txn.offset, txn.end).includes(bytes);
}

/** The runs that have such a txn, oldest first. */
function* runsWith(replica: Replica, isWanted: (txn: Reader) => boolean): Work<Run[]> {
  const { lastZxid } = replica.tree;
  const runs: Run[] = [];
  for (let afterZxid = 0n; ; yield "") {
    const cursor = cursorOn(replica, { afterZxid, lastZxid });
    const endPosition = cursor.position + BYTES_PER_TURN;
    const run = { afterZxid, lastZxid: afterZxid };
    let hasWanted = false;
    for (let txn = cursor.next(); txn; txn = cursor.position < endPosition ? cursor.next() : undefined) {
      run.lastZxid = txnZxid(txn);
      hasWanted ||= isWanted(txn);
    }
    if (run.lastZxid === afterZxid) return runs;
    if (hasWanted) runs.push(run);
    afterZxid = run.lastZxid;
  }
}

/** On what is left of the run, as the window moves on between turns. A txn that the journal lacks would be half told. */
function cursorOn({ database: { window }, tree }: Replica, { afterZxid, lastZxid }: Run): Cursor {
  const keptAfter = later(window.baseZxid, tree.journal?.events.afterZxid ?? 0n);
  return window.cursorAfter(later(afterZxid, keptAfter)).through(lastZxid);
}

function horizonOf(replica: Replica): Horizon {
  const oldest = cursorOn(replica, { afterZxid: 0n, lastZxid: replica.tree.lastZxid }).peek();
  return { sinceMs: oldest && txnTimeMs(oldest) };
}

/** The nodes that the viewer could list and read when they were deleted. Only the journal has the ACLs of that moment. */
function deletionsInSight(viewer: Viewer, run: Run): string[] {
  const paths: string[] = [];
  let deleted: string | undefined;
  viewer.replica.tree.journal?.events.scan(run.afterZxid, (record) => {
    if (record.long() > run.lastZxid) return false;
    const type = record.int();
    if (type !== EventType.deleted && deleted === undefined) return true;
    const path = record.string() || "/";
    const isInSight = wasInSight(viewer, path, record.remaining === 0 ? [] : record.vector(readAcl));
    // The event of a deleted node is followed by that of its parent.
    if (deleted !== undefined && isInSight && path === parentOf(deleted)) paths.push(deleted);
    deleted = type === EventType.deleted && isInSight ? path : undefined;
    return true;
  });
  return paths;
}

/** Newest first. */
function changesIn(replica: Replica, run: Run): ChangeView[] {
  const changes: ChangeView[] = [];
  const cursor = cursorOn(replica, run);
  for (let bytes = cursor.next(); bytes; bytes = cursor.next()) {
    const txn = decodeTxn(bytes);
    const { zxid, timeMs, sessionId } = txn;
    const origin = { zxid: hex(zxid), timeMs, session: hex(sessionId), client: null };
    for (const change of changesOf(txn)) changes.push({ ...origin, ...change });
  }
  return changes.reverse();
}
