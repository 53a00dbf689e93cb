import { join } from "node:path";
import { FatalError } from "../../base/assert.ts";
import { type Acceptor, type Initiator, type Kerberos, KerberosError } from "../../base/kerberos.ts";
import type { Disk } from "../../base/ports.ts";
import type { Config } from "../config/config.ts";
import { readTextFile } from "../config/files.ts";
import { parseJaas } from "./jaas.ts";
import { kerberosLoginOf, type Login, loginOf, passwordsOf, type Section, sectionOf } from "./login-sections.ts";
import { idMapper } from "./principals.ts";

export type Passwords = ReadonlyMap<string, string>;

export interface KerberosClients {
  readonly acceptor: Acceptor;
  /** The `sasl` id of a principal. Throws SaslError. */
  idOf(principal: string): string;
}

export interface KerberosPeers {
  readonly acceptor: Acceptor;
  /** The first parts of this server's own principals. Undefined if its JAAS file does not tell what it dials as. */
  readonly names: readonly string[] | undefined;
  /** What a member's principal calls the host of its `server.N` line. */
  nameOf(host: string): string;
}

/** What the JAAS file holds for this server. A part is undefined where SASL is not used. */
export interface Credentials {
  readonly clients: Passwords | KerberosClients | undefined;
  readonly peers: Passwords | KerberosPeers | undefined;
  /** What this server presents to its peers. */
  readonly own: Login | Initiator | undefined;
}

export const NO_CREDENTIALS: Credentials = { clients: undefined, peers: undefined, own: undefined };

/** In `dataDir`, which is sure to be writable, so that a restart does not forget the tokens that were used. */
const REPLAY_CACHE = "kerberos.rcache";

/**
 * Sections that this server does not use, such as Kafka's in a shared file, need only be well formed. `kerberos` is
 * called only for a section that asks for it, and the KDC is not needed.
 */
export function loadCredentials(config: Config, disk: Disk, kerberos: Kerberos): Credentials {
  const { jaasFile: file, quorumSasl, saslServerContext, saslSuperPassword } = config.security;
  const checksPeers = quorumSasl.enabled && config.membership !== undefined;
  if (file === undefined) {
    if (!checksPeers) return NO_CREDENTIALS;
    throw new FatalError("quorum.auth.enableSasl needs a JAAS file: set -Djava.security.auth.login.config");
  }
  const sections = parseJaas(readTextFile(disk, file), file);
  const opened = new KerberosSections(config, disk, kerberos);

  const server = sectionOf(sections, saslServerContext, file);
  const clients = server.isKerberos ? opened.clients(server) : server.exists ? passwordsOf(server) : undefined;
  // As in SaslServerCallbackHandler, the setting replaces the password of a user that the file must list.
  if (saslSuperPassword !== undefined && clients instanceof Map && clients.has("super")) {
    clients.set("super", saslSuperPassword);
  }
  if (!checksPeers) return { ...NO_CREDENTIALS, clients };

  const listener = sectionOf(sections, quorumSasl.serverContext, file);
  const learner = sectionOf(sections, quorumSasl.learnerContext, file);
  const peers = listener.isKerberos ? opened.peers(listener, learner) : passwordsOf(listener);
  if (peers instanceof Map && peers.size === 0) {
    throw new FatalError(
      `${file}: quorum.auth.enableSasl needs a section ${listener.name} with a user_NAME or a keyTab`,
    );
  }
  return { clients, peers, own: learner.isKerberos ? opened.own(learner) : loginOf(learner) };
}

/** Turns a server's Kerberos sections into its credentials. Each method throws a FatalError that names the section. */
class KerberosSections {
  constructor(
    private readonly config: Config,
    private readonly disk: Disk,
    private readonly kerberos: Kerberos,
  ) {}

  clients(section: Section): KerberosClients {
    const acceptor = this.acceptor(section);
    return { acceptor, idOf: idMapper(this.config.security.kerberos, this.kerberos.defaultRealm()) };
  }

  peers(section: Section, learner: Section): KerberosPeers {
    const { config, kerberos } = this;
    const acceptor = this.acceptor(section);
    const own = [learner, section].flatMap(({ options }) => options.get("principal")?.split(/[/@]/, 1) ?? []);
    const names = learner.options.has("principal") ? [...new Set(own)] : undefined;
    if (!config.security.kerberos.canonicalizeHosts) return { acceptor, names, nameOf: (host) => host };
    // This starts the lookups, so that they are done by the time that a peer calls.
    for (const { host } of config.membership?.members.values() ?? []) kerberos.canonicalName(host);
    return { acceptor, names, nameOf: (host) => kerberos.canonicalName(host) };
  }

  own(section: Section): Initiator {
    return this.opening(section, () => this.kerberos.initiator(kerberosLoginOf(section, this.disk)));
  }

  private acceptor(section: Section): Acceptor {
    return this.opening(section, () => {
      const login = kerberosLoginOf(section, this.disk);
      if (login.keytab === undefined) throw new KerberosError("checking tickets needs useKeyTab=true and a keyTab");
      return this.kerberos.acceptor(login, join(this.config.dataDir, REPLAY_CACHE));
    });
  }

  private opening<Result>({ file, name }: Section, open: () => Result): Result {
    const { javaOnlyFlag, configFile } = this.config.security.kerberos;
    if (javaOnlyFlag) {
      const advice = "name the realm and its KDC in krb5.conf, and remove the flag";
      throw new FatalError(`-D${javaOnlyFlag} cannot be passed to the system's Kerberos library: ${advice}`);
    }
    // The library would take a missing file for an empty one.
    if (configFile !== undefined) readTextFile(this.disk, configFile);
    try {
      return open();
    } catch (error) {
      if (!(error instanceof KerberosError)) throw error;
      throw new FatalError(`${file}: section ${name}: ${error.message}`);
    }
  }
}
