/** Where an export's nodes come from: a live ensemble, or the tree of a backup. */

import { FatalError } from "../../base/assert.ts";
import type { Client } from "../../client/client.ts";
import { hasCode } from "../../client/errors.ts";
import { kindOf } from "../../client/node-kind.ts";
import { isNullData } from "../../client/operations.ts";
import { nodeKindOf } from "../../core/state/tree/stat.ts";
import type { Tree } from "../../core/state/tree/tree.ts";
import { counterOf, type ExportedNode, isMasked, nextSequenceOf } from "./format.ts";

/** Undefined if there is no such node. The names are sorted. */
export type Source = (path: string) => Promise<(ExportedNode & { readonly names: readonly string[] }) | undefined>;

/** ZooKeeper shows a container or a TTL node as a persistent one. `onUnknownKind` is called for each that may be one. */
export function liveSource(zk: Client, onUnknownKind: () => void): Source {
  return async (path) => {
    try {
      const [{ data, stat }, { acl, stat: told }] = await Promise.all([zk.get(path), zk.getAcl(path)]);
      if (acl.some(isMasked)) throw refusal(path, "its ACL shows its digests only with the admin permission");
      const listed = stat.numChildren > 0 ? await zk.childrenWithStat(path) : { children: [], stat };
      const kind = kindOf(told);
      if (!kind) onUnknownKind();
      return {
        path,
        data: isNullData(data) ? null : data,
        acl,
        ...(kind ?? { kind: "persistent" }),
        nextSequence: nextSequenceOf(counterOf(listed.stat)),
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

export function treeSource(tree: Tree): Source {
  return async (path) => {
    const acl = tree.acl(path);
    if (!acl) return undefined;
    const [data = null, names] = [tree.data(path), [...tree.children(path)].sort()];
    const stat = tree.store.nodes.stat(tree.store.find(path));
    return {
      path,
      data,
      acl,
      ...nodeKindOf(stat),
      nextSequence: nextSequenceOf(stat.cversion),
      names,
    };
  };
}
