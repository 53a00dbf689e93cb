import { type Command, InvalidArgumentError } from "commander";
import { counted } from "../../base/counted.ts";
import { hex } from "../../base/zxid.ts";
import { loadHostConfig } from "../../node/config-scripts.ts";
import { askControl } from "../../node/control-socket.ts";

export function define(command: Command): void {
  command
    .argument("<zoo.cfg>", "the config of any member that runs on this host")
    .argument("<session>", "the session's id, as `zabra top` shows it", toSessionId)
    .action(async (configFile: string, session: string) => {
      const ephemerals = await askControl(loadHostConfig(configFile).config.dataDir, ["end-session", session]);
      console.log(`Ended session ${session}, and deleted its ${counted(Number(ephemerals), "ephemeral node")}`);
    });
}

function toSessionId(text: string): string {
  if (!/^0x[\da-f]{1,16}$/i.test(text.trim()))
    throw new InvalidArgumentError("It must be hexadecimal, and start with 0x.");
  return hex(BigInt(text));
}
