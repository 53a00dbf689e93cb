import type { NodeKind } from "../../../protocol/node-kind.ts";
import { Kind, type StoredStat } from "./stat.ts";

export function nodeKindOf({ kind, ttlMs }: StoredStat): NodeKind {
  if (kind === Kind.ttl) return { kind: "ttl", ttlMs };
  if (kind === Kind.container) return { kind: "container" };
  return { kind: kind === Kind.ephemeral ? "ephemeral" : "persistent" };
}
