import { randomBytes } from "node:crypto";
import { existsSync } from "node:fs";
import { dirname } from "node:path";
import { type Command, InvalidArgumentError } from "commander";
import { FatalError } from "../../base/assert.ts";
import { readProfile } from "../../client/profile.ts";
import { ANYONE, ISSUED_UNIT, identityText, LIMIT_NAMES, type User } from "../../core/auth/users.ts";
import { type Authority, authorityOf } from "../../node/issuing/authority.ts";
import { newPassword } from "../../node/issuing/ensemble-files.ts";
import { writeProfile } from "../../node/issuing/profile-file.ts";
import { hashPassword } from "../../protocol/digest-md5.ts";
import type { Identity } from "../../protocol/records.ts";
import { tableText } from "../common/table.ts";
import { wholeNumberFrom } from "../common/whole-number.ts";
import { daysOption } from "../secrets/options.ts";
import { profileOf } from "../shell/settings.ts";
import { addUserOptions, asOperator, changeUser, existing, readUsers, type UserOptions } from "./stored.ts";

const OWN_UNIT = new RegExp(`OU=(${ISSUED_UNIT}\\w+)`);

type Options = UserOptions &
  User["limits"] & {
    readonly out?: string;
    readonly password?: boolean;
    readonly identity?: readonly Identity[];
    readonly days: number;
  };

export function define(command: Command): void {
  const subcommand = (usage: string, text: string): Command => addUserOptions(command.command(usage).description(text));
  addLoginOptions(subcommand("add <name>", "add a user, who can do nothing until it has a grant")).action(add);
  addLoginOptions(subcommand("set <name>", "give a user another login, or other limits")).action(set);
  subcommand("remove <name>", "remove a user, and end its sessions").action(remove);
  subcommand("list", "show the users and their grants").option("--json", "print JSON").action(list);
}

function addLoginOptions(command: Command): Command {
  return command
    .option("--out <file>", "write a profile: with a new certificate, or with the password")
    .option("--password", "make a password for SASL (DIGEST-MD5), in place of any earlier one")
    .option("--identity <scheme:id>", "an x509, sasl or digest identity that exists already (repeatable)", toIdentities)
    .option("--connections <count>", "at most so many to each member, or 0 for no limit", wholeNumberFrom(0))
    .option("--watches <count>", "likewise for watches", wholeNumberFrom(0))
    .option("--rate <count>", "likewise for requests a second", wholeNumberFrom(0))
    .addOption(daysOption());
}

function toIdentities(text: string, earlier: readonly Identity[] = []): Identity[] {
  const [, scheme, id = ""] = /^(\w+):(.*)$/s.exec(text.trim()) ?? [];
  if (!scheme) throw new InvalidArgumentError("It must be like x509:CN=app,O=Example or sasl:app@EXAMPLE.COM.");
  return [...earlier, { scheme, id }];
}

function add(name: string, options: Options): Promise<void> {
  if (name === ANYONE) throw new FatalError(`${ANYONE} needs no adding: zabra grant ${ANYONE} PATH r`);
  if (!options.out && !options.password && !options.identity) {
    throw new FatalError("A user needs a login: --out FILE for a certificate, --password, or --identity");
  }
  return write(name, options, `Added ${name}`, (old) => {
    if (old) throw new FatalError(`There is a user ${name} already. To change it: zabra user set ${name}`);
    return { name, identities: [], grants: [], limits: {} };
  });
}

function set(name: string, options: Options): Promise<void> {
  return write(name, options, `Changed ${name}`, (old) => existing(old, name));
}

async function write(name: string, options: Options, done: string, start: (old?: User) => User): Promise<void> {
  const { out, days } = options;
  const issuer = out === undefined ? undefined : issuerFor(out, options);
  // Nobody chooses it, so it cannot be guessed from its hash.
  const password = options.password ? newPassword() : undefined;
  let pem = issuer?.authority.trustPem ?? "";
  await asOperator(options, (zk) =>
    changeUser(zk, options, name, (old) => {
      const user = start(old);
      const own = user.identities.find(({ id }) => OWN_UNIT.test(id));
      const identities = [...(options.identity ? [...(own ? [own] : []), ...options.identity] : user.identities)];
      if (issuer && !password) {
        // A user keeps its subject, which ACLs may name.
        const unit = own?.id.match(OWN_UNIT)?.[1] ?? ISSUED_UNIT + randomBytes(8).toString("hex");
        const issued = issuer.authority.issue({ CN: name, OU: unit }, [], days);
        pem = issued.pem;
        if (!own) identities.push({ scheme: "x509", id: issued.subject });
      }
      const limits = Object.fromEntries(
        LIMIT_NAMES.map((key) => [key, (options[key] ?? user.limits[key]) || undefined]),
      );
      return { ...user, identities, limits, ...(password && { passwordHash: hashPassword(name, password) }) };
    }),
  );
  if (issuer && out) {
    writeProfile(out, { servers: issuer.servers, pem, ...(password && { sasl: { user: name, password } }) });
    console.log(`${done}. Its profile is ${out}`);
  } else {
    console.log(password ? `${done}. Its password, shown only now, is ${password}` : done);
  }
}

function issuerFor(out: string, options: Options): { authority: Authority; servers: string } {
  const file = profileOf(options);
  if (!file) throw new FatalError("--out needs an operator's profile, which leads to the authority's key");
  if (existsSync(out)) throw new FatalError(`${out} exists, and a profile is never overwritten`);
  if (!existsSync(dirname(out))) throw new FatalError(`There is no directory ${dirname(out)}`);
  const profile = readProfile(file);
  return { authority: authorityOf(profile), servers: profile.servers };
}

async function remove(name: string, options: UserOptions): Promise<void> {
  await asOperator(options, (zk) => changeUser(zk, options, name, (old) => void existing(old, name)));
  console.log(`Removed ${name}. Its nodes stay`);
}

async function list(options: UserOptions & { readonly json?: boolean }): Promise<void> {
  const users = (await asOperator(options, readUsers)).users
    .map(({ name, identities, passwordHash, grants, limits }) => {
      return { name, logins: [...identities.map(identityText), ...(passwordHash ? ["password"] : [])], grants, limits };
    })
    .sort((a, b) => a.name.localeCompare(b.name));
  const rows = users.map(({ name, logins, grants, limits }) => [
    name,
    grants.map(({ path, access }) => `${path} ${access}`).join(", ") || undefined,
    ...LIMIT_NAMES.map((key) => limits[key]),
    logins.join("; ") || undefined,
  ]);
  const heading = ["user", "grants", ...LIMIT_NAMES, "logins"].map((word) => word.toUpperCase());
  if (options.json) console.log(JSON.stringify(users, null, 2));
  else console.log(rows.length > 0 ? tableText(heading, rows) : "There are no users");
}
