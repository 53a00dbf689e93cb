/** What a section of the JAAS file says: passwords for DIGEST-MD5, or where a Kerberos principal's secret is. */

import { FatalError } from "../../base/assert.ts";
import type { KerberosLogin } from "../../base/kerberos.ts";
import type { Disk } from "../../base/ports.ts";
import type { JaasSections } from "./jaas.ts";

export interface Login {
  readonly user: string;
  readonly password: string;
}

export interface Section {
  readonly file: string;
  readonly name: string;
  readonly exists: boolean;
  readonly isKerberos: boolean;
  readonly options: ReadonlyMap<string, string>;
}

const USER_PREFIX = "user_";

/** As in ZooKeeper, a section that has a Kerberos module speaks only Kerberos. */
export function sectionOf(sections: JaasSections, name: string, file: string): Section {
  const modules = sections.get(name) ?? [];
  const kerberos = modules.find((module) => /krb5|kerberos/i.test(module.name));
  const options = kerberos?.options ?? new Map(modules.flatMap((module) => [...module.options]));
  for (const [key, value] of options) {
    // Taken as it stands, the name of a Java property would become the password.
    const start = value.indexOf("${");
    if (start < 0 || !value.includes("}", start)) continue;
    throw new FatalError(`${file}: section ${name}: ${key} refers to a Java property; write the value itself`);
  }
  return { file, name, exists: modules.length > 0, isKerberos: kerberos !== undefined, options };
}

/** The `username` and `password` of a section such as QuorumLearner or Client. */
export function loginOf({ file, name, options }: Section): Login {
  const user = options.get("username");
  const password = options.get("password");
  if (user !== undefined && password !== undefined) return { user, password };
  throw new FatalError(`${file}: a section ${name} with a username and a password is needed`);
}

export function passwordsOf({ options }: Section): Map<string, string> {
  const users = [...options].filter(([key]) => key.startsWith(USER_PREFIX));
  return new Map(users.map(([key, password]) => [key.slice(USER_PREFIX.length), password]));
}

/** The options of Java's Krb5LoginModule. Of a keytab and a ticket cache the keytab is used, since it never expires. */
export function kerberosLoginOf({ file, name, options }: Section, disk: Disk): KerberosLogin {
  const isOn = (key: string): boolean => options.get(key)?.toLowerCase() === "true";
  const pathOf = (key: string): string | undefined => options.get(key)?.replace(/^file:(\/\/)?/i, "");
  const principal = options.get("principal");
  const keytab = pathOf("keyTab") ?? "";
  const hasKeytab = principal !== undefined && (keytab === "" || disk.exists(keytab));
  const ticketCache = isOn("useTicketCache") ? (pathOf("ticketCache") ?? "") : undefined;
  if (isOn("useKeyTab") && hasKeytab) return { principal, keytab, ticketCache };
  if (ticketCache !== undefined) return { principal, ticketCache };
  let problem = "Kerberos needs useKeyTab=true or useTicketCache=true; nobody is asked for a password";
  if (isOn("useKeyTab")) problem = principal ? `there is no keyTab ${keytab}` : "a keyTab needs a principal";
  throw new FatalError(`${file}: section ${name}: ${problem}`);
}
