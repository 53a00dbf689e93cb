import { basename, dirname } from "node:path";
import { type Pair, parseLines } from "dot-properties";
import { FatalError } from "../../base/assert.ts";
import type { FileChanges } from "../../base/files.ts";
import type { Disk } from "../../base/ports.ts";
import { hexDigits } from "../../base/zxid.ts";
import type { Config } from "./config.ts";
import { readTextFile, replacingText } from "./files.ts";
import { plainClientOf } from "./member.ts";
import { isMembershipKey, type Membership } from "./membership.ts";
import { propertyLine } from "./properties.ts";

export function proposedMembershipFile(configFile: string): string {
  return `${configFile}.dynamic.next`;
}

/** Keeps memberships beside zoo.cfg in ZooKeeper's files. With no config file there is nowhere to keep them. */
export class MembershipFiles {
  #proposedVersion: bigint | undefined;

  constructor(
    private readonly config: Config,
    private readonly disk: Disk,
  ) {
    this.#proposedVersion = config.proposedMembership?.version;
  }

  *savingProposed(membership: Membership): FileChanges {
    const { file } = this.config;
    if (file === undefined || this.#staysUnsaved(membership)) return;
    yield* replacingText(this.disk, proposedMembershipFile(file), sortedLines(membership).join("\n"), file);
    this.#proposedVersion = membership.version;
  }

  /** The rewrite of zoo.cfg is the step that makes the change; a crash before it leaves the old membership. */
  *savingCommitted(membership: Membership): FileChanges {
    const { file, serverId } = this.config;
    if (file === undefined || this.#staysUnsaved(membership)) return;
    const { disk } = this;
    // A removed server may be the only one that saw the commit. Given its line back, it must still insist on it.
    const isRemoved = !membership.members.has(serverId);
    if (isRemoved && (this.#proposedVersion ?? -1n) < membership.version) yield* this.savingProposed(membership);
    const dynamicFile = `${file}.dynamic.${hexDigits(membership.version)}`;
    const lines = sortedLines(membership).filter((line) => !line.startsWith("version="));
    yield* replacingText(disk, dynamicFile, lines.join("\n"), file);

    const listsClientPort =
      plainClientOf(membership.members.get(serverId), this.config.secureClientAddress) !== undefined;
    const isSuperseded = (key: string): boolean =>
      isMembershipKey(key) ||
      ["dynamicConfigFile", "peerType"].includes(key) ||
      (listsClientPort && ["clientPort", "clientPortAddress"].includes(key));
    const kept = linesExcept(readTextFile(disk, file), isSuperseded);
    const named = this.config.pathsFromThisFile ? basename(dynamicFile) : dynamicFile;
    yield* replacingText(disk, file, `${[...kept, propertyLine("dynamicConfigFile", named)].join("\n")}\n`);

    const proposedFile = proposedMembershipFile(file);
    const laterIsPending = this.#proposedVersion !== undefined && this.#proposedVersion > membership.version;
    if (!isRemoved && !laterIsPending && disk.exists(proposedFile)) {
      disk.remove(proposedFile);
      yield { directory: dirname(file) };
    }
  }

  /**
   * A read-only config will do while it yields the same quorums: a restart then forgets only a version and addresses,
   * which the peers tell it again. Forgetting other voters could make two leaders, so that stops the server.
   */
  #staysUnsaved(membership: Membership): boolean {
    const { file, whyReadOnly, membership: saved } = this.config;
    if (whyReadOnly === undefined) return false;
    if (saved && votingText(saved) === votingText(membership)) return true;
    const lines = sortedLines(membership).filter((line) => !line.startsWith("version="));
    throw new FatalError(
      `${file}: the ensemble's members are changing, and that cannot be saved because ${whyReadOnly}. ` +
        `Make it writable, or once the change is committed, give it these lines: ${lines.join(" ")}`,
    );
  }
}

function votingText(membership: Membership): string {
  const voters = [...membership.voters].sort((a, b) => a - b);
  return [voters, ...sortedLines(membership).filter((line) => /^(group|weight)\./.test(line))].join("\n");
}

function sortedLines(membership: Membership): string[] {
  return membership.toString().split("\n").sort();
}

/** Unlike ZooKeeper's rewrite, this keeps the operator's comments, order and escapes. */
function linesExcept(text: string, isDropped: (key: string) => boolean): string[] {
  return parseLines(text, true)
    .filter((node) => node.type !== "PAIR" || !isDropped((node as Pair).key.trim()))
    .map(({ range }) => text.slice(range[0], range.at(-1)))
    .map((line) => line.replace(/(?<!\\)((?:\\\\)*)\\$/, "$1")); // A last line's lone backslash would swallow ours.
}
