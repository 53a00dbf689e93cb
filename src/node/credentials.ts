import { type Credentials, loadCredentials } from "../core/auth/credentials.ts";
import type { Config } from "../core/config/config.ts";
import { nodeDisk } from "./ports/disk.ts";
import { nodeKerberos } from "./ports/kerberos/kerberos.ts";

/** Reads the JAAS file, and the keytabs that it names. Throws a FatalError. */
export function openCredentials(config: Config): Credentials {
  const { configFile } = config.security.kerberos;
  // The Kerberos library can be told of its file in no other way.
  if (configFile !== undefined) process.env.KRB5_CONFIG = configFile;
  return loadCredentials(config, nodeDisk, nodeKerberos);
}
