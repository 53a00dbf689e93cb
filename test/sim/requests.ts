import { CreateMode, Op, Permission } from "../../src/protocol/codes.ts";
import type { Acl, Identity } from "../../src/protocol/records.ts";
import type { MultiPart, Request } from "../../src/protocol/requests.ts";
import { addressOfClient, digestOf, IP_RANGES, OPEN_ACL, USERS } from "./checks/access.ts";
import { INVALID_PATH, type State } from "./checks/model.ts";
import { quotaPaths } from "./checks/quotas.ts";
import type { SimRandom } from "./random.ts";

/** Few, so that clients collide. */
const PATHS = ["/a", "/a", "/b", "/c", "/a/x", "/a/y", "/b/x", "/c/x", "/a/x/z"];

const GRANTEES: readonly Identity[] = [
  { scheme: "world", id: "anyone" },
  { scheme: "auth", id: "" },
  ...USERS.map((user) => ({ scheme: "digest", id: digestOf(user) })),
  ...[addressOfClient(1), addressOfClient(2), ...Object.keys(IP_RANGES)].map((id) => ({ scheme: "ip", id })),
];

/** What one client likes to ask for. */
export interface Habits {
  /** Without ephemerals a local session stays local. */
  readonly makesEphemerals: boolean;
  /** The share of its ACLs that keep someone out. */
  readonly secrecy: number;
  readonly setsQuotas: boolean;
}

/** Makes up one client's requests, mostly about nodes that it has reason to think are there. */
export class RequestPicker {
  constructor(
    private readonly random: SimRandom,
    private readonly habits: Habits,
    private readonly known: () => State,
  ) {}

  write(): Request {
    const { random } = this;
    const roll = random.fraction();
    if (roll < 0.15) return { op: Op.multi, parts: this.several(() => this.part(true)) };
    if (roll < 0.2) return { op: Op.setACL, path: this.path(), acl: this.acl(), version: random.pick([-1, -1, 0, 1]) };
    return roll < 0.26 && this.habits.setsQuotas ? this.quotaChange() : this.part(false);
  }

  read(mayWatch: boolean): Request {
    const { random } = this;
    const roll = random.fraction();
    if (roll < 0.75) {
      const op = random.pick([Op.getData, Op.getData, Op.exists, Op.getChildren, Op.getChildren2]);
      return { op, path: this.path(), watch: mayWatch && random.chance(0.5) };
    }
    if (roll < 0.87) return { op: random.pick([Op.getACL, Op.getACL, Op.getAllChildrenNumber]), path: this.path() };
    if (roll < 0.91) return { op: Op.getEphemerals, path: random.pick(["/", "/a", "/b/"]) };
    if (roll < 0.93) return { op: Op.whoAmI };
    const part = (): MultiPart => ({ op: random.pick([Op.getData, Op.getChildren]), path: this.path(), watch: false });
    return { op: Op.multiRead, parts: this.several(part) };
  }

  /** The read with the longest answer. */
  largestRead(): Request {
    const nodes = [...this.known().nodes].filter(([path]) => /^\/[abc]/.test(path));
    const [path = "/a"] = nodes.sort(([, a], [, b]) => b.data.length - a.data.length)[0] ?? [];
    return { op: Op.getData, path, watch: false };
  }

  watchChange(): Request {
    const { random } = this;
    const path = random.pick(PATHS);
    if (random.chance(0.5)) return { op: Op.addWatch, path, mode: random.between(0, 1) };
    return { op: random.pick([Op.checkWatches, Op.removeWatches]), path, mode: random.pick([1, 2, 3, 3, 3, 4, 5]) };
  }

  private several(pick: () => MultiPart): MultiPart[] {
    return Array.from({ length: this.random.between(1, 4) }, pick);
  }

  private part(mayCheck: boolean): MultiPart {
    const { random } = this;
    const roll = random.fraction();
    if (roll < 0.35) return this.create();
    const path = random.chance(0.01) ? INVALID_PATH : this.path();
    const version = random.chance(0.7) ? -1 : (this.known().nodes.get(path)?.version ?? 0);
    if (roll < 0.6) return { op: Op.delete, path, version };
    if (roll < 0.7 && mayCheck) return { op: Op.check, path, version };
    return { op: Op.setData, path, data: this.data(), version };
  }

  private create(): MultiPart {
    const { random } = this;
    const fields = {
      path: random.chance(0.01) ? INVALID_PATH : random.pick(PATHS),
      data: this.data(),
      acl: this.acl(),
    };
    const flags = random.pick(this.habits.makesEphemerals ? [0, 0, 0, 1, 1, 2, 3, 4, 5] : [0, 0, 0, 2, 4, 5]);
    if (flags === CreateMode.container) return { op: Op.createContainer, ...fields, flags };
    if (flags !== CreateMode.persistentWithTtl) return { op: random.pick([Op.create, Op.create2]), ...fields, flags };
    return { op: Op.createTTL, ...fields, flags, ttlMs: BigInt(random.between(1, 1000)) };
  }

  /** Sets a quota, as zkCli's setquota does, or now and then removes one. */
  private quotaChange(): Request {
    const { random } = this;
    const paths = quotaPaths(random.pick(PATHS));
    if (this.known().nodes.has(paths[0]) && random.chance(0.3)) {
      return { op: Op.multi, parts: paths.reverse().map((path) => ({ op: Op.delete, path, version: -1 })) };
    }
    const limits = random.pick([
      `count=${random.between(1, 3)},bytes=-1`,
      `count=-1,bytes=-1=;countHardLimit=${random.between(1, 3)}`,
      `count=-1,bytes=-1=;byteHardLimit=${random.between(5, 30)}`,
    ]);
    const texts = ["", limits, "count=0,bytes=0"];
    const create = (path: string, index: number): MultiPart => {
      return { op: Op.create, path, data: Buffer.from(texts[index] ?? ""), acl: OPEN_ACL, flags: 0 };
    };
    return { op: Op.multi, parts: paths.map(create) };
  }

  /** The nodes of the lock and of quotas are left alone. */
  private path(): string {
    const { random } = this;
    const known = random.pick([...this.known().nodes.keys()]);
    return /^\/[abc]/.test(known) && random.chance(0.8) ? known : random.pick(PATHS);
  }

  private data(): Buffer {
    const { random } = this;
    const length = random.chance(0.02) ? random.between(500, 5000) : random.between(0, 12);
    return Buffer.alloc(length, random.between(0, 255));
  }

  /** An empty one is invalid. */
  private acl(): readonly Acl[] {
    const { random } = this;
    if (!random.chance(this.habits.secrecy)) return OPEN_ACL;
    const grantees = random.shuffled(GRANTEES).slice(0, random.chance(0.03) ? 0 : random.between(1, 3));
    return grantees.map((grantee) => ({ ...grantee, perms: random.pick([Permission.all, random.between(1, 30)]) }));
  }
}
