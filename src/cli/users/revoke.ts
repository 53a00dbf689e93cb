import type { Command } from "commander";
import { FatalError } from "../../base/assert.ts";
import { ANYONE } from "../../core/auth/users.ts";
import { addUserOptions, asOperator, changeUser, existing, readUsers, type UserOptions } from "./stored.ts";

export function define(command: Command): void {
  addUserOptions(command)
    .argument("<user>", `a user's name, or ${ANYONE}`)
    .argument("<path>", "the path as it was granted")
    .action(revoke);
}

function revoke(name: string, path: string, options: UserOptions): Promise<void> {
  return asOperator(options, async (zk) => {
    await changeUser(zk, options, name, (old) => {
      const user = existing(old, name);
      const grants = user.grants.filter((each) => each.path !== path);
      if (grants.length < user.grants.length) return { ...user, grants };
      throw new FatalError(
        `${name} has no grant of ${path}. It has: ${grants.map((each) => each.path).join(", ") || "none"}`,
      );
    });
    console.log(`Revoked ${path} from ${name}`);
    for (const user of (await readUsers(zk)).users.filter((each) => each.name === name || each.name === ANYONE)) {
      for (const grant of user.grants.filter((each) => overlap(each.path, path))) {
        console.log(`${user.name} still has ${grant.access} on ${grant.path}`);
      }
    }
  });
}

function overlap(one: string, other: string): boolean {
  return one === "/" || other === "/" || `${one}/`.startsWith(`${other}/`) || `${other}/`.startsWith(`${one}/`);
}
