/** What the properties of ZooKeeper's Java client mean for ours. */

import { resolve } from "node:path";
import type { ConnectionOptions } from "node:tls";
import { FatalError } from "../../base/assert.ts";
import type { ConnectOptions } from "../../client/connect.ts";
import { parseJaas } from "../../core/auth/jaas.ts";
import { kerberosLoginOf, loginOf, sectionOf } from "../../core/auth/login-sections.ts";
import { readTextFile } from "../../core/config/files.ts";
import { defaultSecurity, readTls } from "../../core/config/read-security.ts";
import { Settings } from "../../core/config/settings.ts";
import { nodeDisk } from "../../node/ports/disk.ts";
import { tlsOptionsOf } from "../../node/ports/stores.ts";

type Properties = ReadonlyMap<string, string>;

/** The keys come without `zookeeper.`. `source` is for messages. */
export function optionsOf(properties: Properties, source: string): ConnectOptions {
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
