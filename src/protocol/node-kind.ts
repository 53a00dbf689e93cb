/**
 * A Stat shows a container or a TTL node as a persistent one. To a Zabra client, a Zabra server tells them apart in
 * bytes after the reply to getACL. A client that does not know of these bytes never reads them.
 */

import { CreateMode } from "./codes.ts";
import type { Reader, Writer } from "./jute.ts";

export interface NodeKind {
  readonly kind: keyof typeof MODES;
  /** Only for a TTL node. */
  readonly ttlMs?: number;
}

const MODES = {
  persistent: CreateMode.persistent,
  ephemeral: CreateMode.ephemeral,
  container: CreateMode.container,
  ttl: CreateMode.persistentWithTtl,
} as const;

export const NODE_KINDS = Object.keys(MODES) as NodeKind["kind"][];

export function writeNodeKind(out: Writer, { kind, ttlMs = 0 }: NodeKind): void {
  out.int(MODES[kind]).longNumber(ttlMs);
}

/** Undefined if the server does not tell. */
export function readNodeKind(rest: Reader): NodeKind | undefined {
  if (rest.remaining < 12) return undefined;
  const [mode, ttlMs] = [rest.int(), rest.longNumber()];
  const kind = NODE_KINDS.find((name) => MODES[name] === mode);
  return kind && (kind === "ttl" ? { kind, ttlMs } : { kind });
}
