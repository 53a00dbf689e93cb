import { Queue } from "../../../base/queue.ts";
import type { SessionId, Zxid } from "../../../base/zxid.ts";

interface Change {
  readonly zxid: Zxid;
  readonly session: SessionId;
  /** Of an ephemeral that the txn may have made. */
  readonly path?: string;
}

interface PendingSession {
  /** Undefined leaves it to the tree. */
  isLive: boolean | undefined;
  readonly changes: Queue<Change>;
}

/** What prepared txns that are not yet applied do to sessions. */
export class PendingSessions {
  private readonly sessions = new Map<SessionId, PendingSession>();
  private readonly changes = new Queue<Change>();

  constructor(private readonly applied: ReadonlyMap<SessionId, number>) {}

  /** True from a session's createSession being prepared until its closeSession is. */
  isLive(session: SessionId): boolean {
    return (this.sessions.size > 0 ? this.sessions.get(session)?.isLive : undefined) ?? this.applied.has(session);
  }

  isClosing(session: SessionId): boolean {
    return this.sessions.get(session)?.isLive === false;
  }

  setLive(session: SessionId, zxid: Zxid, isLive: boolean): void {
    this.add({ zxid, session }).isLive = isLive;
  }

  addEphemeral(session: SessionId, zxid: Zxid, path: string): void {
    this.add({ zxid, session, path });
  }

  /** Some may have been deleted or rolled back since. */
  ephemeralsOf(session: SessionId): string[] {
    return [...(this.sessions.get(session)?.changes ?? [])].flatMap(({ path }) => path ?? []);
  }

  forgetUpTo(applied: Zxid): void {
    for (let change = this.changes.peek(); change && change.zxid <= applied; change = this.changes.peek()) {
      this.changes.shift();
      const { changes } = this.sessions.get(change.session) as PendingSession;
      changes.shift();
      if (changes.length === 0) this.sessions.delete(change.session);
    }
  }

  private add(change: Change): PendingSession {
    const pending = this.sessions.get(change.session) ?? { isLive: undefined, changes: new Queue() };
    this.sessions.set(change.session, pending);
    pending.changes.push(change);
    this.changes.push(change);
    return pending;
  }
}
