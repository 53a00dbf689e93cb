/** A 32-bit epoch above a 32-bit counter. Signed, like Java's long, because -1 travels as "none". */
export type Zxid = bigint;

/** Signed, like Java's long: the top byte is the id of the server that made it. */
export type SessionId = bigint;

export const MAX_COUNTER = 0xffff_ffff;

export function makeZxid(epoch: number, counter: number): Zxid {
  return BigInt.asIntN(64, (BigInt(epoch) << 32n) | BigInt(counter));
}

export function epochOf(zxid: Zxid): number {
  return Number(zxid >> 32n);
}

export function counterOf(zxid: Zxid): number {
  return Number(zxid & 0xffff_ffffn);
}

/** Whether a txn can come straight after another in a history. It takes the halves, which costs no BigInt. */
export function isNextZxid(lastEpoch: number, lastCounter: number, epoch: number, counter: number): boolean {
  if (epoch === lastEpoch) return counter === lastCounter + 1;
  // A standalone server has no elections, and its counter simply carries into the epoch.
  return counter === 0 ? epoch === lastEpoch + 1 && lastCounter === MAX_COUNTER : epoch > lastEpoch && counter === 1;
}

export function earlier(a: Zxid, b: Zxid): Zxid {
  return b < a ? b : a;
}

export function later(a: Zxid, b: Zxid): Zxid {
  return b > a ? b : a;
}

/** The digits of Java's Long.toHexString, as in file names and config versions. */
export function hexDigits(value: bigint): string {
  return BigInt.asUintN(64, value).toString(16);
}

/** How zxids and session ids are shown everywhere: 0x100000002. */
export function hex(value: bigint): string {
  return `0x${hexDigits(value)}`;
}
