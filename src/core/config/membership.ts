import { hexDigits } from "../../base/zxid.ts";
import { type Member, MembershipError, memberText, parseMember, parseWhole } from "./member.ts";
import { parseProperties } from "./properties.ts";

/** A session id has one byte for the id of its server. */
export const MAX_MEMBERS = 255;

/** Members, and as many servers again that wait to be added. */
export const MAX_SERVERS = 512;

/** `group.N` and `weight.N` lines, both by server id. */
interface Hierarchy {
  readonly groupOf: ReadonlyMap<number, number>;
  readonly weights: ReadonlyMap<number, number>;
}

/** Voters' weights within one group, and the weight that a majority of that group must exceed. */
interface Group {
  readonly weights: ReadonlyMap<number, number>;
  readonly half: number;
}

export function isMembershipKey(key: string): boolean {
  return /^(server|group|weight)\./.test(key);
}

/** Who is in the ensemble, and which sets of them are quorums. Immutable. */
export class Membership {
  readonly version: bigint;
  readonly members: ReadonlyMap<number, Member>;
  /** In rising order. */
  readonly voters: readonly number[];
  readonly #hierarchy: Hierarchy | undefined;
  /** Without those of no weight. A plain majority is one group of equal weights. */
  readonly #groups: readonly Group[];
  #text: string | undefined;
  #shape: string | undefined;

  private constructor(members: readonly Member[], hierarchy: Hierarchy | undefined, version: bigint) {
    if (members.length > MAX_MEMBERS) throw new MembershipError(`server.N: there are more than ${MAX_MEMBERS} members`);
    this.version = version;
    this.members = new Map(members.map((member) => [member.id, member]));
    this.voters = members
      .filter((member) => member.role === "participant")
      .map((member) => member.id)
      .sort((a, b) => a - b);
    this.#hierarchy = hierarchy;
    this.#groups = hierarchy ? weighGroups(hierarchy, this.voters) : [groupOf(this.voters, () => 1)];
  }

  /** Reads `server.N`, `group.N`, `weight.N` and `version` lines. */
  static parse(text: string): Membership {
    return Membership.fromEntries(parseProperties(text));
  }

  static fromEntries(entries: Iterable<readonly [string, string]>): Membership {
    const members = new Map<number, Member>();
    const groupOf = new Map<number, number>();
    const weights = new Map<number, number>();
    let version = 0n;
    for (const [key, value] of entries) {
      if (key === "version") {
        if (!/^[0-9a-f]{1,16}$/i.test(value)) throw new MembershipError("version: it is not a hexadecimal number");
        version = BigInt.asIntN(64, BigInt(`0x${value}`));
        continue;
      }
      if (!isMembershipKey(key)) throw new MembershipError(`${key}: only server.N, group.N and weight.N belong here`);
      const id = parseWhole(key, key.slice(key.indexOf(".") + 1));
      if (key.startsWith("server.")) {
        if (members.has(id)) throw new MembershipError(`${key}: server ${id} is listed twice`);
        members.set(id, parseMember(id, value));
      } else if (key.startsWith("weight.")) {
        weights.set(id, parseWhole(key, value));
      } else {
        for (const server of value.split(":").map((part) => parseWhole(key, part))) {
          if (groupOf.has(server)) throw new MembershipError(`${key}: server ${server} is in two groups`);
          groupOf.set(server, id);
        }
      }
    }
    if (groupOf.size === 0 && weights.size === 0) return new Membership([...members.values()], undefined, version);
    for (const { id, role } of members.values()) {
      if (role === "participant" && !weights.has(id)) weights.set(id, 1);
    }
    return new Membership([...members.values()], { groupOf, weights }, version);
  }

  /** Members whose quorum is a plain majority. */
  static of(members: Iterable<Member>, version = 0n): Membership {
    return new Membership([...members], undefined, version);
  }

  get hasGroups(): boolean {
    return this.#hierarchy !== undefined;
  }

  isVoter(id: number): boolean {
    return this.members.get(id)?.role === "participant";
  }

