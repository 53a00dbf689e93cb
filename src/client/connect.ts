import type { ConnectionOptions } from "node:tls";
import { NodeClock, nodeRandom } from "../node/ports/clock.ts";
import { NodeNetwork } from "../node/ports/network.ts";
import { abortable } from "./abort.ts";
import type { Client } from "./client.ts";
import { parseConnectString } from "./connect-string.ts";
import { errorOf } from "./errors.ts";
import { followMembership } from "./follow-membership.ts";
import { type RetryOptions, runSessions } from "./keep-session.ts";
import { Names } from "./names.ts";
import { openClient } from "./open.ts";
import { SecureLinks } from "./tls.ts";
import type { KerberosOptions, SessionOptions } from "./types.ts";

export interface ConnectOptions extends SessionOptions {
  /** Options of `tls.connect`, such as `ca`, `cert` and `key`. `true` trusts Node's own authorities. */
  readonly tls?: boolean | ConnectionOptions;
  /** SASL GSSAPI, in place of `sasl`. `{}` uses the tickets that `kinit` got. */
  readonly kerberos?: KerberosOptions;
  /** Also connect to the members that the ensemble itself names, now and after each reconfiguration. */
  readonly followMembership?: boolean;
}

/** Opens a session with one of the servers in `host:port,host:port/chroot`. */
export async function connect(connectString: string, options: ConnectOptions = {}): Promise<Client> {
  const { tls } = options;
  if (options.kerberos && options.sasl) throw errorOf("BadArguments", { reason: "give sasl or kerberos, not both" });
  const secure = tls ? new SecureLinks(tls === true ? {} : tls) : undefined;
  const upgrade = secure?.upgrade;
  const kerberos = options.kerberos && new (await import("./kerberos.ts")).KerberosLogins(options.kerberos);
  const { lookup, serversBehind } = new Names(nodeRandom);
  const network = new NodeNetwork(kerberos?.before(upgrade) ?? upgrade, lookup);
  const ports = {
    clock: new NodeClock(),
    random: nodeRandom,
    network,
    serversBehind,
    expiredCredential: secure?.expired,
  };
  const zk = await openClient(ports, connectString, options, kerberos?.start);
  if (!options.followMembership) return zk;
  try {
    await abortable(followMembership(zk, parseConnectString(connectString).addresses, Boolean(tls)), options.signal);
    return zk;
  } catch (error) {
    void zk.close();
    throw error;
  }
}

/**
 * Runs `work` with a client. Each time the session expires, it waits for `work` to end and starts it anew with a new
 * client, once the old session's ephemeral nodes are gone. It closes the client and resolves when `work` returns
 * uninterrupted or the `signal` aborts.
 */
export function keepSession(
  connectString: string,
  work: (zk: Client) => unknown,
  options: ConnectOptions & RetryOptions = {},
): Promise<void> {
  return runSessions((settings) => connect(connectString, settings), work, options);
}
