import { X509Certificate } from "node:crypto";
import { realpathSync } from "node:fs";
import { dirname } from "node:path";
import type { Command } from "commander";
import { FatalError, messageOf } from "../../base/assert.ts";
import { type Profile, readProfile } from "../../client/profile.ts";
import { generationOf, type MemberSecrets, SECRET_STEPS, userOf } from "../../core/auth/member-secrets.ts";
import { askControl, type ControlTarget } from "../../node/control-socket.ts";
import { lockDirectory } from "../../node/directory-lock.ts";
import { Authority, authorityOf } from "../../node/issuing/authority.ts";
import { newPassword } from "../../node/issuing/ensemble-files.ts";
import { renewFile, rewriteFile } from "../../node/issuing/profile-file.ts";
import type { Installation } from "../../node/secret-commands.ts";
import { subjectOf } from "../../node/tls/subject.ts";
import { INCOMPLETE } from "../common/exit-status.ts";
import { addOperatorOptions, finderOf, nobodyAnswers, targetOf } from "../common/operator.ts";
import type { MemberFinder } from "../ensemble/members.ts";
import { printable } from "../shell/format.ts";
import { authorityOption, daysOption, type IssuingOptions, ownAuthority } from "./options.ts";

interface RotateOptions extends IssuingOptions {
  readonly profile?: string;
  readonly retire?: boolean;
}

interface Member {
  readonly id: number;
  readonly target: ControlTarget;
}

export function define(command: Command): void {
  const rotation = (name: string, text: string): Command => addOperatorOptions(command.command(name).description(text));
  rotation("certificates", "give every member and your profile a new key and certificate")
    .argument("[files...]", "renew only these profiles or member.pem files, in place")
    .addOption(daysOption())
    .action(rotateCertificates);
  rotation("authority", "move every member and your profile to a new authority")
    .addOption(authorityOption().conflicts("retire"))
    .option("--retire", "stop trusting the old authority, once the users' profiles are renewed")
    .addOption(daysOption())
    .action(changeAuthority);
  rotation("secret", "replace the password that the members prove to each other").action(rotateSecret);
}

async function rotateCertificates(files: string[], options: RotateOptions, command: Command): Promise<void> {
  const profile = operatorOf(options);
  const authority = authorityOf(profile);
  for (const file of files) renew(file, authority, options);
  if (files.length === 0) await renewAll(profile, authority, command);
}

/** One at a time, or a second change could overwrite the key that has signed the members' new certificates. */
async function changeAuthority(options: RotateOptions, command: Command): Promise<void> {
  const profile = operatorOf(options);
  authorityOf(profile);
  const lock = await lockDirectory(dirname(realpathSync(profile.authorityFile as string)));
  await (options.retire ? retireAuthority : rotateAuthority)(options, command).finally(() => lock.release());
}

/** The authority's file is written first, and until the old one is retired another run only finishes this change. */
async function rotateAuthority(options: RotateOptions, command: Command): Promise<void> {
  const profile = operatorOf(options);
  let authority = authorityOf(profile);
  const own = ownAuthority(options);
  if (!authority.predecessor) {
    authority = authority.succeededBy(own ?? Authority.create());
    const trust = String(authority.certificate);
    const introduce = (member: Member) => send(member, { trust });
    if (!authority.isVouchedFor && !(await onEach(await allMembers(command), introduce))) return;
    save(authority, profile);
  } else if (own && !own.certificate.raw.equals(authority.certificate.raw)) {
    throw new FatalError("The last change of authority is not finished. First run `zabra rotate authority --retire`");
  }
  if (!(await renewAll(profile, authority, command))) return;
  console.log(printable(`The authority is ${subjectOf(authority.certificate)}.`));
  if (!authority.predecessor) return;
  console.log("The old one is still trusted. Renew the users' profiles with `zabra rotate certificates FILE...`,");
  console.log("hand them out, and then run `zabra rotate authority --retire`.");
}

/** No member drops the old authority before all have the new one's certificates. */
async function retireAuthority(options: RotateOptions, command: Command): Promise<void> {
  const profile = operatorOf(options);
  const authority = authorityOf(profile);
  const { predecessor } = authority;
  if (!predecessor) return console.log("There is no old authority to retire.");
  const alone = authority.withoutPredecessor();
  if (!(await renewAll(profile, authority, command))) return;
  const outdated = new Set<string>();
  const dropOld = async (member: Member): Promise<void> => {
    for (const subject of await install(member, alone, options, predecessor)) outdated.add(subject);
  };
  if (!(await onEach(await allMembers(command), dropOld))) return;
  renewFile(profile.file, alone, options.days);
  save(alone, profile);
  console.log(printable(`No member trusts ${subjectOf(predecessor)} any more.`));
  for (const subject of outdated) {
    console.log(printable(`${subject} connected with an old certificate, and needs a renewed one to connect again.`));
  }
}

