/** The child process that talks to the KDC and the resolver. Either may be silent for a long time. */

import { messageOf } from "../../../base/assert.ts";
import { KerberosError, type KerberosLogin, type Service } from "../../../base/kerberos.ts";
import { destroyCache, type Exported, initiate, realmOf, type Store } from "./gssapi.ts";
import { lookUpName } from "./host-name.ts";

export type Job =
  | { readonly kind: "ticket" | "forget"; readonly login: KerberosLogin; readonly service: Service }
  | { readonly kind: "name"; readonly host: string };

export type Outcome = Exported | string | { readonly failure: string; readonly mayPass: boolean };

/** A peer that refuses us is dialled again and again, and must not cost the KDC two requests each time. */
const FORGET_INTERVAL_MS = 5000;

const forgottenAtMs = new Map<string, number>();

process.title = "zabra-kerberos";
process.on("message", async ({ id, job }: { id: number; job: Job }) => {
  const outcome = await run(job).catch((error) => ({
    failure: messageOf(error),
    mayPass: error instanceof KerberosError && error.mayPass,
  }));
  process.send?.({ id, outcome });
});
// An orderly exit would wait for the threads that wait for the KDC.
process.on("disconnect", () => process.kill(process.pid, "SIGKILL"));

async function run(job: Job): Promise<Outcome> {
  if (job.kind === "name") return lookUpName(job.host);
  const { login, service } = job;
  const cache = memoryCache(login, service);
  if (job.kind === "forget") {
    if (performance.now() < (forgottenAtMs.get(cache) ?? Number.NEGATIVE_INFINITY) + FORGET_INTERVAL_MS) return "";
    forgottenAtMs.set(cache, performance.now());
    destroyCache(cache);
    return "";
  }
  const target = await principalOf(service);
  // With a keytab the library gets a new ticket-granting ticket by itself, halfway through the life of the old one.
  const store: Store =
    login.keytab === undefined ? { ccache: login.ticketCache } : { client_keytab: login.keytab, ccache: cache };
  return initiate(login.principal, store, target).catch((error) => {
    const holder = login.principal ?? `the ticket cache ${login.ticketCache || "of this user"}`;
    const mayPass = error instanceof KerberosError && error.mayPass;
    throw new KerberosError(`${holder} got no ticket for ${target}: ${messageOf(error)}`, mayPass);
  });
}

/** One for each service, so that forgetting a refused ticket loses no other. */
function memoryCache({ principal, keytab }: KerberosLogin, service: Service): string {
  return `MEMORY:${JSON.stringify([principal, keytab, service.principal, service.host])}`;
}

/** The name is made here, and in full, because the library would look up hosts by other rules than Java's. */
async function principalOf({ principal, host, canonicalize }: Service): Promise<string> {
  const own = canonicalize && principal.includes("/_HOST") ? await lookUpName(host) : host;
  const named = principal.replace(/(?<=\/)_HOST(?=@|$)/, () => own.toLowerCase());
  if (named.includes("@")) return named;
  const [name, instance] = named.split("/");
  return instance === undefined ? named : `${name}/${instance.toLowerCase()}@${realmOf(instance)}`;
}
