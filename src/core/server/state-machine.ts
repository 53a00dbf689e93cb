import { Op } from "../../protocol/codes.ts";
import { Reader, Writer } from "../../protocol/jute.ts";
import { ENDING_TIMEOUT_MS, txnOp, txnResumedAt, txnSession } from "../../protocol/txn-header.ts";
import { decodeTxn } from "../../protocol/txns.ts";
import type { Clients } from "../frontend/clients.ts";
import type { Tree } from "../state/tree/tree.ts";

/** Applies a committed txn to the tree, and tells the client whose txn it is, if that client is connected here. */
export class StateMachine {
  private readonly reply = new Writer();

  constructor(
    private readonly serverId: number,
    private readonly clients: Pick<Clients, "admission" | "audit" | "route" | "deadlines">,
  ) {}

  /** Watch events are queued as the tree changes, so they come before any reply that shows the change. */
  apply(tree: Tree, txn: Reader): void {
    const { reply } = this;
    const { admission, audit, route, deadlines } = this.clients;
    const op = txnOp(txn);
    if (audit && route.isServing) {
      const paths = ephemeralsDeletedBy(txn, tree);
      if (paths) audit.ephemeralsDeleted(txnSession(txn), paths);
    }
    if (op === Op.closeSession) deadlines.sessionEnded(txnSession(txn));
    const session = admission.attached.size > 0 ? admission.attached.get(txnSession(txn)) : undefined;
    if (session?.claim(txn)) {
      reply.length = 0;
      session.answerWrite(txn, tree.apply(txn, reply), reply);
      return;
    }
    tree.apply(txn);
    const resumedAt = txnResumedAt(txn);
    if (resumedAt !== undefined) deadlines.sessionResumed(txnSession(txn));
    if (!session) return;
    if (resumedAt !== undefined) session.resumed(resumedAt === (this.serverId | 0));
    else if (op === Op.createSession && isEnding(txn, tree)) session.ending();
    else if (op === Op.createSession) admission.created(session);
    // One that is still opening is about to be told that it has expired.
    else if (session.isOpen && op === Op.closeSession) session.connection.close();
  }
}

function isEnding(txn: Reader, tree: Tree): boolean {
  return tree.sessions.get(txnSession(txn)) === ENDING_TIMEOUT_MS;
}

/** For a txn that is yet to be applied. A session that is ending loses its ephemerals in the leader's own multis. */
function ephemeralsDeletedBy(txn: Reader, tree: Tree): string[] | undefined {
  if (txnOp(txn) === Op.closeSession) return tree.ephemeralsOf(txnSession(txn));
  if (txnOp(txn) !== Op.multi || !isEnding(txn, tree)) return undefined;
  const slice = decodeTxn(new Reader(txn.copyOfRest()));
  return slice.op === Op.multi ? slice.parts.flatMap((part) => ("path" in part ? part.path : [])) : undefined;
}
