/** The functions of MIT's libgssapi_krb5 that we call, as gssapi.h and krb5.h declare them. */

import { randomBytes } from "node:crypto";
import { createRequire } from "node:module";
import { messageOf } from "../../../base/assert.ts";
import { KerberosError } from "../../../base/kerberos.ts";

/** An address in the library's memory. */
export type Pointer = bigint | null;

/** A gss_buffer_desc that the library fills in. */
export interface Output {
  length: number;
  value: Pointer;
}

export interface NativeFunction {
  (...args: unknown[]): number;
  async(...args: unknown[]): void;
}

const FILE = "libgssapi_krb5.so.2";

/** Each takes a place for the minor status first, which is left out here. */
const GSS_FUNCTIONS = {
  import_name: "Bytes *text, Oid *type, _Out_ void **name",
  display_name: "void *name, _Out_ Bytes *text, void *type",
  release_name: "_Inout_ void **name",
  acquire_cred_from: `void *name, uint32_t seconds, OidSet *mechanisms, int usage, Store *store,
    _Out_ void **credential, void *actualMechanisms, void *actualSeconds`,
  release_cred: "_Inout_ void **credential",
  init_sec_context: `void *credential, _Inout_ void **context, void *service, Oid *mechanism, uint32_t flags,
    uint32_t seconds, void *bindings, void *input, void *actualMechanism, _Out_ Bytes *output, void *actualFlags,
    void *actualSeconds`,
  accept_sec_context: `_Inout_ void **context, void *credential, Bytes *input, void *bindings, void *initiator,
    void *mechanism, _Out_ Bytes *output, void *flags, void *seconds, void *delegated`,
  inquire_context: `void *context, _Out_ void **initiator, void *acceptor, void *seconds, void *mechanism, void *flags,
    void *isLocal, void *isOpen`,
  export_sec_context: "_Inout_ void **context, _Out_ Bytes *output",
  import_sec_context: "Bytes *input, _Out_ void **context",
  delete_sec_context: "_Inout_ void **context, void *output",
  wrap: "void *context, int seals, uint32_t quality, Bytes *input, void *isSealed, _Out_ Bytes *output",
  unwrap: "void *context, Bytes *input, _Out_ Bytes *output, void *isSealed, void *quality",
  display_status: "uint32_t status, int type, void *mechanism, _Inout_ uint32_t *more, _Out_ Bytes *text",
  release_buffer: "Bytes *buffer",
};

const KRB5_FUNCTIONS = {
  init_context: "int32_t krb5_init_context(_Out_ void **context)",
  free_context: "void krb5_free_context(void *context)",
  get_default_realm: "int32_t krb5_get_default_realm(void *context, _Out_ void **realm)",
  free_default_realm: "void krb5_free_default_realm(void *context, void *realm)",
  get_host_realm: "int32_t krb5_get_host_realm(void *context, const char *host, _Out_ void **realms)",
  free_host_realm: "int32_t krb5_free_host_realm(void *context, void *realms)",
  get_profile: "int32_t krb5_get_profile(void *context, _Out_ void **profile)",
  profile_get_string: `long profile_get_string(void *profile, const char *section, const char *key, const char *subkey,
    const char *usual, _Out_ void **value)`,
  profile_release_string: "void profile_release_string(void *value)",
  profile_release: "void profile_release(void *profile)",
  cc_resolve: "int32_t krb5_cc_resolve(void *context, const char *name, _Out_ void **cache)",
  cc_destroy: "int32_t krb5_cc_destroy(void *context, void *cache)",
};

export type GssFunction = keyof typeof GSS_FUNCTIONS;

interface Library {
  readonly koffi: typeof import("koffi");
  readonly gss: Record<GssFunction, NativeFunction>;
  readonly krb5: Record<keyof typeof KRB5_FUNCTIONS, NativeFunction>;
}

let loaded: Library | undefined;

/** Nothing native is loaded before the first call. Throws KerberosError. */
export function library(): Library {
  try {
    loaded ??= load();
    return loaded;
  } catch (error) {
    const needs = `${FILE} (Debian's libgssapi-krb5-2, Red Hat's krb5-libs) and the optional npm package koffi`;
    throw new KerberosError(`Kerberos needs ${needs}: ${messageOf(error).split("\n", 1)[0]}`);
  }
}

function load(): Library {
  const koffi: Library["koffi"] = createRequire(import.meta.url)("koffi");
  // `deep` lets the library use the system's OpenSSL, and not the other version that Node exports. It would also get
  // libc's `free`, and crash on giving it what a preloaded allocator, such as jemalloc, has handed out.
  const file = koffi.load(FILE, { deep: usesLibcAllocator(koffi) });
  // Koffi's names of types are shared by the whole process, which may load this module again, as Jest does.
  const prefix = `Zabra${randomBytes(8).toString("hex")}`;
  const prefixed = (text: string): string => text.replace(/\b(Bytes|Oid|OidSet|Store)\b/g, `${prefix}$&`);
  koffi.struct(`${prefix}Bytes`, { length: "size_t", value: "void *" });
  const oid = koffi.struct(`${prefix}Oid`, { length: "uint32_t", elements: "void *" });
  koffi.struct(`${prefix}OidSet`, { count: "size_t", elements: koffi.pointer(oid) });
  const entry = koffi.struct({ key: "const char *", value: "const char *" });
  koffi.struct(`${prefix}Store`, { count: "uint32_t", elements: koffi.pointer(entry) });
  const bind = <Name extends string>(table: Record<Name, string>, declare: (name: string, text: string) => string) =>
    Object.fromEntries(
      Object.entries<string>(table).map(([name, text]) => [name, file.func(declare(name, text))]),
    ) as unknown as Record<Name, NativeFunction>;
  return {
    koffi,
    gss: bind(GSS_FUNCTIONS, (name, text) => `uint32_t gss_${name}(_Out_ uint32_t *minor, ${prefixed(text)})`),
    krb5: bind(KRB5_FUNCTIONS, (_, text) => text),
  };
}

function usesLibcAllocator(koffi: Library["koffi"]): boolean {
  const [process, libc] = [null, "libc.so.6"].map((file) => koffi.address(koffi.load(file).symbol("free")));
  return process === libc;
}
