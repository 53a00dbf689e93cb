import type { SessionId } from "../../base/zxid.ts";

export const PASSWORD_BYTES = 16;

const PASSWORD_SEED = 0xb341_5c00n;
const MULTIPLIER = 0x5_deec_e66dn;

/**
 * The top four bits of an id's time mark a session whose password is made with the ensemble's key. In ZooKeeper's ids
 * they have this value only after 15 years of uptime, and in those of an older Zabra only from the year 2054.
 */
const MARK_BITS = 0xfn << 52n;
const KEYED_MARK = 0x7n << 52n;

/** ZooKeeper's layout: the server's id in the top byte, 40 bits of the time, then a count. */
export function firstSessionId(serverId: number, wallMs: number): SessionId {
  return BigInt.asIntN(64, (BigInt(serverId) << 56n) | (BigInt.asUintN(40, BigInt(wallMs)) << 16n));
}

export function isKeyed(sessionId: SessionId): boolean {
  return (sessionId & MARK_BITS) === KEYED_MARK;
}

export function withKeyedMark(sessionId: SessionId, keyed: boolean): SessionId {
  if (keyed === isKeyed(sessionId)) return sessionId;
  return (sessionId & ~MARK_BITS) | (keyed ? KEYED_MARK : 0n);
}

/** Anyone can compute it, but it lets a session move between ZooKeeper and Zabra. */
export function zooKeepersPassword(sessionId: SessionId): Buffer {
  // java.util.Random, whose nextBytes takes each int low byte first.
  const password = Buffer.alloc(PASSWORD_BYTES);
  let state = sessionId ^ PASSWORD_SEED ^ MULTIPLIER;
  for (let at = 0; at < PASSWORD_BYTES; at += 4) {
    state = BigInt.asUintN(48, state * MULTIPLIER + 11n);
    password.writeUInt32LE(Number(state >> 16n), at);
  }
  return password;
}
