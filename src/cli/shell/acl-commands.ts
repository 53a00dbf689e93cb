import { ignoring } from "../../client/errors.ts";
import { listSubtree, pipelined } from "../../client/subtree.ts";
import type { Acl } from "../../protocol/records.ts";
import { type Commands, withStat } from "./command.ts";
import { lettersOf, PERMISSION_LETTERS } from "./format.ts";
import { CommandError, integerOf } from "./words.ts";

export const ACL_COMMANDS: Commands = {
  getAcl: {
    usage: "[-s] path",
    summary: "Print a node's ACL: -s with its Stat",
    flags: "s",
    async run(call) {
      const { acl, stat } = await call.shell.zk.getAcl(call.path, { signal: call.signal });
      const entries = acl.map((entry) => ({ ...entry, perms: lettersOf(entry.perms) }));
      const text = entries.map(({ scheme, id, perms }) => `'${scheme},'${juteText(id)}\n: ${perms}`).join("\n");
      return { text: withStat(call, text, stat), json: { acl: entries, stat } };
    },
  },
  setAcl: {
    usage: "[-s] [-v version] [-R] path acl",
    summary: "Replace an ACL with scheme:id:cdrwa,...: -s and print the Stat, -v only at this version, -R below too",
    flags: "s v= R",
    operands: [2, 2],
    async run(call) {
      const { shell, path, flags, signal } = call;
      const acl = parseAcl(call.operands[1] ?? "");
      const version = integerOf(flags.get("v"), "-v");
      const set = (at: string) => shell.zk.setAcl(at, acl, { version, signal });
      // All is listed first, since the new ACL may not let us read.
      const namesIn = (at: string) => shell.zk.children(at, { signal }).catch(ignoring("NoNode"));
      const below = flags.has("R") ? (await listSubtree(path, namesIn)).slice(1) : [];
      const stat = await set(path);
      await pipelined(below, (at) => set(at).catch(ignoring("NoNode")));
      return { text: withStat(call, undefined, stat), json: { stat } };
    },
  },
  addauth: {
    usage: "scheme auth",
    summary: "Add an identity, such as: addauth digest user:password",
    operands: [1, 2],
    async run({ shell, operands: [scheme = "", credential = ""], signal }) {
      await shell.zk.addAuth(scheme, credential, { signal });
    },
  },
  whoami: {
    usage: "",
    summary: "List this connection's identities",
    operands: [0, 0],
    async run({ shell, signal }) {
      const identities = await shell.zk.whoAmI({ signal });
      const lines = identities.map(({ scheme, user }) => `${scheme}: ${user}`);
      return { text: ["Auth scheme: User", ...lines].join("\n"), json: { identities } };
    },
  },
};

/** zkCli skips what it cannot read and sets the rest, which can lock the user out. This refuses it. */
export function parseAcl(text: string): Acl[] {
  const acl: Acl[] = [];
  let entry = "";
  // An x509 name has commas of its own, so an entry runs on until it has its permissions.
  for (const part of text.split(",")) {
    entry = entry.startsWith("x509:") ? `${entry},${part}` : part;
    const [, scheme, id = "", letters = ""] = /^([^:]*):(.*):([^:]*)$/s.exec(entry) ?? [];
    if (scheme === undefined && entry.startsWith("x509:")) continue;
    if (scheme === undefined) break;
    acl.push({ scheme, id, perms: [...letters].reduce((perms, letter) => perms | permissionOf(letter), 0) });
    entry = "";
  }
  if (entry || acl.length === 0 || /^,|,,|,$/.test(text)) {
    throw new CommandError(`${entry || text} does not have the form scheme:id:perm`);
  }
  return acl;
}

function permissionOf(letter: string): number {
  const permission = PERMISSION_LETTERS.get(letter);
  if (permission === undefined) throw new CommandError(`Unknown perm type: ${letter}`);
  return permission;
}

/** As ToStringOutputArchive escapes a string. */
function juteText(text: string): string {
  return text.replace(/[\0\n\r,}%]/g, encodeURIComponent);
}
