/**
 * A Zabra leader logs a txn whenever a client resumes its session, and a Java leader does not. A server may keep its
 * clients through an election only if it would have seen one of them move: only if every leader since the epoch that
 * it last served in has logged resumes. So each leader states the epoch after which that is known of all of them.
 */
export class ResumeLogging {
  private known: { readonly epoch: number; readonly after: number | undefined } | undefined;

  /** This server has taken the history of an epoch. `after` is what its leader stated, if anything. */
  entered(epoch: number, after: number | undefined): void {
    this.known = { epoch, after };
  }

  /** What a new leader states. No leader has served since `currentEpoch`, or discovery would turn this one down. */
  statement(currentEpoch: number): number {
    return (this.known?.epoch === currentEpoch ? this.known.after : undefined) ?? currentEpoch;
  }
}
