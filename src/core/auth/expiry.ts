/** Four weeks. cert-manager renews a certificate 30 days before its end, and that is no cause for a notice. */
export const EXPIRY_NOTICE_MS = 28 * 86_400_000;

/** When the first certificate of each kind ends, in ms since 1970. Infinity where there is none. */
export type CertificateEnds = Readonly<Record<"member" | "authority" | "client", number>>;

const NAMES = {
  member: "this server's certificate",
  authority: "its authority's certificate",
  client: "the certificate of a client that its log names",
};

/** Undefined if the end is still far off. */
export function expiryNotice(what: string, endMs: number, nowMs: number): string | undefined {
  if (endMs - nowMs > EXPIRY_NOTICE_MS) return undefined;
  return `${what} ${endMs < nowMs ? "expired" : "expires"} on ${new Date(endMs).toISOString().slice(0, 10)}`;
}

export function expiryNotices(ends: CertificateEnds, nowMs: number): string[] {
  return (["member", "authority", "client"] as const).flatMap(
    (kind) => expiryNotice(NAMES[kind], ends[kind], nowMs) ?? [],
  );
}
