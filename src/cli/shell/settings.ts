/** TLS and SASL settings, given as they are to zkCli. */

import { FatalError } from "../../base/assert.ts";
import type { ConnectOptions } from "../../client/connect.ts";
import { readTextFile } from "../../core/config/files.ts";
import { type Environment, jvmFlags } from "../../core/config/jvm-flags.ts";
import { parseProperties } from "../../core/config/properties.ts";
import { nodeDisk } from "../../node/ports/disk.ts";

/** A `-client-configuration` wins over ZABRA_PROFILE, and may itself be a profile. */
export function profileOf(options: { profile?: string; clientConfiguration?: string }): string | undefined {
  const { profile, clientConfiguration: file } = options;
  if (file === undefined) return profile || undefined;
  if (profile && profile !== process.env.ZABRA_PROFILE)
    throw new FatalError("Give a profile or a client configuration, not both");
  return parseProperties(readTextFile(nodeDisk, file)).has("zabra.servers") ? file : undefined;
}

/** Reads the -D flags that zkCli would get, and then the `-client-configuration` file or the profile, which wins. */
export async function clientSettings(
  file: string | undefined,
  env: Environment,
  profile?: string,
): Promise<ConnectOptions> {
  if (profile !== undefined) {
    const { readProfile } = await import("../../client/profile.ts");
    const flags = await clientSettings(undefined, env);
    const { tls, sasl = flags.sasl, maxRequestBytes = flags.maxRequestBytes } = readProfile(profile);
    return { ...flags, tls, sasl, maxRequestBytes, credentials: () => ({ tls: readProfile(profile).tls }) };
  }
  const flags = jvmFlags(env, ["CLIENT_JVMFLAGS", "JVMFLAGS"], (path) => readTextFile(nodeDisk, path));
  const entries = [
    ...flags.map(({ name, value }) => [name, value] as const),
    ...(file === undefined ? [] : parseProperties(readTextFile(nodeDisk, file))),
  ];
  // The code for key stores and logins is a tenth of a short command.
  if (entries.length === 0) return { tls: false };
  const properties = new Map(entries.map(([name, value]) => [name.replace(/^zookeeper\./, ""), value]));
  return (await import("./java-properties.ts")).optionsOf(properties, file ?? "CLIENT_JVMFLAGS");
}
