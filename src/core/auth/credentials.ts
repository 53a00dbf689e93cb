import { FatalError } from "../../base/assert.ts";
import type { Disk } from "../../base/ports.ts";
import type { Config } from "../config/config.ts";
import { readTextFile } from "../config/files.ts";
import { type JaasSections, parseJaas } from "./jaas.ts";

export type Passwords = ReadonlyMap<string, string>;

export interface Login {
  readonly user: string;
  readonly password: string;
}

/** What the JAAS file holds for this server. A part is undefined where SASL is not used. */
export interface Credentials {
  readonly clients: Passwords | undefined;
  readonly peers: Passwords | undefined;
  /** What this server presents to its peers. */
  readonly own: Login | undefined;
}

export const NO_CREDENTIALS: Credentials = { clients: undefined, peers: undefined, own: undefined };

const USER_PREFIX = "user_";

/** Sections that this server does not use, such as Kafka's in a shared file, need only be well formed. */
export function loadCredentials(config: Config, disk: Disk): Credentials {
  const { jaasFile: file, quorumSasl, saslServerContext, saslSuperPassword } = config.security;
  const checksPeers = quorumSasl.enabled && config.membership !== undefined;
  if (file === undefined) {
    if (!checksPeers) return NO_CREDENTIALS;
    throw new FatalError("quorum.auth.enableSasl needs a JAAS file: set -Djava.security.auth.login.config");
  }
  const sections = parseJaas(readTextFile(disk, file), file);
  const clientOptions = optionsOf(sections, saslServerContext, file);
  const clients = clientOptions && passwordsOf(clientOptions);
  // As in SaslServerCallbackHandler, the setting replaces the password of a user that the file must list.
  if (saslSuperPassword !== undefined && clients?.has("super")) clients.set("super", saslSuperPassword);
  if (!checksPeers) return { ...NO_CREDENTIALS, clients };

  const peers = passwordsOf(optionsOf(sections, quorumSasl.serverContext, file) ?? new Map());
  if (peers.size === 0) {
    throw new FatalError(
      `${file}: quorum.auth.enableSasl needs a section ${quorumSasl.serverContext} with a user_NAME`,
    );
  }
  return { clients, peers, own: loginOf(sections, quorumSasl.learnerContext, file) };
}

/** The `username` and `password` of a section such as QuorumLearner or Client. */
export function loginOf(sections: JaasSections, section: string, file: string): Login {
  const options = optionsOf(sections, section, file);
  const user = options?.get("username");
  const password = options?.get("password");
  if (user !== undefined && password !== undefined) return { user, password };
  throw new FatalError(`${file}: a section ${section} with a username and a password is needed`);
}

function optionsOf(sections: JaasSections, section: string, file: string): Map<string, string> | undefined {
  const modules = sections.get(section) ?? [];
  if (modules.length === 0) return undefined;
  if (modules.some(({ name }) => /krb5|kerberos/i.test(name))) {
    throw new FatalError(
      `${file}: section ${section} asks for Kerberos, which is not supported; use DIGEST-MD5 or TLS`,
    );
  }
  const options = new Map(modules.flatMap((module) => [...module.options]));
  for (const [key, value] of options) {
    // Taken as it stands, the name of a Java property would become the password.
    if (!/\$\{.*\}/s.test(value)) continue;
    throw new FatalError(`${file}: section ${section}: ${key} refers to a Java property; write the value itself`);
  }
  return options;
}

function passwordsOf(options: ReadonlyMap<string, string>): Map<string, string> {
  const users = [...options].filter(([key]) => key.startsWith(USER_PREFIX));
  return new Map(users.map(([key, password]) => [key.slice(USER_PREFIX.length), password]));
}
