/** An MIT KDC on loopback, and servers that use it. Nothing here asks DNS. */

import { execFileSync, spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { reservePorts } from "../../src/testing/free-ports.ts";
import { SASL_PROVIDER } from "./security.ts";
import type { TestServer } from "./servers.ts";
import { waitFor } from "./wait.ts";

export const REALM = "Z.TEST";
export const KERBEROS_MODULE = "com.sun.security.auth.module.Krb5LoginModule required";

export const QUORUM_KERBEROS = {
  "quorum.auth.enableSasl": true,
  "quorum.auth.learnerRequireSasl": true,
  "quorum.auth.serverRequireSasl": true,
  "quorum.auth.kerberos.servicePrincipal": "zkquorum/_HOST",
};

export type Kdc = Awaited<ReturnType<typeof startKdc>>;

/** Call `stop` on the result when done. It has the principals that `kerberize` needs. */
export async function startKdc() {
  const directory = mkdtempSync(join(tmpdir(), "zabra-kdc-"));
  const reservation = await reservePorts();
  const address = `127.0.0.1:${reservation.ports.client}`;
  const configFile = join(directory, "krb5.conf");
  writeFileSync(
    configFile,
    `[libdefaults]
default_realm = ${REALM}
dns_lookup_kdc = false
dns_lookup_realm = false
dns_uri_lookup = false
dns_canonicalize_hostname = false
rdns = false
qualify_shortname = ""
[realms]
${REALM} = {
  kdc = ${address}
  primary_kdc = ${address}
  kdc_listen = ${address}
  kdc_tcp_listen = ${address}
  database_name = ${directory}/principals
  key_stash_file = ${directory}/stash
}
[logging]
default = FILE:${directory}/kdc.log
`,
  );
  const PATH = `${process.env.PATH}:/usr/sbin`;
  const env = { ...process.env, PATH, KRB5_CONFIG: configFile, KRB5_KDC_PROFILE: configFile };
  if (spawnSync("sh", ["-c", "command -v krb5kdc && command -v kadmin.local && command -v kinit"], { env }).status) {
    throw new Error("This test needs MIT Kerberos: apt-get install krb5-kdc krb5-admin-server krb5-user");
  }
  const tool = (name: string, ...args: string[]) => execFileSync(name, args, { env, stdio: "pipe" }).toString();
  const admin = (...words: string[]) => tool("kadmin.local", "-p", "admin", ...words);
  tool("kdb5_util", "create", "-s", "-r", REALM, "-P", "master");
  const child = spawn("setpriv", ["--pdeathsig", "KILL", "krb5kdc", "-n"], { env, stdio: "ignore" });
  const ended = once(child, "exit");
  await waitFor(() => tool("cat", `${directory}/kdc.log`).includes("commencing operation"), "the KDC to listen");

  const keytab = (principal: string) => join(directory, `${principal.replace("/", "_")}.keytab`);
  const kdc = {
    directory,
    configFile,
    admin,
    keytab,
    /** Makes the principal and its keytab. `options` are those of kadmin's addprinc. */
    add(principal: string, ...options: string[]) {
      admin("addprinc", "-randkey", ...options, principal);
      admin("ktadd", "-k", keytab(principal), principal);
      return { principal, keytab: keytab(principal) };
    },
    /** Gives the principal a new key, and its keytab only that one. */
    rotate(principal: string) {
      admin("ktadd", "-k", keytab(principal), principal);
      admin("ktremove", "-k", keytab(principal), principal, "old");
    },
    /** Returns the ticket cache. */
    kinit(principal: string, ...options: string[]) {
      const cache = `${keytab(principal)}.cache`;
      tool("kinit", "-k", "-t", keytab(principal), "-c", cache, ...options, principal);
      return cache;
    },
    section: (name: string, principal: string) =>
      `${name} { ${KERBEROS_MODULE} useKeyTab=true storeKey=true useTicketCache=false
        keyTab="${keytab(principal)}" principal="${principal}@${REALM}"; };\n`,
    /** The flags that make a server or a client use these JAAS sections. */
    flags(file: string, sections: string) {
      writeFileSync(file, sections);
      return [`-Djava.security.auth.login.config=${file}`, `-Djava.security.krb5.conf=${configFile}`];
    },
    /** Gives the server its JAAS file, with these principals in place of the usual ones, and returns its settings. */
    kerberize(server: TestServer, principals: Record<string, string> = {}) {
      const usual = { Server: "zookeeper/localhost", QuorumServer: MEMBER, QuorumLearner: MEMBER };
      const sections = Object.entries({ ...usual, ...principals }).map(([name, each]) => kdc.section(name, each));
      server.jvmFlags = kdc.flags(`${server.configFile}.jaas`, sections.join(""));
      return SASL_PROVIDER;
    },
    hang: () => child.kill("SIGSTOP"),
    resume: () => child.kill("SIGCONT"),
    async stop() {
      child.kill("SIGKILL");
      await ended;
      reservation.release();
      rmSync(directory, { recursive: true });
    },
  };
  kdc.add("zookeeper/localhost");
  kdc.add(MEMBER);
  return kdc;
}

/** The `server.N` lines of test ensembles name this host. */
export const MEMBER = "zkquorum/127.0.0.1";
