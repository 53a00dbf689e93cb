import type { Command } from "commander";
import { FatalError, messageOf } from "../../base/assert.ts";
import { askControl } from "../../node/control-socket.ts";
import { addOperatorOptions, oneMember } from "../common/operator.ts";

const ID = /^\d{1,15}$/;

export function define(command: Command): void {
  addOperatorOptions(command)
    .argument("[zoo.cfg]", "the config of a member on this host, in place of an operator's profile")
    .argument("[id]", "the member that is to lead; without it, the follower that is ready first")
    .action(() => transferLeader(command));
}

async function transferLeader(command: Command): Promise<void> {
  const ids = [...command.args];
  const configFile = ids.length === 1 && ID.test(`${ids[0]}`) ? undefined : ids.shift();
  if (!ids.every((id) => ID.test(id))) throw new FatalError("The id must be the N of a server.N line");
  const member = await oneMember(configFile, command);
  try {
    console.log(await askControl(member, ["transfer-leader", ...ids]));
  } catch (error) {
    throw new FatalError(`The lead was not transferred: ${messageOf(error)}`);
  }
}
