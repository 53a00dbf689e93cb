import { randomBytes } from "node:crypto";
import { readFile, writeFile } from "node:fs/promises";
import { homedir } from "node:os";
import { join } from "node:path";
import { FatalError, messageOf } from "../../base/assert.ts";
import type { Client } from "../../client/client.ts";
import { ignoring } from "../../client/errors.ts";
import { Permission } from "../../protocol/codes.ts";
import type { Acl } from "../../protocol/records.ts";
import { isSameAcl } from "./compare.ts";

/**
 * A node's own ACL may not let the importer make its children or write its data. Such a node has one more entry, for
 * the importer alone, which is taken away once its subtree is in place.
 */
export class Scaffold {
  private constructor(private readonly identities: readonly { scheme: string; user: string }[]) {}

  /** An address is shared with others, so an importer that has proved no identity takes one of its own. */
  static async of(zk: Client): Promise<Scaffold> {
    const identities = await zk.whoAmI().catch(ignoring("Unimplemented"));
    if (!identities?.every(({ scheme }) => scheme === "ip")) return new Scaffold(identities ?? []);
    await zk.addAuth("digest", `zabra-import:${await ownPassword()}`);
    return new Scaffold(await zk.whoAmI());
  }

  static isNeededFor(acl: readonly Acl[], needed: number): boolean {
    return needed !== 0 && !acl.some(({ scheme, perms }) => scheme === "world" && (perms & needed) === needed);
  }

  /** The scheme "auth" stands for all that the session has proved. */
  around(acl: readonly Acl[], needed: number): readonly Acl[] {
    const { identities } = this;
    const hasRights = identities.some(({ scheme }) => scheme === "super") || acl.some(this.isOwn);
    if (identities.length === 0 || hasRights || !Scaffold.isNeededFor(acl, needed)) return acl;
    return [...acl, { scheme: "auth", id: "", perms: Permission.all }];
  }

  /** Whether `found` is `wanted` with the entries that an interrupted import by the same client left. */
  isAround(found: readonly Acl[], wanted: readonly Acl[]): boolean {
    return isSameAcl(found, [...wanted, ...found.filter(this.isOwn)]);
  }

  private readonly isOwn = ({ scheme, id, perms }: Acl): boolean =>
    perms === Permission.all &&
    this.identities.some((own) => own.scheme === scheme && (id === own.user || id.startsWith(`${own.user}:`)));
}

/** It is kept, so that the same user can go on after an interruption. */
async function ownPassword(): Promise<string> {
  try {
    const file = join(homedir(), ".zabra_import_password");
    await writeFile(file, randomBytes(24).toString("hex"), { flag: "wx", mode: 0o600, flush: true }).catch((error) => {
      if (error.code !== "EEXIST") throw error;
    });
    const password = (await readFile(file, "utf8")).trim();
    if (password === "") throw new Error(`${file} is empty`);
    return password;
  } catch (error) {
    throw new FatalError(
      `To fill protected nodes the import needs an identity, and it cannot keep one of its own (${messageOf(error)}). ` +
        "Give one with --auth",
    );
  }
}