/** The profile comes first, because its certificate may have expired. */
async function renewAll(profile: Profile, authority: Authority, command: Command): Promise<boolean> {
  const options = command.opts<RotateOptions>();
  renew(profile.file, authority, options);
  const members = await allMembers(command);
  // An old copy of the authority could take over a member that missed a change, and the newer could not take it back.
  const presents = await Promise.all(members.map((member) => certificateOf(member).catch(() => undefined)));
  const foreign = members.find((_, index) => presents[index] && !authority.hasIssued(presents[index]));
  if (foreign) {
    throw new FatalError(
      `Server ${foreign.id} has another authority's certificate, so no member was changed. ` +
        `Use the newer copy of ${profile.authorityFile}, or replace that member`,
    );
  }
  return onEach(members, async (member) => {
    await install(member, authority, options);
    console.log(`Server ${member.id} has a new certificate.`);
  });
}

async function certificateOf({ target }: Member): Promise<X509Certificate> {
  return new X509Certificate(Buffer.from(await askControl(target, ["certificate"]), "base64"));
}

async function install(
  member: Member,
  authority: Authority,
  { days }: RotateOptions,
  old?: X509Certificate,
): Promise<string[]> {
  const present = await certificateOf(member);
  // Otherwise a member could get itself an operator's key.
  if (!subjectOf(present).endsWith(",OU=members"))
    throw new FatalError(`${subjectOf(present)} is no certificate that Zabra made for server ${member.id}`);
  const { pem } = authority.renew(present, days);
  return send(member, { pem, trust: String(authority.certificate), distrust: old && String(old) });
}

async function send({ target }: Member, installation: Installation): Promise<string[]> {
  const word = Buffer.from(JSON.stringify(installation)).toString("base64");
  return JSON.parse(await askControl(target, ["install-certificate", word]));
}

/** No step begins before every member has taken the one before, so any two members can always reach each other. */
async function rotateSecret(options: RotateOptions, command: Command): Promise<void> {
  operatorOf(options);
  const held: MemberSecrets[] = [];
  const read = async ({ target }: Member) => void held.push(JSON.parse(await askControl(target, ["member-secrets"])));
  if (!(await onEach(await allMembers(command), read))) return;
  // An interrupted rotation is overtaken and not finished, since a member that has left may know its password.
  const user = userOf(Math.max(...held.flatMap(({ accepted }) => Object.keys(accepted).map(generationOf))) + 1);
  const password = newPassword();
  for (const step of SECRET_STEPS) {
    const take = ({ target }: Member) => askControl(target, ["member-secret", step, user, password]);
    // A member may have been added since the last step.
    if (!(await onEach(await allMembers(command), take))) return;
  }
  console.log("The members have a new secret, and no longer take the old one.");
}

/** Also those that are down. A member that was left out could be locked out. */
async function allMembers(command: Command, wider?: MemberFinder): Promise<Member[]> {
  const finder = wider ?? (await finderOf(command));
  const { found, membership, whyUnlisted } = await finder.find();
  // The servers that were named may have left, and know only the members of that time.
  const next = finder.with(found.map(({ address }) => address));
  if (next.addresses.length > finder.addresses.length) return allMembers(command, next);
  if (found.some(({ status }) => status.note === "CERT_HAS_EXPIRED")) {
    console.error("zabra: a member's certificate has expired. Renew its file: zabra rotate certificates member.pem");
  }
  if (found.every(({ status }) => status.role === "down")) throw nobodyAnswers(found);
  if (!membership) throw new FatalError(`The members are not known: ${whyUnlisted ?? "this is no ensemble"}`);
  return [...membership.members.keys()]
    .sort((a, b) => a - b)
    .map((id) => {
      const member = found.find((each) => each.id === id);
      if (!member) throw new FatalError(`server.${id} names no client port; give its address with --server`);
      return { id, target: targetOf(member, finder.options) };
    });
}

/** Whether it worked on all. */
async function onEach(members: readonly Member[], act: (member: Member) => Promise<unknown>): Promise<boolean> {
  let failures = 0;
  for (const member of members) {
    await act(member).catch((error) => {
      failures++;
      console.error(printable(`zabra: server ${member.id}: ${messageOf(error)}`));
    });
  }
  if (failures === 0) return true;
  console.error(
    "zabra: the rotation is not finished, which does no harm. Mend or remove those members, and run it again",
  );
  process.exitCode = failures < members.length ? INCOMPLETE : 1;
  return false;
}

function renew(file: string, authority: Authority, { days }: RotateOptions): void {
  renewFile(file, authority, days);
  console.log(`Renewed ${file}.`);
}

function save(authority: Authority, { authorityFile }: Profile): void {
  rewriteFile(authorityFile as string, authority.pem);
}

function operatorOf({ profile }: RotateOptions): Profile {
  if (!profile) throw new FatalError("This needs an operator's profile: give --profile, or set ZABRA_PROFILE");
  return readProfile(profile);
}
