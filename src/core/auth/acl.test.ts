import fc from "fast-check";
import { expect, test } from "vitest";
import { isSameSecret } from "../../base/secrets.ts";
import { Permission } from "../../protocol/codes.ts";
import { defaultConfig } from "../config/config.ts";
import { defaultSecurity } from "../config/read-security.ts";
import { isAllowed, resolveAcl } from "./acl.ts";
import { isInIpRange } from "./ip.ts";
import { userOf } from "./schemes.ts";

const everyScheme = defaultConfig({
  security: defaultSecurity({ schemes: new Set(["ip", "digest", "sasl", "x509"]) }),
});
const entry = (text) => ({ perms: Permission.read, scheme: text.split(":")[0], id: text.replace(/^\w+:/, "") });

test.each([
  ["world:anyone", "ip:10.0.0.1", true],
  ["ip:10.0.0.0/8", "ip:10.1.2.3", true],
  ["ip:10.0.0.0/16", "ip:10.1.2.3", false],
  ["ip:fe80::/10", "ip:febf:0:0:0:0:0:0:1", true],
  ["ip:::/0", "ip:10.1.2.3", false],
  ["digest:a:hash", "digest:a:hash", true],
  ["digest:a:hash", "digest:a:hasH", false],
  ["sasl:a", "sasl:super", true],
  ["digest:a:hash", "sasl:super", false],
  ["x509:CN=a", "sasl:CN=a", false],
  ["x509:CN=a", "super:", true],
])("%s lets in %s: %s", (allowed, held, expected) => {
  expect(isAllowed([entry(allowed)], Permission.read, [entry(held)], everyScheme.security)).toBe(expected);
  expect(isAllowed([entry(allowed)], Permission.write, [entry(held)], everyScheme.security)).toBe(held === "super:");
});

test.each([
  "world:me",
  "digest:a",
  "digest:a:b:c",
  "ip:host",
  "ip:1.2.3.4/33",
  "x509:a",
  "sasl:a@b@c",
  "super:",
  "auth:",
])("%s is not a valid ACL", (text) =>
  expect(resolveAcl([entry("world:anyone"), entry(text)], [entry("ip:1.2.3.4")], everyScheme)).toBeUndefined(),
);

test("auth stands for the proven identities, repeats go, and a scheme must be in force", () => {
  const held = ["ip:1.2.3.4", "digest:a:hash", "super:", "sasl:b"].map(entry);
  expect(resolveAcl(["auth:", "auth:"].map(entry), held, everyScheme)).toEqual([held[1], held[3]]);
  expect(resolveAcl([entry("auth:")], held, defaultConfig())).toEqual([held[1]]);
  expect(resolveAcl([held[3]], held, defaultConfig())).toBeUndefined();
  expect(resolveAcl([], held, everyScheme)).toBeUndefined();
  expect(held.map(userOf)).toEqual(["1.2.3.4", "a", "", "b"]);
});

test("an address is in a range if their leading bits agree", () => {
  const dotted = (number) => [24, 16, 8, 0].map((shift) => (number >>> shift) & 0xff).join(".");
  const property = fc.property(fc.integer(), fc.nat(31), fc.nat(32), (address, flipped, bits) => {
    return isInIpRange(dotted(address), `${dotted(address ^ (1 << (31 - flipped)))}/${bits}`) === flipped >= bits;
  });
  fc.assert(property, { seed: 1, numRuns: 500 });
});

test("a secret equals only itself", () => {
  const text = fc.string({ unit: fc.constantFrom("a", "\0"), maxLength: 4 });
  const property = fc.property(text, text, (guess, secret) => isSameSecret(guess, secret) === (guess === secret));
  fc.assert(property, { seed: 1, numRuns: 500 });
});
