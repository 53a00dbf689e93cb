/** Which Kerberos principals are let in, and under which `sasl` id. */

import { FatalError, messageOf } from "../../base/assert.ts";
import { SaslError } from "../../protocol/digest-md5.ts";
import type { SecuritySettings } from "../config/read-security.ts";
import { shown } from "../config/settings.ts";

interface Principal {
  readonly name: string;
  readonly host: string | undefined;
  readonly realm: string;
}

/** Gives the short name, or undefined if the rule is not for this principal. */
type Rule = (principal: Principal) => string | undefined;

/** A backslash would escape a slash or an @ inside one part, and let that part pass for two. */
const PRINCIPAL = /^([^/@\\]+)(?:\/([^/@\\]+))?@([^/@\\]+)$/;
const RULE = /\s*(?:DEFAULT|RULE:\[(\d+):([^\]]*)\](?:\(([^)]*)\))?(?:s\/([^/]*)\/([^/]*)\/(g)?)?)\s*/y;
const RULES_KEY = "security.auth_to_local";

/** Throws a FatalError if the rules cannot be read. The result throws SaslError for a principal that has no id. */
export function idMapper(settings: SecuritySettings["kerberos"], defaultRealm: string): (principal: string) => string {
  const rules = parseRules(settings.nameRules, defaultRealm);
  return (text) => {
    const principal = parsePrincipal(text);
    const host = principal.host === undefined || settings.removeHost ? "" : `/${principal.host}`;
    const realm = settings.removeRealm ? "" : `@${principal.realm}`;
    for (const rule of rules) {
      const short = rule(principal);
      if (short === undefined) continue;
      if (/^[^/@]+$/.test(short)) return `${short}${host}${realm}`;
      throw new SaslError(`${RULES_KEY} turns ${text} into ${shown(short)}, which is not a simple name`);
    }
    // ZooKeeper only logs this, and gives the client whatever id it asked for, a super user's included.
    throw new SaslError(`no rule of ${RULES_KEY} applies to ${text}`);
  };
}

/**
 * A member is `name/host@REALM`, for a host of the ensemble and one of `names`, if they are known. ZooKeeper takes any
 * name, and so lets every other service of those hosts copy the tree. Throws SaslError.
 */
export function checkMember(
  principal: string,
  actsAs: string,
  hosts: readonly string[],
  names?: readonly string[],
): void {
  if (actsAs !== "" && actsAs !== principal) throw new SaslError(`${principal} asks to act as someone else`);
  const { name, host } = parsePrincipal(principal);
  if (names && !names.includes(name)) {
    throw new SaslError(
      `the principal ${principal} is another service's: a member's starts with ${names.join(" or ")}`,
    );
  }
  if (!hosts.some((each) => each === host || each.toLowerCase() === host)) {
    throw new SaslError(`the principal ${principal} does not name the host of a server.N line`);
  }
}

function parsePrincipal(text: string): Principal {
  const [, name, host, realm] = PRINCIPAL.exec(text) ?? [];
  if (name === undefined || realm === undefined) throw new SaslError(`${text} is not name@REALM or name/host@REALM`);
  return { name, host, realm };
}

function parseRules(text: string, defaultRealm: string): Rule[] {
  const rules: Rule[] = [];
  const usual: Rule = ({ name, realm }) => (realm === defaultRealm ? name : undefined);
  for (let at = 0; at < text.length; at = RULE.lastIndex) {
    RULE.lastIndex = at;
    try {
      const match = RULE.exec(text);
      if (!match) throw new Error("expected DEFAULT or RULE:[n:format](filter)s/from/to/");
      rules.push(match[1] === undefined ? usual : customRule(match));
    } catch (error) {
      throw new FatalError(`${RULES_KEY}: at ${shown(text.slice(at))}: ${messageOf(error)}`);
    }
  }
  return rules;
}

/** In the format, $0 is the realm, $1 the name and $2 the host. */
function customRule([, count, format = "", filter, from, to = "", everywhere = ""]: RegExpExecArray): Rule {
  for (const [field, index] of format.matchAll(/\$(\d*)/g)) {
    if (!index || Number(index) > Number(count)) throw new Error(`the principal has no part ${field}`);
  }
  const wanted = filter === undefined ? undefined : javaPattern(`^(?:${filter})$`, "");
  const replaced = from === undefined ? undefined : javaPattern(from, everywhere);
  const replacement = to.replace(/\\(.)|\$0/g, (_, literal) => (literal ? literal.replace("$", "$$$$") : "$&"));
  return ({ realm, name, host }) => {
    const parts = host === undefined ? [realm, name] : [realm, name, host];
    if (parts.length - 1 !== Number(count)) return undefined;
    const base = format.replace(/\$(\d+)/g, (_, index) => parts[Number(index)] ?? "");
    if (wanted && !wanted.test(base)) return undefined;
    return replaced ? base.replace(replaced, replacement) : base;
  };
}

/** Java quotes with \Q...\E, and escapes any mark. The flag `u` refuses what else is Java's own, and so misreads none. */
function javaPattern(pattern: string, flags: string): RegExp {
  const literal = (text: string): string => text.replace(/\W/gu, (mark) => `\\u{${mark.codePointAt(0)?.toString(16)}}`);
  const source = pattern.replace(/\\Q(.*?)(?:\\E|(?=\)\$$)|$)|\\([\W_])/gs, (_, quoted, mark) =>
    literal(quoted ?? mark),
  );
  return new RegExp(source, `u${flags}`);
}
