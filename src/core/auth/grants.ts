import { createHash } from "node:crypto";
import type { Identity } from "../../protocol/records.ts";
import { SLASH, Span } from "../../protocol/span.ts";
import { isSuper } from "./acl.ts";
import { ANYONE, GRANTS_PATH, ISSUED_UNIT, type User } from "./users.ts";

/**
 * What grants leave open at a path. Each level includes those before it, and the node's ACL must allow the operation
 * too. `way` holds above a grant: such a node shows only that it exists, and which of its children lead to a grant.
 */
export const Level = { none: 0, way: 1, read: 2, write: 3 } as const;

export const GRANTS_NODE = Span.of(GRANTS_PATH);
const SYSTEM = Span.of("/zookeeper");

interface Subtree {
  /** Empty for the root. */
  readonly top: Span;
  readonly level: number;
}

interface Holder {
  readonly user: User;
  readonly subtrees: readonly Subtree[];
}

/** Who may reach which subtrees. It never changes: a new list of users makes a new one. */
export class Grants {
  /** By scheme, then by id. */
  private readonly holders = new Map<string, Map<string, Holder>>();
  private readonly anyone: Holder | undefined;

  constructor(readonly users: readonly User[]) {
    for (const user of users) {
      const holder = { user, subtrees: subtreesOf(user) };
      if (user.name === ANYONE && user.grants.length > 0) this.anyone = holder;
      for (const { scheme, id } of [...user.identities, ...(user.passwordHash ? [passwordIdentity(user)] : [])]) {
        this.holders.set(scheme, (this.holders.get(scheme) ?? new Map()).set(id, holder));
      }
    }
  }

  /** It depends on no node, so a refusal tells nothing of the tree. An operator has every right. */
  levelOf(identities: readonly Identity[], path: Span): number {
    let level: number = Level.none;
    for (const identity of identities) {
      if (isSuper(identity)) return Level.write;
      const holder = this.holderOf(identity);
      if (holder) level = Math.max(level, levelIn(holder, path));
    }
    if (this.anyone && level < Level.write && !this.isRemoved(identities)) {
      level = Math.max(level, levelIn(this.anyone, path));
    }
    if (level < Level.read || !isWithin(path, SYSTEM)) return level;
    return isWithin(path, GRANTS_NODE) ? Level.none : Level.read;
  }

  /** The first user that the identities prove, or else `anyone` if that has a grant. */
  userOf(identities: readonly Identity[]): User | undefined {
    return this.holdersOf(identities)[0]?.user;
  }

  /** For a record of who did something. An operator and `anyone` have none. */
  nameOf(identities: readonly Identity[]): string | undefined {
    const name = identities.some(isSuper) ? undefined : this.userOf(identities)?.name;
    return name === ANYONE ? undefined : name;
  }

  /** Whether one of them is a certificate or a password that was made for a user, who no longer has it. */
  isRemoved(identities: readonly Identity[]): boolean {
    return identities.some((identity) => isIssued(identity) && !this.holderOf(identity));
  }

  /** The names below a path that lead to a grant. They may have no node. */
  namesOnWay(identities: readonly Identity[], path: Span): Set<string> {
    const tops = this.holdersOf(identities).flatMap(({ subtrees }) => subtrees.map(({ top }) => top));
    const depth = path.length > 1 ? path.toString().split("/").length : 1;
    return new Set(tops.flatMap((top) => (isWithin(top, path) && top.toString().split("/")[depth]) || []));
  }

  private holderOf({ scheme, id }: Identity): Holder | undefined {
    return this.holders.get(scheme)?.get(id);
  }

  private holdersOf(identities: readonly Identity[]): Holder[] {
    const anyone = this.isRemoved(identities) ? undefined : this.anyone;
    return [...identities.map((identity) => this.holderOf(identity)), anyone].filter((each) => each !== undefined);
  }
}

/** What a login with a stored password proves. It differs for each password, so an old login fits no later user. */
export function passwordIdentity({ name, passwordHash = "" }: User): Identity {
  return { scheme: "password", id: `${name}:${createHash("sha256").update(passwordHash).digest("base64")}` };
}

function isIssued({ scheme, id }: Identity): boolean {
  return scheme === "password" || (scheme === "x509" && id.includes(`OU=${ISSUED_UNIT}`));
}

/** A grant also shows its subtree's quota, and the members, which clients follow. */
function subtreesOf({ grants }: User): Subtree[] {
  const subtree = (path: string, level: number): Subtree => ({ top: Span.of(path.replace(/\/$/, "")), level });
  return [
    ...grants.map(({ path, access }) => subtree(path, access === "rw" ? Level.write : Level.read)),
    ...grants.map(({ path }) => subtree(`/zookeeper/quota${path}`, Level.read)),
    ...(grants.length > 0 ? [subtree("/zookeeper/config", Level.read)] : []),
  ].sort((a, b) => b.level - a.level);
}

/** The subtrees come with the highest level first. */
function levelIn({ subtrees }: Holder, path: Span): number {
  for (const { top, level } of subtrees) if (isWithin(path, top)) return level;
  return subtrees.some(({ top }) => isWithin(top, path)) ? Level.way : Level.none;
}

/** Whether the path is `top` or lies below it. The root is "/" or empty. */
function isWithin(path: Span, top: Span): boolean {
  const { length } = top;
  if (length === 0 || (length === 1 && top.bytes[top.start] === SLASH)) return true;
  return path.startsWith(top) && (path.length === length || path.bytes[path.start + length] === SLASH);
}
