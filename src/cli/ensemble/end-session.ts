import type { Command } from "commander";
import { FatalError } from "../../base/assert.ts";
import { counted } from "../../base/counted.ts";
import { hex } from "../../base/zxid.ts";
import { askControl } from "../../node/control-socket.ts";
import { addConfigAnd, configAnd, oneMember } from "../common/operator.ts";

export function define(command: Command): void {
  addConfigAnd(command, "session", "the session's id, as `zabra top` shows it").action(async () => {
    const [configFile, id] = configAnd(command);
    if (!/^0x[\da-f]{1,16}$/i.test(id.trim()))
      throw new FatalError("A session's id must be hexadecimal, and start with 0x");
    const session = hex(BigInt(id));
    const ephemerals = await askControl(await oneMember(configFile, command), ["end-session", session]);
    console.log(`Ended session ${session}, and deleted its ${counted(Number(ephemerals), "ephemeral node")}`);
  });
}
