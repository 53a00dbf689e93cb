/** Turns ZooKeeper's `ssl.*` settings into options for node:tls. The shell uses it too. */

import type { X509Certificate } from "node:crypto";
import { readFileSync, statSync } from "node:fs";
import { getCiphers, type SecureContextOptions } from "node:tls";
import { FatalError, orFatal } from "../../base/assert.ts";
import type { StoreSettings, TlsSettings } from "../../core/config/security-settings.ts";
import { parseStore, type StoreContent, type StoreUse } from "./store-formats.ts";

export const MAX_STORE_BYTES = 16 * 1024 * 1024;

/** Throws a FatalError that names the file. Without a trust store, Node's public authorities are trusted. */
export function tlsOptionsOf(settings: TlsSettings): SecureContextOptions {
  const { keyStore, trustStore } = settings;
  return {
    ...protocolOptions(settings),
    ...(keyStore && readStore(keyStore, "key", keyOptions)),
    ...(trustStore && readStore(trustStore, "trust", trustOptions)),
  };
}

export function isExpired({ validTo }: X509Certificate): boolean {
  return Date.parse(validTo) < Date.now();
}

function readStore(
  store: StoreSettings,
  use: StoreUse,
  toOptions: (content: StoreContent) => SecureContextOptions,
): SecureContextOptions {
  const { key, path, passwordPath } = store;
  const password =
    passwordPath === undefined
      ? store.password
      : withFile(`${key}.passwordPath`, passwordPath, (bytes) => new TextDecoder().decode(bytes).replace(/\r?\n$/, ""));
  return withFile(`${key}.location`, path, (bytes) => toOptions(parseStore(bytes, password, use)));
}

function withFile<Result>(key: string, path: string, use: (bytes: Buffer) => Result): Result {
  return orFatal(`${path} (${key}): cannot be read`, () => {
    const stat = statSync(path, { throwIfNoEntry: false });
    if (!stat?.isFile()) throw new Error("there is no such file");
    if (stat.size > MAX_STORE_BYTES) throw new Error(`it is over ${MAX_STORE_BYTES} bytes`);
    return use(readFileSync(path));
  });
}

function keyOptions({ key, certificates }: StoreContent): SecureContextOptions {
  if (!key) throw new Error("it holds no private key");
  const chain: X509Certificate[] = [];
  let next = certificates.find((certificate) => certificate.checkPrivateKey(key));
  if (!next) throw new Error("it holds no certificate for its private key");
  while (next) {
    const issued: X509Certificate = next;
    chain.push(issued);
    next = certificates.find((issuer) => !chain.includes(issuer) && issued.checkIssued(issuer));
  }
  return { key: key.export({ type: "pkcs8", format: "pem" }), cert: chain.join("") };
}

function trustOptions({ trusted }: StoreContent): SecureContextOptions {
  if (trusted.length === 0) throw new Error("it holds no trusted certificate");
  // In Java a chain may end at any certificate of the store, a root or not.
  return { ca: trusted.map(String), allowPartialTrustChain: true };
}

/** As in Java, a protocol is off if none of the listed cipher suites belongs to it. */
function protocolOptions({ protocols, cipherSuites }: TlsSettings): SecureContextOptions {
  const known = getCiphers();
  const ciphers = cipherSuites?.map(opensslName).filter((name) => known.includes(name.toLowerCase()));
  const protocolOf = (cipher: string) => (cipher.startsWith("TLS_") ? "TLSv1.3" : "TLSv1.2");
  const usable = protocols.filter((protocol) => ciphers?.some((cipher) => protocolOf(cipher) === protocol) ?? true);
  if (usable.length === 0) {
    throw new FatalError(`None of the ciphersuites ${cipherSuites} is available with ${protocols.join(" or ")}`);
  }
  return { minVersion: usable[0], maxVersion: usable.at(-1), ciphers: ciphers?.join(":") };
}

/** TLS_ECDHE_RSA_WITH_AES_128_CBC_SHA256 is ECDHE-RSA-AES128-SHA256. The suites of TLS 1.3 keep their names. */
function opensslName(suite: string): string {
  if (!suite.includes("_WITH_")) return suite;
  return suite
    .replace(/^TLS_(RSA_WITH_)?|WITH_|CBC_|(?<=POLY1305)_SHA256/g, "")
    .replace("AES_", "AES")
    .replaceAll("_", "-");
}
