import type { Acl, Identity } from "../../protocol/records.ts";
import type { Config } from "../config/config.ts";
import { isProven, isValidId, matches, userOf } from "./schemes.ts";

export function isAllowed(acl: readonly Acl[], permission: number, identities: readonly Identity[]): boolean {
  for (const entry of acl) {
    if ((entry.perms & permission) === 0) continue;
    if (isAnyone(entry)) return true;
    for (const identity of identities) if (matches(identity, entry)) return true;
  }
  return acl.length === 0 || identities.some(isSuper);
}

export function isSuper(identity: Identity): boolean {
  return identity.scheme === "super";
}

/** The ACL to store: without repeats, and with `auth` replaced by the caller's identities. Undefined if it is invalid. */
export function resolveAcl(
  acl: readonly Acl[],
  identities: readonly Identity[],
  config: Config,
): readonly Acl[] | undefined {
  if (acl.length === 1 && acl.every(isAnyone)) return acl;
  const { schemes } = config.security;
  const proven = identities.filter(({ scheme }) => isProven(scheme) && schemes.has(scheme));
  const resolved: Acl[] = [];
  // PrepRequestProcessor.fixupACL drops repeats before it expands `auth`, so those that the expansion makes stay.
  for (const entry of new Map(acl.map((each) => [JSON.stringify([each.perms, each.scheme, each.id]), each])).values()) {
    if (entry.scheme === "auth" && proven.length > 0) {
      for (const { scheme, id } of proven) resolved.push({ perms: entry.perms, scheme, id });
    } else if (isAnyone(entry) || (schemes.has(entry.scheme) && isValidId(entry))) {
      resolved.push(entry);
    } else {
      return undefined;
    }
  }
  return resolved.length > 0 ? resolved : undefined;
}

/** The answer to whoAmI. */
export function describeIdentities(identities: readonly Identity[]): { scheme: string; user: string }[] {
  return identities.map((identity) => ({ scheme: identity.scheme, user: userOf(identity) }));
}

function isAnyone(entry: Acl): boolean {
  return entry.scheme === "world" && entry.id === "anyone";
}
