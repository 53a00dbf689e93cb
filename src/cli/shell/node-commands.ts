import { isUtf8 } from "node:buffer";
import { createReadStream } from "node:fs";
import { messageOf } from "../../base/assert.ts";
import { errorOf, ignoring } from "../../client/errors.ts";
import { isNullData } from "../../client/operations.ts";
import { parseAcl } from "./acl-commands.ts";
import { type Commands, type Invocation, withStat } from "./command.ts";
import { hexDump, listText, statText } from "./format.ts";
import { listAll, pathsBelow } from "./subtree-commands.ts";
import { CommandError, integerOf } from "./words.ts";

/** Far above any usable `jute.maxbuffer`. It keeps an endless file from filling the memory. */
const MAX_FILE_BYTES = 256 * 1024 * 1024;

export const NODE_COMMANDS: Commands = {
  create: {
    usage: "[-s] [-e] [-c] [-t ttl] [-p] path [data | -f file] [acl]",
    summary: "Make a node: -s sequential, -e ephemeral, -c a container, -t with a TTL in ms, -p and its parents",
    flags: "s e c t= p f=",
    operands: [1, 3],
    async run(call) {
      const { shell, path, flags, operands, signal } = call;
      const [word, acl, surplus] = flags.has("f") ? [undefined, ...operands.slice(1)] : operands.slice(1);
      if (surplus !== undefined) throw new CommandError("Give the data as a word or with -f, not both");
      const created = await shell.zk.create(path, await dataOf(call, word), {
        recursive: flags.has("p"),
        sequential: flags.has("s"),
        ephemeral: flags.has("e"),
        container: flags.has("c"),
        ttlMs: integerOf(flags.get("t"), "-t"),
        acl: acl === undefined ? undefined : parseAcl(acl),
        signal,
      });
      return { note: `Created ${created.path}`, json: created };
    },
  },
  get: {
    usage: "[-s] [-w] [-b] [-x] path",
    summary: "Print a node's data: -s with its Stat, -w and watch it, -b as base64, -x as a hex dump",
    flags: "s w b x",
    operands: [1, 2],
    async run(call) {
      const { shell, path, flags } = call;
      const { data, stat } = await shell.read("data", path, watches(call), (options) => shell.zk.get(path, options));
      const bytes = isNullData(data) ? Buffer.from("null") : data;
      const text = flags.has("x") ? hexDump(bytes) : bytes.toString(flags.has("b") ? "base64" : "utf8");
      const encoding = flags.has("b") || !isUtf8(data) ? "base64" : "utf8";
      const json = { data: isNullData(data) ? null : data.toString(encoding), encoding, stat };
      const output = { text: withStat(call, text, stat), json };
      if (flags.has("x") || flags.has("b")) return output;
      // A line end parts the value from what may follow it: its Stat, or the output of a script's next command.
      const isAlone = shell.history.length === 0 && !flags.has("s");
      const rest = Buffer.from(`${withStat(call, "", stat)}\n`);
      return { ...output, bytes: isAlone ? data : Buffer.concat([bytes, rest]) };
    },
  },
  set: {
    usage: "path data [-s] [-v version] [-b] [-f file]",
    summary: "Replace a node's data: -s and print its Stat, -v only at this version, -b from base64, -f from a file",
    flags: "s v= b f=",
    operands: [1, 2],
    async run(call) {
      const { shell, path, flags, signal } = call;
      const [, word] = call.operands;
      if (flags.has("f") === (word !== undefined)) throw new CommandError(`set ${this.usage}`);
      const given = await dataOf(call, word);
      const data = flags.has("b") ? fromBase64(given) : given;
      const stat = await shell.zk.set(path, data, { version: integerOf(flags.get("v"), "-v"), signal });
      return { text: withStat(call, undefined, stat), json: { stat } };
    },
  },
  stat: {
    usage: "[-w] path",
    summary: "Print a node's Stat: -w and watch it, even if it does not exist",
    flags: "w",
    operands: [1, 2],
    async run(call) {
      const { shell, path } = call;
      const stat = await shell.read("data", path, watches(call), (options) => shell.zk.exists(path, options));
      if (!stat) throw errorOf("NoNode", { path });
      return { text: statText(stat), json: { stat } };
    },
  },
  ls: {
    usage: "[-s] [-w] [-R] path",
    summary: "List a node's children: -s with its Stat, -w and watch them, -R every path below",
    flags: "s w R",
    operands: [1, 2],
    async run(call) {
      const { shell, path, flags } = call;
      const list = (at: string) =>
        shell.read("children", at, watches(call), (options) => shell.zk.childrenWithStat(at, options));
      const top = await list(path);
      if (!flags.has("R")) return { text: withStat(call, listText(top.children), top.stat), json: top };
      const listing = await listAll(path, async (at) => (await list(at).catch(ignoring("NoNode")))?.children);
      const paths = [path, ...pathsBelow(listing, path)];
      return { text: paths.join("\n"), json: { paths } };
    },
  },
  delete: {
    usage: "[-v version] path",
    summary: "Delete a node that has no children: -v only at this version",
    flags: "v=",
    operands: [1, 2],
    async run({ shell, path, flags, operands, signal }) {
      await shell.zk.delete(path, { version: integerOf(flags.get("v") ?? operands[1], "The version"), signal });
    },
  },
  sync: {
    usage: "path",
    summary: "Wait until this server has caught up with the leader",
    async run({ shell, path, signal }) {
      await shell.zk.sync(path, { signal });
      return { text: "Sync is OK" };
    },
  },
  getEphemerals: {
    usage: "path",
    summary: "List this session's ephemeral nodes that start with the path",
    operands: [0, 1],
    async run({ shell, operands: [prefix], signal }) {
      const paths = await shell.zk.ephemerals(prefix, { signal });
      return { text: listText(paths), json: { paths } };
    },
  },
  getAllChildrenNumber: {
    usage: "path",
    summary: "Count the nodes below a path",
    async run({ shell, path, signal }) {
      const count = await shell.zk.countDescendants(path, { signal });
      return { text: `${count}`, json: { count } };
    },
  },
};

