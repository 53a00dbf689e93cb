/** Where an export's nodes come from: a live ensemble, or the tree of a backup. */

import { FatalError } from "../../base/assert.ts";
import type { Client } from "../../client/client.ts";
import { hasCode } from "../../client/errors.ts";
import { isNullData } from "../../client/operations.ts";
import { Kind } from "../../core/state/tree/stat.ts";
import type { Tree } from "../../core/state/tree/tree.ts";
import { counterOf, type ExportedNode, isMasked, nextSequenceOf } from "./format.ts";

/** Undefined if there is no such node. The names are sorted. */
export type Source = (path: string) => Promise<(ExportedNode & { readonly names: readonly string[] }) | undefined>;

/** The protocol shows a container or a TTL node as a persistent one. */
export function liveSource(zk: Client): Source {
  return async (path) => {
    try {
      const [{ data, stat }, { acl }] = await Promise.all([zk.get(path), zk.getAcl(path)]);
      if (acl.some(isMasked)) throw refusal(path, "its ACL shows its digests only with the admin permission");
      const listed = stat.numChildren > 0 ? await zk.childrenWithStat(path) : { children: [], stat };
      return {
        path,
        data: isNullData(data) ? null : data,
        acl,
        kind: stat.ephemeralOwner === 0n ? "persistent" : "ephemeral",
        nextSequence: nextSequenceOf(listed.children, counterOf(listed.stat)),
        names: listed.children,
      };
    } catch (error) {
      if (hasCode(error, "NoNode")) return undefined;
      throw hasCode(error, "NoAuth") ? refusal(path, "its ACL does not let this client read it") : error;
    }
  };
}

function refusal(path: string, cause: string): FatalError {
  return new FatalError(`Cannot export ${path}: ${cause}. Give an identity with --auth, or export from a backup`);
}

const KIND_NAMES = new Map<number, ExportedNode["kind"]>([
  [Kind.ephemeral, "ephemeral"],
  [Kind.container, "container"],
  [Kind.ttl, "ttl"],
]);

export function treeSource(tree: Tree): Source {
  return async (path) => {
    const acl = tree.acl(path);
    if (!acl) return undefined;
    const { kind, ttlMs, cversion } = tree.store.nodes.stat(tree.store.find(path));
    const names = [...tree.children(path)].sort();
    return {
      path,
      data: tree.data(path) ?? null,
      acl,
      kind: KIND_NAMES.get(kind) ?? "persistent",
      ttlMs: kind === Kind.ttl ? ttlMs : undefined,
      nextSequence: nextSequenceOf(names, cversion),
      names,
    };
  };
}
