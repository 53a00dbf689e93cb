import type { Acl, Identity } from "../../protocol/records.ts";
import type { Config } from "../config/config.ts";
import type { SecuritySettings } from "../config/read-security.ts";
import { isProven, isValidId, matches } from "./schemes.ts";

/** The settings that decide whom an entry lets in. */
export type AclRules = Pick<SecuritySettings, "schemes" | "anySaslUser">;

/** Whether a client with no identity has the permission. */
export function isPublic(acl: readonly Acl[], permission: number): boolean {
  return acl.length === 0 || acl.some((entry) => (entry.perms & permission) !== 0 && isAnyone(entry));
}

export function isAllowed(
  acl: readonly Acl[],
  permission: number,
  identities: readonly Identity[],
  rules: AclRules,
): boolean {
  for (const entry of acl) {
    if ((entry.perms & permission) === 0) continue;
    if (isAnyone(entry)) return true;
    // An entry may have been stored while its scheme had a provider. Without one it lets nobody in.
    if (!rules.schemes.has(entry.scheme)) continue;
    for (const identity of identities) if (matches(identity, entry, rules.anySaslUser)) return true;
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

function isAnyone(entry: Acl): boolean {
  return entry.scheme === "world" && entry.id === "anyone";
}
