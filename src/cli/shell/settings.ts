/** TLS and SASL settings, given as they are to zkCli. */

import { resolve } from "node:path";
import type { ConnectionOptions } from "node:tls";
import { FatalError } from "../../base/assert.ts";
import type { ConnectOptions } from "../../client/connect.ts";
import { readProfile } from "../../client/profile.ts";
import { parseJaas } from "../../core/auth/jaas.ts";
import { kerberosLoginOf, loginOf, sectionOf } from "../../core/auth/login-sections.ts";
import { readTextFile } from "../../core/config/files.ts";
import { type Environment, jvmFlags } from "../../core/config/jvm-flags.ts";
import { parseProperties } from "../../core/config/properties.ts";
import { defaultSecurity, readTls } from "../../core/config/read-security.ts";
import { Settings } from "../../core/config/settings.ts";
import { nodeDisk } from "../../node/ports/disk.ts";
import { tlsOptionsOf } from "../../node/ports/stores.ts";

type Properties = ReadonlyMap<string, string>;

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
    const flags = await clientSettings(undefined, env);
    const { tls, sasl = flags.sasl, maxRequestBytes = flags.maxRequestBytes } = readProfile(profile);
    return { ...flags, tls, sasl, maxRequestBytes, credentials: () => ({ tls: readProfile(profile).tls }) };
  }
  const flags = jvmFlags(env, ["CLIENT_JVMFLAGS", "JVMFLAGS"], (path) => readTextFile(nodeDisk, path));
  const entries = [
    ...flags.map(({ name, value }) => [name, value] as const),
    ...(file === undefined ? [] : parseProperties(readTextFile(nodeDisk, file))),
  ];
  const properties = new Map(entries.map(([name, value]) => [name.replace(/^zookeeper\./, ""), value]));
  const source = file ?? "CLIENT_JVMFLAGS";
  const settings = new Settings(source, process.cwd());
  settings.addFile(new Map([...properties].filter(([key]) => /^(ssl\.(?!quorum)|javax\.net\.ssl|jute\.)/.test(key))));
  const isOn = (key: string, usual: string): boolean => {
    const value = (properties.get(key) ?? usual).toLowerCase();
    if (value !== "true" && value !== "false")
      throw new FatalError(`${source}: zookeeper.${key} is neither true nor false`);
    return value === "true";
  };
  return {
    maxRequestBytes: settings.integer("jute.maxbuffer", 1),
    tls: isOn("client.secure", "false") && tlsOf(settings),
    ...(isOn("sasl.client", "true") && loginOptionsOf(properties, isOn("sasl.client.canonicalize.hostname", "true"))),
  };
}

function tlsOf(settings: Settings): ConnectionOptions {
  settings.review();
  const tls = readTls(settings, "ssl", defaultSecurity().clientTls, false);
  return { ...tlsOptionsOf(tls), ...(tls.verifyServerHostname ? {} : { checkServerIdentity: () => undefined }) };
}

/** As in Java, a JAAS file without the usual section means no SASL, but one that was named must be there. */
function loginOptionsOf(properties: Properties, canonicalizeHost: boolean): ConnectOptions {
  const location = properties.get("java.security.auth.login.config")?.replace(/^=?(file:)?/, "");
  if (!location) return {};
  const file = resolve(location);
  const sections = parseJaas(readTextFile(nodeDisk, file), file);
  const named = properties.get("sasl.clientconfig");
  if (!named && !sections.has("Client")) return {};
  const section = sectionOf(sections, named ?? "Client", file);
  if (!section.isKerberos) return { sasl: loginOf(section) };

  const configFile = properties.get("java.security.krb5.conf");
  if (configFile) process.env.KRB5_CONFIG = resolve(configFile);
  const principal =
    properties.get("server.principal") ?? `${properties.get("sasl.client.username") ?? "zookeeper"}/_HOST`;
  const realm = properties.get("server.realm");
  const service = realm && !principal.includes("@") ? `${principal}@${realm}` : principal;
  return { kerberos: { ...kerberosLoginOf(section, nodeDisk), service, canonicalizeHost } };
}
