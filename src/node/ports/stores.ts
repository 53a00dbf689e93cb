/** Turns ZooKeeper's `ssl.*` settings into options for node:tls. Servers and clients share it. */

import type { KeyObject, X509Certificate } from "node:crypto";
import { readFileSync, statSync } from "node:fs";
import { getCiphers, type SecureContextOptions } from "node:tls";
import { FatalError, orFatal } from "../../base/assert.ts";
import { parseStore, type StoreContent, type StoreUse } from "./store-formats.ts";

export const MAX_STORE_BYTES = 16 * 1024 * 1024;

export interface StoreFile {
  /** The start of its keys, such as `ssl.keyStore`, for messages. */
  readonly key: string;
  readonly path: string;
  readonly password: string;
  readonly passwordPath: string | undefined;
}

interface TlsSettings {
  readonly keyStore: StoreFile | undefined;
  readonly trustStore: StoreFile | undefined;
  readonly protocols: readonly ("TLSv1.2" | "TLSv1.3")[];
  readonly cipherSuites: readonly string[] | undefined;
}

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

/** For a store that no setting names. `what` is for messages. */
export function readKeyStore(path: string, what: string, password = ""): StoreContent & { readonly key: KeyObject } {
  return withSmallFile(what, path, (bytes) => {
    const content = parseStore(bytes, password, "key");
    const key = keyOf(content);
    chainOf(key, content.certificates);
    return { ...content, key };
  });
}

/** The key's first certificate, then the one that issued it, and so on. */
export function chainOf(key: KeyObject, certificates: readonly X509Certificate[]): X509Certificate[] {
  const chain: X509Certificate[] = [];
  const isNew = ({ raw }: X509Certificate): boolean => !chain.some((known) => known.raw.equals(raw));
  let next = certificates.find((certificate) => certificate.checkPrivateKey(key));
  if (!next) throw new Error("it holds no certificate for its private key");
  while (next) {
    const issued: X509Certificate = next;
    chain.push(issued);
    next = certificates.find((issuer) => isNew(issuer) && issued.checkIssued(issuer));
  }
  return chain;
}

export function keyPem(key: KeyObject): string {
  return String(key.export({ type: "pkcs8", format: "pem" }));
}

function readStore(
  store: StoreFile,
  use: StoreUse,
  toOptions: (content: StoreContent) => SecureContextOptions,
): SecureContextOptions {
  const { key, path, passwordPath } = store;
  const password =
    passwordPath === undefined
      ? store.password
      : withSmallFile(`${key}.passwordPath`, passwordPath, (bytes) =>
          new TextDecoder().decode(bytes).replace(/\r?\n$/, ""),
        );
  return withSmallFile(`${key}.location`, path, (bytes) => toOptions(parseStore(bytes, password, use)));
}

export function withSmallFile<Result>(key: string, path: string, use: (bytes: Buffer) => Result): Result {
  return orFatal(`${path} (${key}): cannot be read`, () => {
    const stat = statSync(path, { throwIfNoEntry: false });
    if (!stat?.isFile()) throw new Error("there is no such file");
    if (stat.size > MAX_STORE_BYTES) throw new Error(`it is over ${MAX_STORE_BYTES} bytes`);
    return use(readFileSync(path));
  });
}

function keyOf({ key }: StoreContent): KeyObject {
  if (!key) throw new Error("it holds no private key");
  return key;
}

function keyOptions(content: StoreContent): SecureContextOptions {
  const key = keyOf(content);
  return { key: keyPem(key), cert: chainOf(key, content.certificates).join("") };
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
