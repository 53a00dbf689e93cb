/** Seeded requests over a few names, so that they often meet. Some are invalid on purpose. */

import { createHash } from "node:crypto";
import { CreateMode, Op, Permission } from "../../src/protocol/codes.ts";
import type { Acl } from "../../src/protocol/records.ts";
import type { CreateRequest, MultiPart, Request } from "../../src/protocol/requests.ts";
import type { SimRandom } from "../sim/random.ts";
import { OPEN_ACL } from "./wire.ts";

const NAMES = ["a", "b", "c", "__proto__", "é漢"];
const BAD_PATHS = [
  "a",
  "a/b",
  "/a/",
  "//",
  "//a",
  "/a//b",
  "/.",
  "/a/..",
  "/a/./b",
  "/a\0",
  "/a/\x01",
  "/\ufff1",
  "/\ue000",
];
const ODD_PATHS = ["/", "/zookeeper", "/zookeeper/quota", "/.a", "/a/...", "/a b"];
const HOUR_MS = 3_600_000n;

export const USERS = ["ann:secret", "bob:other"];

export function digestId(user: string) {
  return `${user.split(":")[0]}:${createHash("sha1").update(user).digest("base64")}`;
}

const IDS: [scheme: string, id: string][] = [
  ["world", "anyone"],
  ["world", "anyone"],
  ["auth", ""],
  ["ip", "127.0.0.1"],
  ["ip", "10.0.0.0/8"],
  ...USERS.map((user): [string, string] => ["digest", digestId(user)]),
];
const BAD_IDS: [scheme: string, id: string][] = [
  ["world", "nobody"],
  ["digest", "no-colon"],
  ["ip", "not-an-address"],
  ["unknown", "x"],
];

export class RandomRequests {
  /** Paths that the caller has seen made, such as sequential ones. */
  private readonly known: string[] = [];

  constructor(private readonly random: SimRandom) {}

  remember(path: string) {
    if (this.known.push(path) > 30) this.known.shift();
  }

  path(): string {
    const { random } = this;
    if (random.chance(0.04)) return random.pick(BAD_PATHS);
    if (random.chance(0.03)) return random.pick(ODD_PATHS);
    if (this.known.length > 0 && random.chance(0.35)) return random.pick(this.known);
    const depth = random.pick([1, 1, 1, 2, 2, 3]);
    return Array.from({ length: depth }, () => `/${random.pick(NAMES)}`).join("");
  }

  write(): Request {
    const { random } = this;
    if (random.chance(0.15)) {
      return { op: Op.multi, parts: Array.from({ length: random.pick([0, 1, 1, 2, 2, 3, 5]) }, () => this.part()) };
    }
    if (random.chance(0.1)) {
      const path = this.path();
      // A closed root would turn the rest of the run into NoAuth.
      const acl = path === "/" || path === "/zookeeper" ? OPEN_ACL : this.acl();
      return { op: Op.setACL, path, acl, version: this.version() };
    }
    return this.change();
  }

  private part(): MultiPart {
    return this.random.chance(0.2) ? { op: Op.check, path: this.path(), version: this.version() } : this.change();
  }

  private change(): MultiPart {
    const roll = this.random.fraction();
    if (roll < 0.45) return this.create();
    if (roll < 0.7) return { op: Op.setData, path: this.path(), data: this.data(), version: this.version() };
    return { op: Op.delete, path: this.path(), version: this.version() };
  }

  private create(): CreateRequest {
    const { random } = this;
    const request = { path: this.path(), data: this.data(), acl: this.acl() };
    if (random.chance(0.08)) return { ...request, op: Op.createContainer, flags: CreateMode.container };
    if (random.chance(0.08)) {
      const ttlMs = random.pick([HOUR_MS, HOUR_MS, 2n ** 40n - 1n, 2n ** 40n, 0n]);
      return { ...request, op: Op.createTTL, flags: random.pick([5, 5, 5, 6, 0, 9]), ttlMs };
    }
    const flags = random.chance(0.02) ? random.pick([5, 7, -1]) : random.pick([0, 0, 0, 0, 0, 0, 1, 1, 2, 3]);
    return { ...request, op: random.pick([Op.create, Op.create2]), flags };
  }

  private data() {
    const { random } = this;
    return random.chance(0.05)
      ? null
      : random.bytes(random.chance(0.05) ? random.between(200, 1500) : random.between(0, 20));
  }

  private version() {
    return this.random.pick([-1, -1, -1, -1, 0, 0, 1, 2, -2]);
  }

  private acl(): Acl[] {
    const { random } = this;
    if (random.chance(0.75)) return OPEN_ACL;
    return Array.from({ length: random.pick([0, 1, 1, 2, 2, 2, 3, 3, 4]) }, () => {
      const [scheme, id] = random.pick(random.chance(0.05) ? BAD_IDS : IDS);
      return { perms: random.chance(0.6) ? Permission.all : random.between(0, Permission.all), scheme, id };
    });
  }
}
