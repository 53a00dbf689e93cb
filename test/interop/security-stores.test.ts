/** Key and trust stores as keytool and openssl write them. */

import { execFile } from "node:child_process";
import { X509Certificate } from "node:crypto";
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createSecureContext } from "node:tls";
import { promisify } from "node:util";
import { afterAll, beforeAll, expect, test } from "vitest";
import { defaultSecurity } from "../../src/core/config/read-security.ts";
import { tlsOptionsOf } from "../../src/node/ports/stores.ts";
import { makeAuthority, makeCertificate } from "../support/certificates.ts";
import { SMALL_JVM } from "../support/java.ts";

const directory = mkdtempSync(join(tmpdir(), "zabra-"));
afterAll(() => rmSync(directory, { recursive: true }));

const root = makeAuthority("Root");
const middle = makeAuthority("Middle", root);
const own = makeCertificate("server", { issuer: middle });

async function run(line: string) {
  const [command, ...args] = line.split(" ");
  await promisify(execFile)(command, args, { cwd: directory }).catch((error) => {
    throw error.code === "ENOENT" ? new Error(`This test needs ${command}: apt-get install openssl zookeeper`) : error;
  });
}

const keytool = (line: string) =>
  run(`keytool ${line} -storepass secret -noprompt ${SMALL_JVM.map((flag) => `-J${flag}`).join(" ")}`);

function read(use: "keyStore" | "trustStore", file: string, password = "secret") {
  const store = { key: `ssl.${use}`, path: join(directory, file), password };
  return tlsOptionsOf({ ...defaultSecurity().clientTls, [use]: store });
}

beforeAll(async () => {
  writeFileSync(join(directory, "own.pem"), own.key + own.cert);
  writeFileSync(join(directory, "root.pem"), root.cert);
  await run("openssl pkcs12 -export -in own.pem -passout pass:secret -out openssl.p12");
  await run("openssl pkcs12 -export -in own.pem -passout pass:secret -out legacy.p12 -legacy");
  await run("openssl pkcs12 -export -in own.pem -passout pass: -out open.p12");
  await run("openssl pkcs12 -export -in root.pem -nokeys -passout pass:secret -out openssl-trust.p12");
  await run("openssl pkcs12 -in openssl.p12 -passin pass:secret -passout pass:secret -out bags.pem");
  await run("openssl pkcs8 -topk8 -v1 PBE-SHA1-3DES -in own.pem -passout pass:secret -out pbe.pem");
  writeFileSync(join(directory, "pbe.pem"), own.cert, { flag: "a" });
  const stores = ["-keystore both.jks -storetype JKS", "-keystore pkcs12-inside.jks"].map(async (store, index) => {
    await keytool(
      `-importkeystore -srckeystore openssl.p12 -srcstorepass secret ${store.replaceAll(/(?<=^| )-/g, "-dest")}`,
    );
    await keytool(`-importcert -alias root -file root.pem ${store}`);
    await keytool(`-genkeypair -keyalg RSA -dname CN=rsa -keypass secret ${store.replace(/\S+\.jks/, `rsa${index}`)}`);
  });
  await Promise.all(stores);
});

test.each(["openssl.p12", "legacy.p12", "bags.pem", "pbe.pem", "both.jks", "pkcs12-inside.jks"])(
  "%s gives its key with the whole chain, and only for the right password",
  (file) => {
    expect(read("keyStore", file)).toMatchObject({ key: own.key, cert: expect.stringContaining(own.cert) });
    expect(() => read("keyStore", file, "wrong")).toThrow(new RegExp(`${file} .*password`, "i"));
  },
);

test("a PKCS12 store may have an empty password", () => {
  expect(read("keyStore", "open.p12", "").key).toBe(own.key);
});

test.each(["rsa0", "rsa1"])("an RSA key from keytool comes with its certificate intact (%s)", (file) => {
  const options = read("keyStore", file);
  const certificate = new X509Certificate(options.cert as string);
  expect(certificate.verify(certificate.publicKey)).toBe(true);
  expect(() => createSecureContext(options)).not.toThrow();
});

test.each(["both.jks", "pkcs12-inside.jks", "openssl-trust.p12"])("%s trusts the root, and no key's chain", (file) => {
  expect(read("trustStore", file).ca).toEqual([root.cert]);
});

test.each(["both.jks", "openssl.p12"])("%s is refused by name when it is cut short or has a changed byte", (file) => {
  const bytes = readFileSync(join(directory, file));
  const changed = bytes.map((byte, index) => (index === bytes.length >> 1 ? byte ^ 1 : byte));
  for (const damaged of [bytes.subarray(0, -1), bytes.subarray(0, 100), changed]) {
    writeFileSync(join(directory, "damaged"), damaged);
    expect(() => read("keyStore", "damaged")).toThrow("damaged (ssl.keyStore.location): cannot be read");
  }
});
