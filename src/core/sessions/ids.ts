import { createHmac, timingSafeEqual } from "node:crypto";
import type { SessionId } from "../../base/zxid.ts";

export const PASSWORD_BYTES = 16;

const PASSWORD_SEED = 0xb341_5c00n;
const MULTIPLIER = 0x5_deec_e66dn;

/** ZooKeeper's layout: the server's id in the top byte, 40 bits of the time, then a count. */
export function firstSessionId(serverId: number, wallMs: number): SessionId {
  return BigInt.asIntN(64, (BigInt(serverId) << 56n) | (BigInt.asUintN(40, BigInt(wallMs)) << 16n));
}

/** Without a secret it is ZooKeeper's, which anyone can compute, but which lets a session move between the two kinds. */
export function sessionPassword(sessionId: SessionId, secret: string | undefined): Buffer {
  if (secret !== undefined) {
    return createHmac("sha256", secret).update(sessionId.toString()).digest().subarray(0, PASSWORD_BYTES);
  }
  // java.util.Random, whose nextBytes takes each int low byte first.
  const password = Buffer.alloc(PASSWORD_BYTES);
  let state = sessionId ^ PASSWORD_SEED ^ MULTIPLIER;
  for (let at = 0; at < PASSWORD_BYTES; at += 4) {
    state = BigInt.asUintN(48, state * MULTIPLIER + 11n);
    password.writeUInt32LE(Number(state >> 16n), at);
  }
  return password;
}

export function isPasswordOf(sessionId: SessionId, password: Buffer, secret: string | undefined): boolean {
  return password.length === PASSWORD_BYTES && timingSafeEqual(password, sessionPassword(sessionId, secret));
}
