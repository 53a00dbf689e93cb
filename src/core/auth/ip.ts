/** The `ip` scheme. Its grammar is IPAuthenticationProvider's: decimal even with leading zeros, and no mixed forms. */

interface Range {
  readonly bytes: readonly number[];
  readonly bits: number;
}

export function isIpRange(text: string): boolean {
  return parseRange(text) !== undefined;
}

/** `range` is an address, with or without "/bits". */
export function isInIpRange(address: string, range: string): boolean {
  const allowed = parseRange(range);
  const bytes = parseAddress(address);
  if (!allowed || bytes?.length !== allowed.bytes.length) return false;
  return allowed.bytes.every((byte, index) => {
    const ignoredBits = Math.min(8, Math.max(0, 8 * (index + 1) - allowed.bits));
    return (byte ^ (bytes[index] ?? 0)) >> ignoredBits === 0;
  });
}

/** A socket's address as Java writes it: IPv6 with all eight groups, and a mapped IPv4 address as plain IPv4. */
export function canonicalIp(address: string): string {
  const plain = address.replace(/^::ffff:(?=\d+\.)|%.*/g, "");
  const groups = plain.includes(":") ? parseGroups(plain) : undefined;
  return groups?.map((group) => group.toString(16)).join(":") ?? plain;
}

function parseRange(text: string): Range | undefined {
  const [address = "", mask, extra] = text.split("/", 3);
  const bytes = parseAddress(address);
  if (!bytes || extra !== undefined) return undefined;
  const bits = mask === undefined ? 8 * bytes.length : decimal(mask);
  return bits <= 8 * bytes.length ? { bytes, bits } : undefined;
}

function parseAddress(text: string): number[] | undefined {
  if (text.includes(":")) return parseGroups(text)?.flatMap((group) => [group >> 8, group & 0xff]);
  const bytes = text.split(".", 5).map(decimal);
  return bytes.length === 4 && bytes.every((byte) => byte <= 0xff) ? bytes : undefined;
}

function parseGroups(text: string): number[] | undefined {
  const [head = [], tail, extra] = text.split("::", 3).map((half) => (half === "" ? [] : half.split(":", 9)));
  const missing = 8 - head.length - (tail?.length ?? 0);
  if (extra || (tail ? missing < 1 : missing !== 0)) return undefined;
  const groups = [...head, ...Array<string>(missing).fill("0"), ...(tail ?? [])];
  if (!groups.every((group) => /^[\da-f]{1,4}$/i.test(group))) return undefined;
  return groups.map((group) => Number.parseInt(group, 16));
}

function decimal(text: string): number {
  return /^\+?\d+$/.test(text) ? Number(text) : Number.NaN;
}
