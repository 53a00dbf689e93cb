import type { Client } from "../../client/client.ts";
import { ignoring } from "../../client/errors.ts";
import { Permission } from "../../protocol/codes.ts";
import type { Acl } from "../../protocol/records.ts";
import { isSameAcl } from "./compare.ts";

const TO_FILL = Permission.create | Permission.delete;

/**
 * A parent's own ACL may not let the importer make its children. Such a parent is made with one more entry, for the
 * importer, which is taken away once its subtree is in place.
 */
export class Scaffold {
  private constructor(private readonly identities: readonly { scheme: string; user: string }[]) {}

  static async of(zk: Client): Promise<Scaffold> {
    return new Scaffold((await zk.whoAmI().catch(ignoring("Unimplemented"))) ?? []);
  }

  static isNeededFor(acl: readonly Acl[]): boolean {
    return !acl.some(({ scheme, perms }) => scheme === "world" && (perms & TO_FILL) === TO_FILL);
  }

  /** The scheme "auth" stands for all that the session has proved. An anonymous one is known only by its address. */
  around(acl: readonly Acl[]): readonly Acl[] {
    const { identities } = this;
    const [first] = identities;
    if (!first || identities.some(({ scheme }) => scheme === "super") || acl.some(this.isOwn)) return acl;
    const isAnonymous = identities.every(({ scheme }) => scheme === "ip");
    return [...acl, { scheme: isAnonymous ? "ip" : "auth", id: isAnonymous ? first.user : "", perms: Permission.all }];
  }

  /** Whether `found` is `wanted` with the entries that an interrupted import by the same client left. */
  isAround(found: readonly Acl[], wanted: readonly Acl[]): boolean {
    return isSameAcl(found, [...wanted, ...found.filter(this.isOwn)]);
  }

  private readonly isOwn = ({ scheme, id, perms }: Acl): boolean =>
    perms === Permission.all &&
    this.identities.some((own) => own.scheme === scheme && (id === own.user || id.startsWith(`${own.user}:`)));
}
