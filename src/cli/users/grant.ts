import { Argument, type Command } from "commander";
import { ignoring } from "../../client/errors.ts";
import { ANYONE, type Grant, type User } from "../../core/auth/users.ts";
import { addUserOptions, asOperator, changeUser, existing, type UserOptions } from "./stored.ts";

const NEW_ANYONE: User = { name: ANYONE, identities: [], grants: [], limits: {} };

export function define(command: Command): void {
  addUserOptions(command)
    .argument("<user>", `a user's name, or ${ANYONE}`)
    .argument("<path>", "the top of the subtree")
    .addArgument(new Argument("<access>", "to read, or to do everything").choices(["r", "rw"]))
    .action(grant);
}

function grant(name: string, path: string, access: Grant["access"], options: UserOptions): Promise<void> {
  return asOperator(options, async (zk) => {
    await changeUser(zk, options, name, (old) => {
      const user = existing(old ?? (name === ANYONE ? NEW_ANYONE : undefined), name);
      return { ...user, grants: [...user.grants.filter((each) => each.path !== path), { path, access }] };
    });
    // The user could not make the parents, and a client with a chroot expects the node itself.
    const isMade = path !== "/" && (await zk.create(path, "", { recursive: true }).catch(ignoring("NodeExists")));
    console.log(`${name} may ${access === "r" ? "read" : "read and write"} ${path}${isMade ? ", which is new" : ""}`);
  });
}
