import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, expect, test } from "vitest";
import { makeAuthority, makeCertificate } from "../../../test/support/certificates.ts";
import { FatalError } from "../../base/assert.ts";
import { defaultSecurity } from "../../core/config/read-security.ts";
import { tlsOptionsOf } from "./stores.ts";

// JKS and PKCS12 stores, as keytool and openssl write them, are in test/interop/security-stores.test.ts.

const directory = mkdtempSync(join(tmpdir(), "zabra-"));
afterAll(() => rmSync(directory, { recursive: true }));

const path = join(directory, "store.pem");
const root = makeAuthority("Root");
const own = makeCertificate("server", { issuer: root });
const locked = own.privateKey.export({ type: "pkcs8", format: "pem", cipher: "aes-128-cbc", passphrase: "sesame" });
const { clientTls } = defaultSecurity();

function read(content, store = {}, use = "keyStore") {
  writeFileSync(path, content);
  return tlsOptionsOf({ ...clientTls, [use]: { key: `ssl.${use}`, path, password: "", ...store } });
}

test("a PEM key store may be in any order, indented, with CRLF, a byte order mark and remarks", () => {
  const text = `\ufeff${root.cert}Bag Attributes\n${makeAuthority("Other").cert}${own.key}${own.cert}`;
  expect(read(text.replaceAll("\n", " \r\n  "))).toMatchObject({ key: own.key, cert: own.cert + root.cert });
});

test("a key's chain is not trusted", () => {
  expect(read(own.key + own.cert + root.cert).ca).toBeUndefined();
});

test("a password file wins over the setting, and its line ending is no part of it", () => {
  const passwordPath = join(directory, "password");
  writeFileSync(passwordPath, "\ufeffsesame\r\n");
  expect(read(locked + own.cert, { password: "old", passwordPath }).key).toBe(own.key);
  expect(() => read(own.key + own.cert, { passwordPath: `${passwordPath}2` })).toThrow(
    `${passwordPath}2 (ssl.keyStore.p`,
  );
});

test.each([
  ["", "it is not a PEM, JKS or PKCS12 store"],
  [own.cert, "it holds no private key"],
  [own.key + root.cert, "it holds no certificate for its private key"],
  [locked + own.cert, "the password is wrong"],
  [own.key + own.cert.slice(0, -40), "a PEM block has no END line"],
  ["-----BEGIN A-----".repeat(500_000), "a PEM block has no END line"],
  [own.key + own.cert.replace("MII", "AAA"), "a certificate is damaged"],
  [Buffer.from("feedfeed000000027fffffff", "hex"), "the password is wrong, or the store is damaged"],
  [Buffer.from("3084ffffffff", "hex"), "the password is wrong, or the store is damaged"],
])("an unreadable key store names its file and cause (%#)", (content, cause) => {
  expect(() => read(content)).toThrow(FatalError);
  expect(() => read(content)).toThrow(`${path} (ssl.keyStore.location): cannot be read: ${cause}`);
});

test("so does a missing store, and a trust store without certificates", () => {
  expect(() => read("", { path: `${path}2` })).toThrow(`${path}2 (ssl.keyStore.location): cannot be read: there is no`);
  expect(() => read(own.key, {}, "trustStore")).toThrow("it holds no trusted certificate");
});

test("cipher suites go by Java's names, and none that is usable stops the start", () => {
  const cipherSuites = [
    "TLS_AES_128_GCM_SHA256",
    "TLS_ECDHE_RSA_WITH_AES_128_CBC_SHA256",
    "TLS_ECDHE_ECDSA_WITH_CHACHA20_POLY1305_SHA256",
    "TLS_RSA_WITH_AES_256_GCM_SHA384",
    "TLS_NO_SUCH_THING",
  ];
  expect(tlsOptionsOf({ ...clientTls, cipherSuites }).ciphers).toBe(
    "TLS_AES_128_GCM_SHA256:ECDHE-RSA-AES128-SHA256:ECDHE-ECDSA-CHACHA20-POLY1305:AES256-GCM-SHA384",
  );
  expect(() => tlsOptionsOf({ ...clientTls, cipherSuites: cipherSuites.slice(1), protocols: ["TLSv1.3"] })).toThrow(
    "None of the ciphersuites",
  );
});
