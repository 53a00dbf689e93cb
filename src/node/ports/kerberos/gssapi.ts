/** GSSAPI calls on JavaScript's values. What the library allocates is freed before a function here returns. */

import { KerberosError, type SecurityContext } from "../../../base/kerberos.ts";
import { type GssFunction, library, type Output, type Pointer } from "./library.ts";

/** What a credential is read from: `keytab`, `client_keytab`, `ccache` and `rcache`. */
export type Store = Readonly<Record<string, string | undefined>>;

/** A context as bytes, which can pass between processes, and which the garbage collector frees. */
export interface Exported {
  readonly principal: string;
  readonly state: Buffer;
  readonly token: Buffer;
}

/** A place for a pointer that the library returns. */
type Slot = [Pointer];

const oid = (hex: string) => ({ length: hex.length / 2, elements: Buffer.from(hex, "hex") });
const KERBEROS_V5 = oid("2a864886f712010202");
const PRINCIPAL_NAME = oid("2a864886f71201020201");
const Usage = { initiate: 1, accept: 2 } as const;
const StatusType = { major: 1, minor: 2 } as const;
const WANTS_INTEGRITY = 32;
/** A message may quote the names in a stranger's token, and goes into the log. */
const MAX_MESSAGE_LENGTH = 500;
/** KRB5_KDC_UNREACH, KRB5KDC_ERR_SVC_UNAVAILABLE and KRB5_REALM_CANT_RESOLVE: none is the fault of the login. */
const PASSING_FAILURES = new Set([-1_765_328_228, -1_765_328_355, -1_765_328_164]);

/** The result lasts as long as the process, unless it is given to `releaseCredential`. */
export function acceptorCredential(principal: string, store: Store): Pointer {
  const credential: Slot = [null];
  const name = importName(principal);
  try {
    call("acquire_cred_from", ...acquiring(name, Usage.accept, store, credential));
    return credential[0];
  } finally {
    release("release_name", [name]);
  }
}

export function releaseCredential(credential: Pointer): void {
  release("release_cred", [credential]);
}

export function accept(credential: Pointer, token: Buffer): Exported {
  const [context, reply]: [Slot, Output] = [[null], output()];
  try {
    call("accept_sec_context", context, credential, input(token), null, null, null, reply, null, null, null);
    return exported(context, reply);
  } finally {
    take(reply);
    release("delete_sec_context", context, null);
  }
}

/** May wait for the KDC, on a thread of libuv's pool. Like Java, it does not ask for mutual authentication. */
export async function initiate(principal: string | undefined, store: Store, service: string): Promise<Exported> {
  const [own, target, credential, context]: [Slot, Slot, Slot, Slot] = [[null], [null], [null], [null]];
  const token = output();
  try {
    own[0] = principal === undefined ? null : importName(principal);
    target[0] = importName(service);
    await callInBackground("acquire_cred_from", ...acquiring(own[0], Usage.initiate, store, credential));
    const wanted = [target[0], KERBEROS_V5, WANTS_INTEGRITY, 0];
    await callInBackground("init_sec_context", credential[0], context, ...wanted, null, null, null, token, null, null);
    return exported(context, token);
  } finally {
    take(token);
    release("delete_sec_context", context, null);
    release("release_cred", credential);
    for (const name of [own, target]) release("release_name", name);
  }
}

export function contextOf(initial: Buffer): SecurityContext {
  let state = initial;
  const using = (action: (context: Pointer, result: Output) => void): Buffer => {
    const [context, result]: [Slot, Output] = [[null], output()];
    try {
      call("import_sec_context", input(state), context);
      action(context[0], result);
      // It counts its messages.
      state = exportContext(context);
      return take(result);
    } finally {
      take(result);
      release("delete_sec_context", context, null);
    }
  };
  return {
    wrap: (message) => using((context, result) => call("wrap", context, 0, 0, input(message), null, result)),
    unwrap: (token) => using((context, result) => call("unwrap", context, input(token), result, null, null)),
  };
}

/** Empty if krb5.conf names none. */
export function defaultRealm(): string {
  const { krb5, koffi } = library();
  return withKrb5((context) => {
    const realm: Slot = [null];
    if (krb5.get_default_realm(context, realm) !== 0) return "";
    const text = koffi.decode.string(realm[0]);
    krb5.free_default_realm(context, realm[0]);
    return text;
  });
}

/** By the `[domain_realm]` section of krb5.conf, and else the default, as in Java. */
export function realmOf(host: string): string {
  const { krb5, koffi } = library();
  const mapped = withKrb5((context) => {
    const realms: Slot = [null];
    if (krb5.get_host_realm(context, host, realms) !== 0) return "";
    const first: string | null = koffi.decode(realms[0], "const char *");
    krb5.free_host_realm(context, realms[0]);
    return first;
  });
  return mapped || defaultRealm();
}

