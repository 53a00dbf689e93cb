import type { Turn } from "./answers.ts";

const SEQUENCE_DIGITS = 10;
const ZERO = 0x30;

/**
 * What comes before the sequence number in the recipes of Curator and Zabra (`lock-`, `__WRIT__`, `__READ__`,
 * `latch-`), of kazoo (`__lock__`, `__rlock__`), and of ZooKeeper's manual and source (the rest).
 */
const CONTENDER =
  /(?:(?<holds>lock-|__WRIT__|__lock__|\bwrite-|^x-\w+-)|(?<shares>__READ__|__rlock__|\bread-)|latch-|\bn_)\d{10}$/;

/**
 * The number that the server put at the end of a sequential node's name. That is how many children had been created
 * before it, so ten digits that are not below `created`, such as a timestamp, are the client's own.
 */
export function sequenceOf(name: string, created: number): number | undefined {
  let sequence = 0;
  for (let at = name.length - SEQUENCE_DIGITS; at < name.length; at++) {
    const digit = name.charCodeAt(at) - ZERO;
    if (!(digit >= 0 && digit <= 9)) return undefined;
    sequence = sequence * 10 + digit;
  }
  return sequence < created ? sequence : undefined;
}

/** Finds who holds a lock from all of its children, in any order, so that the answer is the same on every page. */
export class LockLine {
  private first = Infinity;
  private firstExclusive = Infinity;
  /** Without an ephemeral contender, the names may be those of a journal. With one, any contender blocks others. */
  private isLock = false;

  add(name: string, sequence: number, isEphemeral: boolean): void {
    // The usual case in a long list: one that is behind a known writer changes nothing.
    if (sequence > this.firstExclusive && (this.isLock || !isEphemeral)) return;
    const claim = claimOf(name);
    if (!claim) return;
    this.isLock ||= isEphemeral;
    this.first = Math.min(this.first, sequence);
    if (claim !== "shares") this.firstExclusive = Math.min(this.firstExclusive, sequence);
  }

  turnOf(name: string, sequence: number | undefined): Turn | undefined {
    const claim = claimOf(name);
    if (!this.isLock || !claim || sequence === undefined) return undefined;
    return (claim === "shares" ? sequence < this.firstExclusive : sequence === this.first) ? claim : "waits";
  }
}

/** What a contender does once its turn has come. */
function claimOf(name: string): Turn | undefined {
  const groups = CONTENDER.exec(name)?.groups;
  return groups && (groups.holds ? "holds" : groups.shares ? "shares" : "leads");
}
