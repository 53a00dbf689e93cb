import { Op } from "../../protocol/codes.ts";
import { type Reader, Writer } from "../../protocol/jute.ts";
import { txnOp, txnResumedAt, txnSession } from "../../protocol/txn-header.ts";
import type { Clients } from "../frontend/clients.ts";
import type { Tree } from "../state/tree/tree.ts";

/** Applies a committed txn to the tree, and tells the client whose txn it is, if that client is connected here. */
export class StateMachine {
  private readonly reply = new Writer();

  constructor(
    private readonly serverId: number,
    private readonly clients: Pick<Clients, "admission" | "audit" | "route">,
  ) {}

  /** Watch events are queued as the tree changes, so they come before any reply that shows the change. */
  apply(tree: Tree, txn: Reader): void {
    const { reply } = this;
    const { admission, audit, route } = this.clients;
    const op = txnOp(txn);
    if (audit && route.isServing && op === Op.closeSession) {
      audit.ephemeralsDeleted(txnSession(txn), tree.ephemeralsOf(txnSession(txn)));
    }
    const session = admission.attached.size > 0 ? admission.attached.get(txnSession(txn)) : undefined;
    if (session?.claim(txn)) {
      reply.length = 0;
      session.answerWrite(txn, tree.apply(txn, reply), reply);
      return;
    }
    tree.apply(txn);
    if (!session) return;
    const resumedAt = txnResumedAt(txn);
    if (resumedAt !== undefined) session.resumed(resumedAt === (this.serverId | 0));
    else if (op === Op.createSession) admission.created(session);
    // One that is still opening is about to be told that it has expired.
    else if (session.isOpen && op === Op.closeSession) session.connection.close();
  }
}
