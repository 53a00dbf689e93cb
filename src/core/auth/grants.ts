import { createHash } from "node:crypto";
import type { Identity } from "../../protocol/records.ts";
import { isSameBytes, SLASH, Span } from "../../protocol/span.ts";
import { isSuper } from "./acl.ts";
import { ANYONE, GRANTS_PATH, ISSUED_UNIT, type User } from "./users.ts";

/**
 * What grants leave open at a path. Each level includes those before it, and the node's ACL must allow the operation
 * too. `way` holds above a grant: such a node shows only that it exists, and which of its children lead to a grant.
 */
export const Level = { none: 0, way: 1, read: 2, write: 3 } as const;

export const GRANTS_NODE = Span.of(GRANTS_PATH);

interface Subtree {
  /** Empty for the root. */
  readonly top: Span;
  readonly level: number;
}

/** What a caller may do. The first subtree that holds a path decides. */
interface Rights {
  readonly users: readonly User[];
  readonly subtrees: readonly Subtree[];
}

const OF_STRANGER = rightsOf([]);
const OF_OPERATOR: Rights = { users: [], subtrees: [subtree("/", Level.write)] };

/** Who may reach which subtrees. It never changes: a new list of users makes a new one. */
export class Grants {
  /** By scheme, then by id. */
  private readonly owners = new Map<string, Map<string, User>>();
  private readonly anyone: User | undefined;
  private readonly byUser = new Map<User, Rights>();
  /** A connection's requests come in runs, and its identities are never changed in place. */
  private lastIdentities: readonly Identity[] | undefined;
  private lastRights = OF_STRANGER;

  constructor(readonly users: readonly User[]) {
    this.anyone = users.find(({ name, grants }) => name === ANYONE && grants.length > 0);
    for (const user of users) {
      for (const { scheme, id } of [...user.identities, ...(user.passwordHash ? [passwordIdentity(user)] : [])]) {
        this.owners.set(scheme, (this.owners.get(scheme) ?? new Map()).set(id, user));
      }
    }
  }

  /** It depends on no node, so a refusal tells nothing of the tree. An operator has every right. */
  levelOf(identities: readonly Identity[], path: Span): number {
    const { subtrees } = this.rightsFor(identities);
    for (let at = 0; at < subtrees.length; at++) {
      const { top, level } = subtrees[at] as Subtree;
      if (isWithin(path, top)) return level;
    }
    return topsBelow(subtrees, path).length > 0 ? Level.way : Level.none;
  }

  /** The first user that the identities prove, or else `anyone` if that has a grant. An operator is no user. */
  userOf(identities: readonly Identity[]): User | undefined {
    return this.rightsFor(identities).users[0];
  }

  /** For a record of who did something. An operator and `anyone` have none. */
  nameOf(identities: readonly Identity[]): string | undefined {
    const name = this.userOf(identities)?.name;
    return name === ANYONE ? undefined : name;
  }

  /** Whether one of them is a certificate or a password that was made for a user, who no longer has it. */
  isRemoved(identities: readonly Identity[]): boolean {
    return identities.some((identity) => isIssued(identity) && !this.ownerOf(identity));
  }

  /** The names below a path that lead to a grant. They may have no node. */
  namesOnWay(identities: readonly Identity[], path: Span): Set<string> {
    const depth = path.length > 1 ? path.toString().split("/").length : 1;
    const below = topsBelow(this.rightsFor(identities).subtrees, path);
    return new Set(below.flatMap(({ top }) => top.toString().split("/")[depth] ?? []));
  }

  private ownerOf({ scheme, id }: Identity): User | undefined {
    return this.owners.get(scheme)?.get(id);
  }

  private rightsFor(identities: readonly Identity[]): Rights {
    if (identities !== this.lastIdentities) {
      this.lastRights = identities.some(isSuper) ? OF_OPERATOR : this.findRights(identities);
      this.lastIdentities = identities;
    }
    return this.lastRights;
  }

  /** Nearly every caller is one user, with what `anyone` has. Those rights are made once. */
  private findRights(identities: readonly Identity[]): Rights {
    const users: User[] = [];
    for (const identity of identities) {
      const user = this.ownerOf(identity);
      if (user && !users.includes(user)) users.push(user);
    }
    const isSeveral = users.length > 1;
    if (this.anyone && (users.length > 0 || !this.isRemoved(identities))) users.push(this.anyone);
    const [first] = users;
    if (!first) return OF_STRANGER;
    if (isSeveral) return rightsOf(users);
    const rights = this.byUser.get(first) ?? rightsOf(users);
    this.byUser.set(first, rights);
    return rights;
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
function rightsOf(users: readonly User[]): Rights {
  const grants = users.flatMap((user) => user.grants);
  const granted = (access: string, level: number): Subtree[] =>
    grants.filter((grant) => grant.access === access).map(({ path }) => subtree(path, level));
  const hasRoot = grants.some(({ path }) => path === "/");
  const subtrees = [
    ...(hasRoot ? [subtree(GRANTS_PATH, Level.none), subtree("/zookeeper", Level.read)] : []),
    ...granted("rw", Level.write),
    ...granted("r", Level.read),
    ...grants.map(({ path }) => subtree(`/zookeeper/quota${path}`, Level.read)),
    ...(grants.length > 0 ? [subtree("/zookeeper/config", Level.read)] : []),
  ];
  return { users, subtrees };
}

function subtree(path: string, level: number): Subtree {
  return { top: Span.of(path.replace(/\/$/, "")), level };
}

function topsBelow(subtrees: readonly Subtree[], path: Span): readonly Subtree[] {
  return path.length === 1 && path.bytes[path.start] === SLASH
    ? subtrees
    : subtrees.filter(({ top }) => isWithin(top, path));
}

/** Whether the path is `top` or lies below it. An empty `top` is the root. */
function isWithin(path: Span, top: Span): boolean {
  const length = top.end - top.start;
  const end = path.start + length;
  const endsName = end === path.end || (end < path.end && path.bytes[end] === SLASH);
  return length === 0 || (endsName && isSameBytes(path, path.start, top, top.start, length));
}
