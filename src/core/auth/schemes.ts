/** What each scheme's ids look like, and whom they let in. */

import { isSameSecret } from "../../base/secrets.ts";
import type { Acl, Identity } from "../../protocol/records.ts";
import { isInIpRange, isIpRange } from "./ip.ts";

const KERBEROS_NAME = /^[^/@]*(?:\/[^/@]*)?@[^/@]*$/;
const NAME_ATTRIBUTE =
  /^\s*(?:CN|C|L|S|ST|O|OU|T|IP|STREET|DC|DNQ|DNQUALIFIER|SURNAME|GIVENNAME|INITIALS|GENERATION|EMAIL|EMAILADDRESS|UID|SERIALNUMBER|(?:OID\.)?\d[\d.]*)\s*=[^<>"\\]*$/i;

/** Schemes whose holder has proved who it is. The ACL scheme `auth` stands for these. */
export function isProven(scheme: string): boolean {
  return scheme === "digest" || scheme === "sasl" || scheme === "x509";
}

export function isValidId({ scheme, id }: Identity): boolean {
  switch (scheme) {
    case "digest":
      // Java's String.split drops empty strings at the end, so colons may trail.
      return /^[^:]*:[^:]+:*$/.test(id);
    case "ip":
      return isIpRange(id);
    case "sasl":
      return !id.includes("@") || KERBEROS_NAME.test(id);
    case "x509":
      return isDistinguishedName(id);
    default:
      return false;
  }
}

export function matches(held: Identity, wanted: Identity, anySaslUser: string | undefined): boolean {
  if (held.scheme !== wanted.scheme) return false;
  switch (held.scheme) {
    case "digest":
      return isSameSecret(held.id, wanted.id);
    case "ip":
      return isInIpRange(held.id, wanted.id);
    case "sasl":
      // SASLAuthenticationProvider lets the user named "super" match every id of its scheme.
      return held.id === wanted.id || held.id === "super" || wanted.id === anySaslUser;
    case "x509":
      return held.id === wanted.id;
    default:
      return false;
  }
}

/** The part of an id that is safe to show. */
export function userOf({ scheme, id }: Identity): string {
  if (scheme === "super") return "";
  return scheme === "digest" || scheme === "password" ? (id.split(":", 1)[0] ?? "") : id;
}

/** Hides a digest's hash, since a password could be guessed from it. */
export function withoutHash(entry: Acl): Acl {
  return entry.scheme === "digest" ? { ...entry, id: `${userOf(entry)}:x` } : entry;
}

/** Accepts what Java's X500Principal does: known keywords or numeric ids, each with a plain or quoted value. */
function isDistinguishedName(text: string): boolean {
  const unescaped = text.replace(/\\./gs, "_").replace(/"[^"]*"/g, "_");
  return text === "" || unescaped.split(/[,;+]/).every((attribute) => NAME_ATTRIBUTE.test(attribute));
}
