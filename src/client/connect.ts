import { messageOf } from "../base/assert.ts";
import { NodeClock, nodeRandom } from "../node/ports/clock.ts";
import { NodeNetwork } from "../node/ports/network.ts";
import { abortable, sleep } from "./abort.ts";
import type { Client } from "./client.ts";
import { parseConnectString } from "./connect-string.ts";
import { errorOf, ignoring } from "./errors.ts";
import { followMembership } from "./follow-membership.ts";
import { type RetryOptions, runSessions } from "./keep-session.ts";
import { Names } from "./names.ts";
import { DEFAULT_CONNECT_TIMEOUT_MS, openClient } from "./open.ts";
import { type Credentials, Renewal } from "./renewal.ts";
import type { KerberosOptions, SessionOptions } from "./types.ts";

export interface ConnectOptions extends SessionOptions, Credentials {
  /** A file that names the servers and holds the credentials. It is read anew for each connection. */
  readonly profile?: string;
  /** Gives `tls`, `sasl` or `auth` anew for each connection. */
  readonly credentials?: () => Credentials | Promise<Credentials>;
  /** SASL GSSAPI, in place of `sasl`. `{}` uses the tickets that `kinit` got. */
  readonly kerberos?: KerberosOptions;
  /** Also connect to the members that the ensemble itself names, now and after each reconfiguration. */
  readonly followMembership?: boolean;
}

/**
 * Opens a session with one of the servers in `host:port,host:port/chroot`. Without servers, or with only a `/chroot`,
 * they are those of the `profile`, which is then by default the file that ZABRA_PROFILE names.
 */
export function connect(options?: ConnectOptions): Promise<Client>;
export function connect(connectString: string, options?: ConnectOptions): Promise<Client>;
export async function connect(first: string | ConnectOptions = {}, second: ConnectOptions = {}): Promise<Client> {
  const [given, options] = typeof first === "string" ? [first, second] : ["", { ...first, ...second }];
  const namesServers = /^\s*[^\s/]/.test(given);
  const file = options.profile ?? (namesServers ? undefined : process.env.ZABRA_PROFILE || undefined);
  if (file === undefined) {
    if (typeof first === "string") return open(given, options);
    throw errorOf("BadArguments", { reason: "give a connect string or a profile, or set ZABRA_PROFILE" });
  }
  const { readProfile } = await import("./profile.ts");
  const read = (path: string) => {
    try {
      return readProfile(path);
    } catch (error) {
      throw errorOf("BadArguments", { reason: messageOf(error) });
    }
  };
  const profile = read(file);
  const servers = given.trim() === "" ? profile.servers : profile.servers.replace(/(\/.*)?$/, given.trim());
  return open(namesServers ? given : servers, {
    maxRequestBytes: profile.maxRequestBytes,
    // A profile outlives the members that it names.
    followMembership: !namesServers,
    ...options,
    async credentials() {
      const { tls, sasl } = read(profile.file);
      return { tls: options.tls ?? tls, sasl: options.sasl ?? sasl, ...(await options.credentials?.()) };
    },
  });
}

async function open(connectString: string, options: ConnectOptions): Promise<Client> {
  const { credentials, signal } = options;
  const renew = credentials && (async (): Promise<Credentials> => ({ ...options, ...(await credentials()) }));
  const renewal = new Renewal(renew ? await inTime(renew(), options) : options, renew);
  const { tls, sasl } = renewal.current;
  if (options.kerberos && sasl) throw errorOf("BadArguments", { reason: "give sasl or kerberos, not both" });
  const kerberos = options.kerberos && new (await import("./kerberos.ts")).KerberosLogins(options.kerberos);
  const { lookup, serversBehind } = new Names(nodeRandom);
  const network = new NodeNetwork(kerberos?.before(renewal.upgrade) ?? renewal.upgrade, lookup);
  const ports = {
    clock: new NodeClock(),
    random: nodeRandom,
    network,
    serversBehind,
    expiredCredential: renewal.expired,
  };
  const zk = await openClient(ports, connectString, options, kerberos?.start, () => renewal.current);
  if (!options.followMembership) return zk;
  try {
    const following = followMembership(zk, parseConnectString(connectString).addresses, Boolean(tls));
    // A user who has no grant yet may not read the list.
    await abortable(following.catch(ignoring("NoAuth")), signal);
    return zk;
  } catch (error) {
    void zk.close();
    throw error;
  }
}

async function inTime(
  credentials: Promise<Credentials>,
  { connectTimeoutMs = DEFAULT_CONNECT_TIMEOUT_MS, signal }: ConnectOptions,
): Promise<Credentials> {
  const done = new AbortController();
  const overdue = sleep(new NodeClock(), connectTimeoutMs, done.signal).then(() => {
    throw errorOf("ConnectionLoss", { reason: `\`credentials\` gave no answer in ${connectTimeoutMs} ms` });
  });
  return await abortable(Promise.race([credentials, overdue]), signal).finally(() => done.abort());
}

type Work = (zk: Client) => unknown;
type KeepOptions = ConnectOptions & RetryOptions;

/**
 * Runs `work` with a client. Each time the session expires, it waits for `work` to end and starts it anew with a new
 * client, once the old session's ephemeral nodes are gone. It closes the client and resolves when `work` returns
 * uninterrupted or the `signal` aborts.
 */
export function keepSession(work: Work, options?: KeepOptions): Promise<void>;
export function keepSession(connectString: string, work: Work, options?: KeepOptions): Promise<void>;
export function keepSession(first: string | Work, second?: Work | KeepOptions, third: KeepOptions = {}): Promise<void> {
  if (typeof first !== "string") return runSessions(connect, first, (second as KeepOptions | undefined) ?? {});
  return runSessions((settings) => connect(first, settings), second as Work, third);
}
