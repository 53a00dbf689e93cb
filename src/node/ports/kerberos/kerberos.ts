import { existsSync } from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";
import {
  type Acceptor,
  type Established,
  type Initiator,
  type Kerberos,
  KerberosError,
  type KerberosLogin,
} from "../../../base/kerberos.ts";
import { Fetcher } from "./fetcher.ts";
import {
  accept,
  acceptorCredential,
  contextOf,
  defaultRealm,
  type Exported,
  libraryDefault,
  releaseCredential,
} from "./gssapi.ts";

const NAME_KEPT_MS = 30_000;

const fetcher = new Fetcher();
const canonicalNames = new Map<string, { name: string; askedAtMs: number }>();

/** The library finds krb5.conf by the environment's KRB5_CONFIG, which must be set before the first call. */
export const nodeKerberos: Kerberos = { acceptor, initiator, defaultRealm, canonicalName };

function acceptor({ principal = "", keytab }: KerberosLogin, replayCache: string | undefined): Acceptor {
  const rcache = replayCache ? `file2:${replayCache}` : "none:";
  const credential = acceptorCredential(principal, { keytab: keytab || defaultKeytab(), rcache });
  return { accept: (token) => established(accept(credential, token)) };
}

/** Java's choice, and then MIT's. The library by itself would look for an initiator's keys in yet another file. */
function defaultKeytab(): string {
  const listed = libraryDefault("default_keytab_name").match(/\S+/g);
  const names = listed ?? [join(homedir(), "krb5.keytab"), process.env.KRB5_KTNAME || "/etc/krb5.keytab"];
  const paths = names.map((name) => name.replace(/^(ANY:)?FILE:/i, ""));
  return paths.find((path) => existsSync(path)) ?? paths.at(-1) ?? "";
}

/** What can be found wrong without the KDC is found now: the library, krb5.conf and the keytab. */
function checked(login: KerberosLogin): KerberosLogin {
  const { principal, ticketCache } = login;
  defaultRealm();
  if (login.keytab === undefined) return login;
  if (principal === undefined) throw new KerberosError("a keytab needs a principal");
  const keytab = login.keytab || defaultKeytab();
  try {
    releaseCredential(acceptorCredential(principal, { keytab }));
    return { principal, keytab };
  } catch (error) {
    if (login.keytab === "" && ticketCache !== undefined) return { principal, ticketCache };
    throw error;
  }
}

function initiator(asked: KerberosLogin): Initiator {
  const login = checked(asked);
  fetcher.start();
  return {
    request(service, timeoutMs, done) {
      const cancel = (): void => {
        clearTimeout(timeout);
        job.cancel();
      };
      const finish = (result: Established | KerberosError): void => {
        cancel();
        done(result);
      };
      const late = `the KDC gave no ticket within ${Math.round(timeoutMs)} ms`;
      const timeout = setTimeout(() => finish(new KerberosError(late, true)), timeoutMs);
      const job = fetcher.run({ kind: "ticket", login, service }, (outcome) => {
        if (typeof outcome === "string") return;
        finish("failure" in outcome ? new KerberosError(outcome.failure, outcome.mayPass) : established(outcome));
      });
      return { cancel };
    },
    refused(service) {
      if (login.keytab !== undefined) fetcher.run({ kind: "forget", login, service }, () => undefined);
    },
  };
}

function canonicalName(host: string): string {
  const known = canonicalNames.get(host) ?? { name: host, askedAtMs: Number.NEGATIVE_INFINITY };
  canonicalNames.set(host, known);
  if (performance.now() > known.askedAtMs + NAME_KEPT_MS) {
    known.askedAtMs = performance.now();
    fetcher.run({ kind: "name", host }, (name) => {
      if (typeof name === "string") known.name = name;
    });
  }
  return known.name;
}

function established({ principal, state, token }: Exported): Established {
  return { principal, token, context: contextOf(state) };
}
