import { hexDigits } from "../../base/zxid.ts";
import { addressText } from "../../client/connect-string.ts";
import { errorOf, hasCode } from "../../client/errors.ts";
import type { NodeData } from "../../client/types.ts";
import { readTextFile } from "../../core/config/files.ts";
import { Membership } from "../../core/config/membership.ts";
import { parseProperties, splitList } from "../../core/config/properties.ts";
import { nodeDisk } from "../../node/ports/disk.ts";
import { type Commands, withStat } from "./command.ts";
import { CommandError, integerOf } from "./words.ts";

const CONFIG_PATH = "/zookeeper/config";
const RECONFIG_RIGHTS =
  `reconfig needs write permission on ${CONFIG_PATH}, which at first only the super user has. ` +
  "Run `addauth digest super:PASSWORD` before it, with the password of the servers' superDigest.";
const RECONFIG_USAGE =
  "[-s] [-v version] [[-file path] | [-members serverID=host:port1:port2;port3[,...]*]] | " +
  "[-add serverId=host:port1:port2;port3[,...]]* [-remove serverId[,...]*]";

export const CONFIG_COMMANDS: Commands = {
  config: {
    usage: "[-c] [-w] [-s]",
    summary: "Print the membership: -c as its version and a connect string, -w and watch it, -s with its Stat",
    flags: "c w s",
    operands: [0, 0],
    async run(call) {
      const { shell, flags } = call;
      const node = await shell.read("data", CONFIG_PATH, flags.has("w"), (options) => shell.zk.getConfig(options));
      const text = flags.has("c") ? clientsText(`${node.data}`) : `${node.data}`;
      return { text: withStat(call, text, node.stat), json: configJson(node) };
    },
  },
  reconfig: {
    usage: RECONFIG_USAGE,
    summary: "Change the membership: -v only at this version (in hexadecimal), -s and print the Stat",
    flags: "s v= file= members= add= remove=",
    operands: [0, 0],
    async run(call) {
      const { shell, flags, signal } = call;
      const ways = [flags.has("file"), flags.has("members"), flags.has("add") || flags.has("remove")];
      if (ways.filter(Boolean).length !== 1) throw new CommandError(`reconfig ${RECONFIG_USAGE}`);
      const list = (flag: string) => splitList(flags.get(flag)?.toLowerCase() ?? "");
      const file = flags.get("file");
      const node = await shell.zk
        .reconfig({
          add: list("add"),
          remove: list("remove").flatMap((id) => integerOf(id, "A server id") ?? []),
          members: file === undefined ? list("members") : membersIn(file),
          version: versionOf(flags.get("v")),
          signal,
        })
        .catch((error) => {
          if (hasCode(error, "NoAuth")) shell.warn(RECONFIG_RIGHTS);
          throw hasCode(error, "NoAuth", "BadVersion") ? errorOf(error.code, { path: CONFIG_PATH }) : error;
        });
      return { text: withStat(call, `Committed new configuration:\n${node.data}`, node.stat), json: configJson(node) };
    },
  },
};

function configJson({ data, stat }: NodeData): unknown {
  return { config: Object.fromEntries(parseProperties(`${data}`)), stat };
}

/** A standalone server's config is empty. */
function clientsText(config: string): string {
  if (config === "") return " ";
  const { members, version } = Membership.parse(config);
  const clients = [...members.values()].flatMap(({ client }) => (client ? addressText(client) : []));
  return `${hexDigits(version)} ${clients.join(",")}`;
}

function membersIn(file: string): string[] {
  const entries = [...parseProperties(readTextFile(nodeDisk, file), file)];
  return entries.filter(([key]) => key !== "version").map((entry) => entry.join("="));
}

function versionOf(text: string | undefined): bigint | undefined {
  if (text === undefined || text === "-1") return undefined;
  const [, digits] = /^(?:0x)?([\da-f]{1,16})$/i.exec(text) ?? [];
  if (!digits) throw new CommandError("-v must be followed by a long (configuration version)");
  return BigInt.asIntN(64, BigInt(`0x${digits}`));
}