  canLead(id: number): boolean {
    return this.isVoter(id) && (this.#hierarchy?.weights.get(id) ?? 1) > 0;
  }

  /** Whether these distinct ids hold most of the weight in most of the groups. Only voters count. */
  isQuorum(ids: readonly number[]): boolean {
    let groupsWon = 0;
    for (const group of this.#groups) {
      let weight = 0;
      for (const id of ids) weight += group.weights.get(id) ?? 0;
      if (weight > group.half) groupsWon++;
    }
    return groupsWon * 2 > this.#groups.length;
  }

  /** Who is a member, in which role, and with what weight. Two memberships that differ only in addresses have the same. */
  get shape(): string {
    if (this.#shape) return this.#shape;
    const roles = [...this.members.values()].map(({ id, role }) => `server.${id}=${role}`);
    const groups = [...(this.#hierarchy?.groupOf ?? [])].map(([id, group]) => `group of ${id}=${group}`);
    const weights = [...(this.#hierarchy?.weights ?? [])].map(([id, weight]) => `weight.${id}=${weight}`);
    this.#shape = [...roles, ...groups, ...weights].sort().join();
    return this.#shape;
  }

  /** The members keep their roles. */
  withAddresses(sourceOf: (id: number) => Member | undefined): Membership {
    const members = [...this.members.values()].map((member) => ({
      ...(sourceOf(member.id) ?? member),
      role: member.role,
    }));
    return new Membership(members, this.#hierarchy, this.version);
  }

  withVersion(version: bigint): Membership {
    return new Membership([...this.members.values()], this.#hierarchy, version);
  }

  /** The text of QuorumVerifier.toString, which peers exchange and /zookeeper/config holds. */
  toString(): string {
    this.#text ??= this.#format();
    return this.#text;
  }

  #format(): string {
    const lines = inJavaOrder(this.members).map(([id, member]) => `server.${id}=${memberText(member)}`);
    if (this.#hierarchy) {
      const groups = serversByGroup(inJavaOrder(this.#hierarchy.groupOf));
      for (const [group, servers] of inJavaOrder(groups)) lines.push(`group.${group}=${servers.join(":")}`);
      for (const [id, weight] of inJavaOrder(this.#hierarchy.weights)) lines.push(`weight.${id}=${weight}`);
    }
    return [...lines, `version=${hexDigits(this.version)}`].join("\n");
  }
}

function groupOf(voters: readonly number[], weightOf: (id: number) => number): Group {
  const total = voters.reduce((sum, id) => sum + weightOf(id), 0);
  return { weights: new Map(voters.map((id) => [id, weightOf(id)])), half: total / 2 };
}

function serversByGroup(groupOfServer: Iterable<readonly [number, number]>): Map<number, number[]> {
  const groups = new Map<number, number[]>();
  for (const [server, group] of groupOfServer) groups.set(group, [...(groups.get(group) ?? []), server]);
  return groups;
}

function weighGroups(hierarchy: Hierarchy, voters: readonly number[]): Group[] {
  const stray = voters.find((id) => !hierarchy.groupOf.has(id));
  if (stray !== undefined) throw new MembershipError(`server.${stray}: with groups or weights, it must be in a group`);
  // QuorumHierarchical adds a listed non-voter's weight to its group's total, so a Java peer needs the same quorums.
  const groups = [...serversByGroup(hierarchy.groupOf).values()]
    .map((servers) => ({
      ...groupOf(servers, (id) => hierarchy.weights.get(id) ?? 0),
      weights: new Map(servers.filter((id) => voters.includes(id)).map((id) => [id, hierarchy.weights.get(id) ?? 0])),
    }))
    .filter((group) => group.half > 0);
  if (groups.length === 0) throw new MembershipError("weight.N: no voter has any weight");
  return groups;
}

/** The order in which a HashMap<Long, ?> yields its entries. Keys that share a bucket keep their order. */
function inJavaOrder<Value>(map: ReadonlyMap<number, Value>): [number, Value][] {
  let buckets = 16;
  while (map.size > buckets * 0.75) buckets *= 2;
  const bucketOf = (key: number): number => {
    const hash = key ^ Math.floor(key / 2 ** 32);
    return (hash ^ (hash >>> 16)) & (buckets - 1);
  };
  return [...map].sort(([a], [b]) => bucketOf(a) - bucketOf(b));
}