/** A word after the path is the old way to ask for a watch. Any other is more likely the rest of a name. */
function watches({ flags, operands: [path, word] }: Invocation): boolean {
  if (word === undefined) return flags.has("w");
  if (/^(watch|true|1)$/i.test(word)) return true;
  throw new CommandError(
    `Unexpected word: ${word}. Quote a path that has blanks, as in "${path} ${word}", or watch with -w.`,
  );
}

/** The data of `create` and `set`: the word itself, or the bytes of the file of `-f`. */
async function dataOf({ shell, flags }: Invocation, word: string | undefined): Promise<Buffer | null> {
  const file = flags.get("f");
  if (file === undefined) return word === undefined ? null : Buffer.from(word);
  if (file === "-" && shell.history.length > 0) {
    throw new CommandError("Standard input holds the commands. To read data from it, give the command as arguments.");
  }
  const chunks: Buffer[] = [];
  let bytes = 0;
  try {
    for await (const chunk of file === "-" ? process.stdin : createReadStream(file)) {
      chunks.push(chunk);
      bytes += chunk.length;
      if (bytes > MAX_FILE_BYTES) throw new Error(`it is larger than ${MAX_FILE_BYTES} bytes`);
    }
  } catch (error) {
    throw new CommandError(`Cannot read ${file}: ${messageOf(error)}`);
  }
  return Buffer.concat(chunks);
}

function fromBase64(data: Buffer | null): Buffer {
  const text = `${data}`.replace(/\s/g, "");
  const bytes = Buffer.from(text, "base64");
  // Node would skip what is not base64, and store the rest.
  if (bytes.toString("base64").replace(/=+$/, "") !== text.replace(/=+$/, "")) {
    throw new CommandError("The data is not base64");
  }
  return bytes;
}
