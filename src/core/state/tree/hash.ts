import { randomBytes } from "node:crypto";

/** Secret, so that no client can choose names that collide. It shapes only hash tables, whose order nothing shows. */
const SEED = randomBytes(4).readInt32BE();

export function hashBytes(salt: number, bytes: Buffer, start: number, end: number): number {
  let hash = mix(SEED ^ salt);
  for (let at = start; at < end; at++) hash = mix(hash ^ (bytes[at] as number));
  return mix(hash);
}

function mix(value: number): number {
  const product = Math.imul(value, 0x9e3779b1);
  return product ^ (product >>> 15);
}
