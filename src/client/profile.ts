/** A profile is a file of Java's `-client-configuration` properties that also names the servers. */

import { dirname, resolve } from "node:path";
import { parseLines } from "dot-properties";
import { FatalError } from "../base/assert.ts";
import { type StoreFile, tlsOptionsOf, withSmallFile } from "../node/ports/stores.ts";
import type { Credentials } from "./renewal.ts";

const TLS_KEY =
  /^zookeeper\.ssl\.((key|trust)Store\.(location|type|password|passwordPath)|hostnameVerification|protocol|enabledProtocols|ciphersuites)$/;
const PROTOCOLS = ["TLSv1.2", "TLSv1.3"] as const;

export interface Profile extends Credentials {
  readonly file: string;
  readonly servers: string;
  readonly maxRequestBytes: number | undefined;
  /** Where its key and certificate are, which is mostly the profile itself. */
  readonly keyStore: StoreFile | undefined;
  /** Only an operator's profile has one. */
  readonly authorityFile: string | undefined;
}

/** Reads the stores too. Paths start from the profile's folder. Throws a FatalError that names the file. */
export function readProfile(path: string): Profile {
  const file = resolve(path);
  const fail = (cause: string): never => {
    throw new FatalError(`${file}: ${cause}`);
  };
  const lines = parseLines(withSmallFile("the profile", file, (bytes) => new TextDecoder().decode(bytes)));
  const values = new Map(
    lines.filter((line) => Array.isArray(line)).map(([key = "", value = ""]) => [key, value.trim()]),
  );
  const text = (key: string): string | undefined => values.get(key) || undefined;
  const list = (key: string): string[] | undefined => text(key)?.split(/\s*,\s*/);
  const isOn = (key: string, usual: boolean): boolean => {
    const value = text(key)?.toLowerCase() ?? String(usual);
    return value === "true" || (value !== "false" && fail(`${key} is neither true nor false`));
  };
  const pathOf = (key: string): string | undefined => {
    const name = text(key);
    // The profile may have been renamed since it was written.
    return name && (name === text("zabra.thisFile") ? file : resolve(dirname(file), name));
  };
  const storeOf = (key: string): StoreFile | undefined => {
    const path = pathOf(`${key}.location`);
    const password = text(`${key}.password`) ?? "";
    return path === undefined ? undefined : { key, path, password, passwordPath: pathOf(`${key}.passwordPath`) };
  };

  const servers = text("zabra.servers") ?? fail("it is no profile, for it has no line zabra.servers=host:port,...");
  const unknown = [...values.keys()].find((key) => key.startsWith("zookeeper.ssl.") && !TLS_KEY.test(key));
  if (unknown) fail(`${unknown} is not supported in a profile, and it is not safe to ignore`);
  const keyStore = storeOf("zookeeper.ssl.keyStore");
  const onlyOld = text("zookeeper.ssl.protocol") === "TLSv1.2" ? ["TLSv1.2"] : undefined;
  const enabled = list("zookeeper.ssl.enabledProtocols") ?? onlyOld;
  const protocols = PROTOCOLS.filter((protocol) => enabled?.includes(protocol) ?? true);
  if (protocols.length === 0) fail("zookeeper.ssl.enabledProtocols lists neither TLSv1.2 nor TLSv1.3");
  const tls = isOn("zookeeper.client.secure", false) && {
    ...tlsOptionsOf({
      keyStore,
      trustStore: storeOf("zookeeper.ssl.trustStore"),
      protocols,
      cipherSuites: list("zookeeper.ssl.ciphersuites"),
    }),
    ...(!isOn("zookeeper.ssl.hostnameVerification", true) && { checkServerIdentity: () => undefined }),
  };
  const user = text("zabra.sasl.user");
  const maxBuffer = text("jute.maxbuffer");
  return {
    file,
    servers,
    tls,
    sasl: user ? { user, password: text("zabra.sasl.password") ?? fail("zabra.sasl.password is not set") } : undefined,
    maxRequestBytes: maxBuffer === undefined ? undefined : Number(maxBuffer),
    keyStore,
    authorityFile: pathOf("zabra.authority"),
  };
}
