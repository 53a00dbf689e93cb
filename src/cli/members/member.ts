import { existsSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { type Command, InvalidArgumentError, Option } from "commander";
import { FatalError, messageOf, orFatal } from "../../base/assert.ts";
import { addressText } from "../../client/connect-string.ts";
import { readProfile } from "../../client/profile.ts";
import { readTextFile } from "../../core/config/files.ts";
import { type Member, memberText, parseMember } from "../../core/config/member.ts";
import { propertyLine } from "../../core/config/properties.ts";
import { askControl } from "../../node/control-socket.ts";
import { type Authority, authorityOf } from "../../node/issuing/authority.ts";
import {
  isFolderCurrent,
  parsePlace,
  type SharedSecrets,
  serverLineOf,
  writeMemberFolder,
} from "../../node/issuing/member-folder.ts";
import { rewriteFile } from "../../node/issuing/profile-file.ts";
import { nodeDisk } from "../../node/ports/disk.ts";
import { INCOMPLETE } from "../common/exit-status.ts";
import { addOperatorOptions, finderOf, type OperatorOptions, oneMember } from "../common/operator.ts";
import { shellWord } from "../common/shell-word.ts";
import { tableText } from "../common/table.ts";
import { daysOption } from "../secrets/options.ts";
import { jsonLine, printable } from "../shell/format.ts";
import { profileOf } from "../shell/settings.ts";
import { type Look, look } from "./look.ts";
import { lineOf, MemberChanges } from "./steps.ts";

const PLACE_HELP = "a host, a host:port as for `zabra init`, or what follows the = in its server.N line";

interface JoinOptions extends OperatorOptions {
  readonly out?: string;
  readonly id?: number;
  readonly observer?: boolean;
  readonly days: number;
}

export function define(member: Command): void {
  const sub = (name: string, summary: string) => addOperatorOptions(member.command(name).description(summary));
  const joining = (command: Command) =>
    command
      .argument("<place>", PLACE_HELP)
      .option("--out <directory>", "write the new member's folder there")
      .addOption(new Option("--id <id>", "its id, if you have set the server up yourself").argParser(toId))
      .addOption(daysOption());
  sub("list", "show the members")
    .option("--json", "print an array with an object for each member")
    .action((_, command) => list(command));
  joining(sub("add", "add a member, which votes once it has caught up"))
    .option("--observer", "it is never to vote")
    .action((place, _, command) => add(command, place));
  joining(sub("replace", "put a new member in the place of one").argument("<id>", "the old member", toId)).action(
    (id, place, _, command) => add(command, place, id),
  );
  sub("remove", "remove a member")
    .argument("<id>", "the member", toId)
    .action(async (id, _, command) => finish(command, await (await changesOf(command)).remove(id), id));
  sub("can-stop", "tell whether a quorum would serve without a member")
    .argument("<id>", "the member", toId)
    .action((id, _, command) => canStop(command, id));
}

function toId(text: string): number {
  if (!/^\d{1,15}$/.test(text.trim())) throw new InvalidArgumentError("It must be the N of a server.N line.");
  return Number(text);
}

async function changesOf(command: Command): Promise<MemberChanges> {
  return new MemberChanges(await finderOf(command), (progress) => console.log(printable(progress)));
}

async function list(command: Command): Promise<void> {
  const now = await look(await finderOf(command));
  const rows = now.without().map((member) => {
    const { role = "unknown", lag = null, note, trouble, standing } = now.statusOf(member.id) ?? {};
    const canStop = now.whyNeeded(member.id) === undefined;
    return { id: member.id, line: memberText(member), role, lag, canStop, note: note ?? standing?.progress ?? trouble };
  });
  const cells = rows.map(({ id, line, role, lag, canStop, note = "" }) => [
    id,
    line,
    role,
    lag,
    canStop ? "yes" : "no",
    note,
  ]);
  const heading = ["ID", "LINE", "ROLE", "LAG", "CAN STOP", ""];
  console.log(command.opts().json ? jsonLine(rows) : printable(tableText(heading, cells)));
}

async function canStop(command: Command, id: number): Promise<void> {
  const now = await look(await finderOf(command));
  if (!now.membership.members.has(id) && !now.whyUnsettled) {
    console.log(`Server ${id} can stop: it is no member`);
    return;
  }
  const cause = now.whyNeeded(id);
  console.log(cause ? `Server ${id} cannot be spared: ${cause}` : `Server ${id} can stop`);
  if (cause) process.exitCode = INCOMPLETE;
}

async function add(command: Command, place: string, replaced?: number): Promise<void> {
  const options = command.opts<JoinOptions>();
  const { out } = options;
  const asked = memberAt(place);
  const changes = await changesOf(command);
  const now = await changes.look();
  const old = now.membership.members.get(replaced ?? -1);
  const there = now.without().find(({ host, quorumPort }) => host === asked.host && quorumPort === asked.quorumPort);
  if (out === undefined && options.id === undefined)
    throw new FatalError("Give --out for the new member's folder, or --id if you have set the server up yourself");
  if (replaced !== undefined) await changes.expectKnown(replaced);
  const written = out === undefined ? undefined : idIn(out);
  const id = options.id ?? there?.id ?? written ?? (await changes.unusedId());
  const isObserver =
    options.observer || asked.role === "observer" || (replaced !== undefined && (old ?? there)?.role === "observer");
  const joiner: Member = { ...asked, id, role: isObserver ? "observer" : "participant" };
  if (there && there.id !== id) throw new FatalError(`Server ${there.id} is at that place already`);
  // Only an id that was given on purpose may be one that another server has had.
  if (
    written !== undefined &&
    (written !== id || (options.id === undefined && !there && id < (await changes.unusedId())))
  )
    throw new FatalError(`${out} is the folder of server ${written}, which is or was another member. Name a new one`);
  // A second folder for a member that runs would make two servers with one vote.
  if (out !== undefined && written === undefined) {
    if (now.membership.members.has(id) && (!there || now.statusOf(id)?.role !== "down"))
      throw new FatalError(`Server ${id} is a member that may be running, so it gets no second folder`);
    const [where, authority] = [parsePlace(id, place), authorityFor(options)];
    const lines = (await changes.enlist(joiner)).without().map(lineOf);
    writeMemberFolder(out, where, lines, authority, await secretsOf(command), options.days);
  } else if (out !== undefined && now.statusOf(id)?.role === "down") {
    // A voter that lacks the others' lines could found an ensemble of its own.
    const voters = now.membership.isVoter(id) ? now.membership.voters : [];
    if (!isFolderCurrent(out, voters, authorityFor(options), await secretsOf(command)))
      throw new FatalError(`${out} is out of date, for the members or their secrets have changed. Name a new one`);
  }
  if (out !== undefined && !now.isInStep(id)) {
    console.log(`${written === undefined ? "Wrote" : "Kept"} ${out}. Copy it to ${joiner.host}, and start it there:`);
    console.log(`  zabra server ${shellWord(join(out, "zoo.cfg"))}`);
  }
  // A member that is replaced where it stands keeps its id. With no data, it does not vote until it has caught up.
  const leaving = replaced === id ? undefined : replaced;
  finish(command, await changes.add(joiner, leaving), leaving);
}

function memberAt(place: string): Member {
  const line = /:\d+:\d+(:|;|$)/.test(place.replace(/^\[.*?\]/, "")) ? place : serverLineOf(parsePlace(0, place));
  return orFatal(place, () => parseMember(0, line.replace(/^server\.\d+=/, "")));
}

/** Of the member whose folder an earlier run has written. zoo.cfg is written last, so without it there is none. */
function idIn(folder: string): number | undefined {
  const idFile = join(folder, "data", "myid");
  if (existsSync(join(folder, "zoo.cfg"))) return Number(readTextFile(nodeDisk, idFile));
  const names = (path: string): string[] => (existsSync(path) ? orFatal(path, () => readdirSync(path)) : []);
  const isUnfinished =
    names(folder).includes("data") && names(join(folder, "data")).every((name) => name.startsWith("myid"));
  if (names(folder).length > 0 && !isUnfinished) throw new FatalError(`${folder} is not empty`);
  return undefined;
}

function authorityFor(options: JoinOptions): Authority {
  const profile = profileOf(options);
  if (profile === undefined) throw new FatalError("--out takes an operator's profile, which leads to the authority");
  return authorityOf(readProfile(profile));
}

async function secretsOf(command: Command): Promise<SharedSecrets> {
  return JSON.parse(await askControl(await oneMember(undefined, command), ["member-secrets"]));
}

/** The operator's profile names the present members, so that it outlasts all of the first ones. */
function finish(command: Command, now: Look, removed: number | undefined): void {
  const { voters } = now.membership;
  console.log(
    `The voters are ${voters.join(", ")}.${removed === undefined ? "" : ` Stop server ${removed} for good.`}`,
  );
  const profile = command.getOptionValueSource("server") === "implied" ? profileOf(command.opts()) : undefined;
  if (profile === undefined) return;
  try {
    const { servers } = readProfile(profile);
    const present = now.addresses.map(addressText).join() + (/\/.*/.exec(servers)?.[0] ?? "");
    if (present === servers) return;
    const line = propertyLine("zabra.servers", present);
    rewriteFile(
      profile,
      readTextFile(nodeDisk, profile).replace(/^[ \t]*zabra\.servers\b.*/m, () => line),
    );
  } catch (error) {
    console.error(`The profile still names the old members: ${messageOf(error)}`);
  }
}
