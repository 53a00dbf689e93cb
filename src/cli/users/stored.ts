/** Reads and changes the list of users, as an operator's client. */

import { setTimeout as sleep } from "node:timers/promises";
import type { Command } from "commander";
import { FatalError, messageOf } from "../../base/assert.ts";
import type { Client } from "../../client/client.ts";
import { addressText } from "../../client/connect-string.ts";
import { ignoring, ZooKeeperError } from "../../client/errors.ts";
import {
  decodeUsers,
  encodeUsers,
  GRANTS_ACL,
  GRANTS_LEASE_MS,
  GRANTS_PATH,
  type User,
} from "../../core/auth/users.ts";
import { addClientOptions, type ClientOptions, serversOf, withClient } from "../common/remote.ts";

/** Clocks run at slightly different speeds. */
const IN_FORCE_AFTER_MS = 1.05 * GRANTS_LEASE_MS;
const NO_OPERATOR = "Only an operator may see or change users. Use an operator's profile, or a super user's --auth";
const MIXED =
  "The first user needs every member to be up, and to run Zabra 0.3 or later: ZooKeeper and older versions would " +
  "ignore grants. See zabra status";
const REFUSALS: Readonly<Record<string, string>> = {
  NoAuth: NO_OPERATOR,
  SessionClosedRequireAuth: NO_OPERATOR,
  InvalidACL: MIXED,
  Unimplemented: MIXED,
  BadArguments: `${GRANTS_PATH} is too large, or was made by another program and must be deleted first`,
};

export interface UserOptions extends ClientOptions {
  readonly server: string;
}

export function addUserOptions(command: Command): Command {
  return addClientOptions(command.option("--server <host:port,...>", "the ensemble", "localhost:2181"));
}

export function asOperator<T>(options: UserOptions, use: (zk: Client) => Promise<T>): Promise<T> {
  if (serversOf(options.server).chroot) throw new FatalError("--server takes no chroot here: grants name whole paths");
  return withClient(options.server, options, use).catch((error) => {
    const refusal = error.cause instanceof ZooKeeperError && REFUSALS[error.cause.code];
    throw refusal ? new FatalError(refusal) : error;
  });
}

/** The version is undefined if there is no list yet. */
export async function readUsers(zk: Client): Promise<{ users: readonly User[]; version: number | undefined }> {
  const node = await zk.get(GRANTS_PATH).catch(ignoring("NoNode"));
  const users = node ? decodeUsers(`${node.data}`) : [];
  if (typeof users === "string") throw new FatalError(`${GRANTS_PATH} cannot be read: ${users}`);
  return { users, version: node?.stat.version };
}

/** Replaces a user, or with undefined removes it. Returns once that is in force on every member. */
export async function changeUser<Changed extends User | undefined>(
  zk: Client,
  options: UserOptions,
  name: string,
  change: (old: User | undefined) => Changed,
): Promise<Changed> {
  for (;;) {
    const { users, version } = await readUsers(zk);
    const changed = change(users.find((user) => user.name === name));
    const text = encodeUsers([...users.filter((user) => user.name !== name), ...(changed ? [changed] : [])]);
    const checked = decodeUsers(text);
    if (typeof checked === "string") throw new FatalError(`Nothing was changed: ${checked}`);
    const write =
      version === undefined
        ? zk.create(GRANTS_PATH, text, { acl: GRANTS_ACL })
        : zk.set(GRANTS_PATH, text, { version });
    // Another operator may have come first.
    if (!(await write.catch(ignoring("NodeExists", "BadVersion")))) continue;
    await Promise.all([sleep(IN_FORCE_AFTER_MS), version === undefined && visitAll(options)]);
    return changed;
  }
}

export function existing(user: User | undefined, name: string): User {
  if (!user) throw new FatalError(`There is no user ${name}. See zabra user list`);
  return user;
}

/** A member that knows of no grants keeps no lease on them, so each is made to catch up. */
async function visitAll(options: UserOptions): Promise<void> {
  console.error("The ensemble serves only operators, and users within their grants");
  const visit = (server: string): Promise<void> =>
    withClient(server, options, async () => {}).catch((error) =>
      console.error(`${server} may not know that until it is back in the ensemble: ${messageOf(error)}`),
    );
  await Promise.all(serversOf(options.server).addresses.map(addressText).map(visit));
}
