import { isIP } from "node:net";
import { type ConnectionOptions, connect as connectTls, createSecureContext } from "node:tls";
import { NodeClock, nodeRandom } from "../node/ports/clock.ts";
import { NodeNetwork, type Upgrade } from "../node/ports/network.ts";
import { SocketStream } from "../node/ports/socket-stream.ts";
import type { Client } from "./client.ts";
import { errorOf } from "./errors.ts";
import { Names } from "./names.ts";
import { openClient } from "./open.ts";
import type { KerberosOptions, SessionOptions } from "./types.ts";

export interface ConnectOptions extends SessionOptions {
  /** Options of `tls.connect`, such as `ca`, `cert` and `key`. `true` trusts Node's own authorities. */
  readonly tls?: boolean | ConnectionOptions;
  /** SASL GSSAPI, in place of `sasl`. `{}` uses the tickets that `kinit` got. */
  readonly kerberos?: KerberosOptions;
}

/** Opens a session with one of the servers in `host:port,host:port/chroot`. */
export async function connect(connectString: string, options: ConnectOptions = {}): Promise<Client> {
  const { tls } = options;
  if (options.kerberos && options.sasl) throw errorOf("BadArguments", { reason: "give sasl or kerberos, not both" });
  const upgrade = tls ? tlsUpgrade(tls === true ? {} : tls) : undefined;
  const kerberos = options.kerberos && new (await import("./kerberos.ts")).KerberosLogins(options.kerberos);
  const { lookup, serversBehind } = new Names(nodeRandom);
  const network = new NodeNetwork(kerberos?.before(upgrade) ?? upgrade, lookup);
  return await openClient(
    { clock: new NodeClock(), random: nodeRandom, network, serversBehind },
    connectString,
    options,
    kerberos?.start,
  );
}

function tlsUpgrade(options: ConnectionOptions): Upgrade {
  // Made here, so that a bad key fails `connect` at once.
  const secureContext = options.secureContext ?? createSecureContext(options);
  return (socket, done, dialled) => {
    const host = dialled?.host ?? "";
    const secure = connectTls({ servername: isIP(host) ? undefined : host, ...options, secureContext, host, socket });
    secure.once("error", done).once("secureConnect", () => done(SocketStream.over(secure.off("error", done))));
  };
}
