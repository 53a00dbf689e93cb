import { Op } from "../protocol/codes.ts";
import { onAbort } from "./abort.ts";
import { Client } from "./client.ts";
import { parseConnectString } from "./connect-string.ts";
import { errorOf } from "./errors.ts";
import type { ClientPorts } from "./link.ts";
import { type Credentials, passwordExchange, type SaslExchange } from "./login.ts";
import { Session } from "./session.ts";
import type { SessionOptions } from "./types.ts";

const DEFAULT_SESSION_TIMEOUT_MS = 30_000;
export const DEFAULT_CONNECT_TIMEOUT_MS = 10_000;

/** `connect` on the given ports. All time, chance and traffic go through them, so the simulator can run a whole client. */
export async function openClient(
  ports: ClientPorts,
  connectString: string,
  options: SessionOptions = {},
  startKerberos?: () => SaslExchange,
  current = (): Pick<SessionOptions, "sasl" | "auth"> => options,
): Promise<Client> {
  const { signal, session: resume } = options;
  signal?.throwIfAborted();
  for (const name of ["sessionTimeoutMs", "connectTimeoutMs", "maxRequestBytes"] as const) {
    const value = options[name];
    if (value !== undefined && !(value === (value | 0) && value > 0)) {
      throw errorOf("BadArguments", { reason: `${name} must be a whole number from 1 to 2147483647` });
    }
  }
  const { addresses, chroot } = parseConnectString(connectString);
  const credentials = (): Credentials => {
    const { sasl, auth = [] } = current();
    return {
      packets: auth.map(({ scheme, credential }) => ({ op: Op.auth, scheme, credential: Buffer.from(credential) })),
      startSasl: sasl ? () => passwordExchange(sasl.user, sasl.password, ports.random) : startKerberos,
    };
  };
  const session = new Session(
    {
      addresses,
      sessionTimeoutMs: options.sessionTimeoutMs ?? DEFAULT_SESSION_TIMEOUT_MS,
      connectTimeoutMs: options.connectTimeoutMs ?? DEFAULT_CONNECT_TIMEOUT_MS,
      readOnly: options.readOnly ?? false,
      credentials,
      resume: resume && { id: resume.id, password: Buffer.from(resume.password) },
    },
    ports,
  );
  const client = new Client(session, chroot, options, ports);
  const stopListening = onAbort(signal, () => session.end({ code: "SessionClosed" }));
  await new Promise<void>((resolve) => {
    const stop = client.onState(() => resolve(stop()));
    session.start();
  });
  stopListening();
  signal?.throwIfAborted();
  client.signal.throwIfAborted();
  return client;
}
