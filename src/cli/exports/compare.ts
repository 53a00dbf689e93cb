import type { Client } from "../../client/client.ts";
import { hasCode, ignoring } from "../../client/errors.ts";
import { isNullData } from "../../client/operations.ts";
import type { Acl, Stat } from "../../protocol/records.ts";
import { aclText } from "../shell/format.ts";
import { type ExportedNode, isMasked } from "./format.ts";

/** A node that the ensemble has already, beside its line in the export. */
export interface Existing {
  /** Undefined, as the rest is, if the ACL hides it. */
  readonly stat: Stat | undefined;
  readonly acl: readonly Acl[] | undefined;
  readonly hasSameData: boolean | undefined;
  readonly isNull: boolean | undefined;
}

/** Undefined if there is no such node. It keeps none of the data, which may be large. */
export async function lookAt(zk: Client, node: ExportedNode): Promise<Existing | undefined> {
  try {
    const [compared, found] = await Promise.all([
      zk.get(node.path).then(
        ({ data }) => ({
          hasSameData: isSameData(isNullData(data) ? null : data, node.data),
          isNull: isNullData(data),
        }),
        ignoring("NoAuth"),
      ),
      zk.getAcl(node.path).catch(ignoring("NoAuth")),
    ]);
    return { stat: found?.stat, acl: found?.acl, hasSameData: compared?.hasSameData, isNull: compared?.isNull };
  } catch (error) {
    if (hasCode(error, "NoNode")) return undefined;
    throw error;
  }
}

/** The order of the entries means nothing. A masked digest is compared by its user. */
export function isSameAcl(found: readonly Acl[], wanted: readonly Acl[]): boolean {
  const mask = (entry: Acl) => (entry.scheme === "digest" ? { ...entry, id: entry.id.replace(/:.*/s, ":x") } : entry);
  const textOf = (acl: readonly Acl[]) => JSON.stringify([...new Set(acl.map(aclText))].sort());
  return textOf(found) === textOf(found.some(isMasked) ? wanted.map(mask) : wanted);
}

function isSameData(a: Buffer | null, b: Buffer | null): boolean {
  return a && b ? a.equals(b) : a === b;
}