/** A value from the `[libdefaults]` section of krb5.conf. Empty if it has none. */
export function libraryDefault(key: string): string {
  const { krb5, koffi } = library();
  return withKrb5((context) => {
    const [profile, value]: [Slot, Slot] = [[null], [null]];
    if (krb5.get_profile(context, profile) !== 0) return "";
    krb5.profile_get_string(profile[0], "libdefaults", key, null, "", value);
    const text = value[0] ? koffi.decode.string(value[0]) : "";
    krb5.profile_release_string(value[0]);
    krb5.profile_release(profile[0]);
    return text;
  });
}

export function destroyCache(name: string): void {
  const { krb5 } = library();
  withKrb5((context) => {
    const cache: Slot = [null];
    if (krb5.cc_resolve(context, name, cache) === 0) krb5.cc_destroy(context, cache[0]);
  });
}

function withKrb5<Result>(action: (context: Pointer) => Result): Result {
  const { krb5 } = library();
  const context: Slot = [null];
  const status = krb5.init_context(context);
  if (status !== 0) throw new KerberosError(`${process.env.KRB5_CONFIG ?? "/etc/krb5.conf"} is not a valid krb5.conf`);
  try {
    return action(context[0]);
  } finally {
    krb5.free_context(context[0]);
  }
}

function acquiring(name: Pointer, usage: number, store: Store, credential: Slot): unknown[] {
  const elements = Object.entries(store).flatMap(([key, value]) => (value ? { key, value } : []));
  // Naming the one mechanism keeps out SPNEGO and whatever else the system has installed.
  const mechanisms = { count: 1, elements: KERBEROS_V5 };
  const from = elements.length > 0 ? { count: elements.length, elements } : null;
  return [name, 0, mechanisms, usage, from, credential, null, null];
}

function importName(principal: string): Pointer {
  const name: Slot = [null];
  call("import_name", input(Buffer.from(principal)), PRINCIPAL_NAME, name);
  return name[0];
}

function exported(context: Slot, token: Output): Exported {
  const [name, text]: [Slot, Output] = [[null], output()];
  try {
    call("inquire_context", context[0], name, null, null, null, null, null, null);
    call("display_name", name[0], text, null);
    return { principal: take(text).toString(), state: exportContext(context), token: take(token) };
  } finally {
    release("release_name", name);
  }
}

/** This ends the context in the library. */
function exportContext(context: Slot): Buffer {
  const state = output();
  call("export_sec_context", context, state);
  return take(state);
}

function input(bytes: Buffer) {
  return { length: bytes.length, value: bytes };
}

function output(): Output {
  return { length: 0, value: null };
}

/** Copies the bytes and frees them, so that a second call gives none. */
function take(buffer: Output): Buffer {
  const { koffi, gss } = library();
  if (!buffer.value) return Buffer.alloc(0);
  const bytes = Buffer.from(koffi.decode(buffer.value, "uint8_t", Number(buffer.length)));
  gss.release_buffer([0], buffer);
  buffer.value = null;
  return bytes;
}

function release(name: GssFunction, slot: Slot, ...rest: unknown[]): void {
  if (slot[0]) library().gss[name]([0], slot, ...rest);
}

/** Kerberos needs one token, so "continue" fails too, as do the notes that a token is old or repeated. */
function call(name: GssFunction, ...args: unknown[]): void {
  const minor: [number] = [0];
  const major = library().gss[name](minor, ...args);
  if (major !== 0) throw failure(major, minor[0]);
}

async function callInBackground(name: GssFunction, ...args: unknown[]): Promise<void> {
  const minor: [number] = [0];
  const major = await new Promise<number>((resolve, reject) => {
    library().gss[name].async(minor, ...args, (error: Error | null, status: number) => {
      return error ? reject(error) : resolve(status);
    });
  });
  if (major !== 0) throw failure(major, minor[0]);
}

function failure(major: number, minor: number): KerberosError {
  const describe = (status: number, type: number): string => {
    const text = output();
    library().gss.display_status([0], status, type, null, [0], text);
    return take(text).toString().slice(0, MAX_MESSAGE_LENGTH);
  };
  // The minor status is the telling one, but the library sometimes fills it with a code that means "none".
  const detail = minor === 0 ? "" : describe(minor, StatusType.minor).replace(/^(Success|Unknown (error|code).*)$/, "");
  return new KerberosError(detail || describe(major, StatusType.major), PASSING_FAILURES.has(minor | 0));
}
