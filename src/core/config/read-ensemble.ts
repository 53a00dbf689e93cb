import { join } from "node:path";
import { FatalError } from "../../base/assert.ts";
import type { Address, Disk } from "../../base/ports.ts";
import type { Config } from "./config.ts";
import { readTextFile } from "./files.ts";
import { isWildcard, javaAddressText, listeningAddress } from "./hosts.ts";
import { KEPT_MEMBERS_FILE } from "./kept-members.ts";
import { type Member, MembershipError, plainClientOf } from "./member.ts";
import { Membership } from "./membership.ts";
import { proposedMembershipFile } from "./membership-files.ts";
import { parseProperties } from "./properties.ts";
import { type Settings, shown } from "./settings.ts";

export type ClientAddresses = Pick<Config, "clientAddress" | "secureClientAddress">;
type Ensemble = ClientAddresses &
  Pick<Config, "serverId" | "membership" | "proposedMembership" | "standaloneEnabled" | "soleMember">;

/** Who the members are, which of them this server is, and so where it listens for clients. */
export function readEnsemble(settings: Settings, disk: Disk, file: string, dataDir: string): Ensemble {
  const standaloneEnabled = settings.boolean("standaloneEnabled") ?? true;
  const { membership, source } = readMembership(settings, disk, file);
  const { members, voters } = membership;
  const peerType = settings.choice("peerType", ["participant", "observer"]);
  if (voters.length === 0 && !standaloneEnabled)
    settings.fail("standaloneEnabled", "false needs a voting server.N line");

  const idFile = join(dataDir, "myid");
  // A member whose list has been cut to its own line stays a member. The others may hold writes that it lacks.
  const wasMember = voters.length === 1 && hasKeptMembers(disk, dataDir);
  if (standaloneEnabled && voters.length <= 1 && !wasMember) {
    if (members.size > voters.length) {
      throw new FatalError(`${source}: server.N: observers need two voters, or one with standaloneEnabled=false`);
    }
    const [only] = members.values();
    if (only) settings.warn("standaloneEnabled", "only one server is listed, so it runs standalone");
    const addresses = readClientAddresses(settings, only);
    const alone = { serverId: 1, membership: undefined, proposedMembership: undefined, standaloneEnabled };
    return { ...alone, ...addresses, ...(only && { soleMember: only }) };
  }

  for (const key of ["initLimit", "syncLimit"]) {
    if (!settings.has(key))
      settings.missing(key, ", and an ensemble needs it (initLimit=10 and syncLimit=5 are usual)");
  }
  if (!membership.isQuorum(voters)) throw new FatalError(`${source}: group.N: not even all the voters are a quorum`);
  const serverId = readServerId(disk, idFile);
  const self = members.get(serverId);
  if (!self) throw new FatalError(`${idFile}: it holds ${serverId}, but ${source} has no server.${serverId}`);
  if (peerType && peerType !== self.role) settings.warn("peerType", `is ignored: server.${serverId} says ${self.role}`);
  // ZooKeeper reads it only with a dynamic file, but a member may accept a change before it has written one.
  const proposedFile = proposedMembershipFile(file);
  const proposedMembership = disk.exists(proposedFile)
    ? membershipOf(proposedFile, parseProperties(readTextFile(disk, proposedFile), proposedFile))
    : undefined;
  return { serverId, membership, proposedMembership, standaloneEnabled, ...readClientAddresses(settings, self) };
}

/**
 * With `reconfigEnabled`, all members adopt the first leader's list. If the leader is a wildcard in it, each of the
 * others then dials itself in its place. Only members that all share one machine get away with that.
 */
export function wildcardHazard({ file, membership, reconfigEnabled }: Config): string | undefined {
  const members = reconfigEnabled && membership ? [...membership.members.values()] : [];
  const wildcard = members.find(({ host }) => isWildcard(host));
  if (!wildcard || members.every(({ host }) => isWildcard(host) || canonical(host) === "127.0.0.1")) return undefined;
  return (
    `${file}: server.${wildcard.id}: with reconfigEnabled=true the other members may adopt its address ` +
    `${wildcard.host}, and then a failover fails. Name its host, and set quorumListenOnAllIPs=true`
  );
}

/** A monitor's user may not look into the data, and needs only the ports. A server that may not stops at its load. */
function hasKeptMembers(disk: Disk, dataDir: string): boolean {
  try {
    return disk.exists(join(dataDir, "myid")) && disk.exists(join(dataDir, "version-2", KEPT_MEMBERS_FILE));
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code === "EACCES") return false;
    throw error;
  }
}

function readMembership(settings: Settings, disk: Disk, file: string): { membership: Membership; source: string } {
  const keys = settings.keys(/^((server|group|weight)\.(?!principal$|realm$)|version$)/);
  const dynamicFile = settings.path("dynamicConfigFile");
  if (dynamicFile === undefined) {
    const entries = new Map(keys.map((key) => [key, settings.text(key) ?? ""]));
    return { membership: membershipOf(file, entries), source: file };
  }
  const stray = keys.find((key) => key !== "version");
  if (stray !== undefined) settings.fail(stray, `with dynamicConfigFile set, it belongs in ${dynamicFile}`);
  if (!disk.exists(dynamicFile)) settings.fail("dynamicConfigFile", `there is no file ${dynamicFile}`);
  const entries = parseProperties(readTextFile(disk, dynamicFile), dynamicFile);
  if (entries.has("version")) throw new FatalError(`${dynamicFile}: version: it belongs at the end of the file's name`);
  // An empty file would turn a member into a standalone server that takes writes on its own.
  if (entries.size === 0) throw new FatalError(`${dynamicFile}: server.N: it lists no server`);
  entries.set("version", /\.([\da-f]{1,16})$/i.exec(dynamicFile)?.[1] ?? "0");
  return { membership: membershipOf(dynamicFile, entries), source: dynamicFile };
}

function membershipOf(file: string, entries: ReadonlyMap<string, string>): Membership {
  try {
    for (const [key, value] of entries) {
      if (/[=#]/.test(value)) throw new MembershipError(`${key}: a comment or another key must have a line of its own`);
    }
    return Membership.fromEntries(entries);
  } catch (error) {
    throw error instanceof MembershipError ? new FatalError(`${file}: ${error.message}`) : error;
  }
}

function readServerId(disk: Disk, file: string): number {
  if (!disk.exists(file)) throw new FatalError(`${file}: there is no such file. It must hold the N of this server.N`);
  const text = readTextFile(disk, file).trim();
  const line = text.split(/[\r\n]/, 1)[0]?.trim() ?? "";
  if (/^\+?\d{1,15}$/.test(line)) return Number(line);
  throw new FatalError(`${file}: ${line === "" ? "it is empty" : `${shown(line)} is not a server id`}`);
}

export function readClientAddresses(settings: Settings, self: Member | undefined): ClientAddresses {
  const configured = readAddress(settings, "clientPort");
  const secureClientAddress = readAddress(settings, "secureClientPort");
  const listed = plainClientOf(self, secureClientAddress);
  if (self && configured && listed) {
    const sameHost = isWildcard(configured.host) || canonical(configured.host) === canonical(listed.host);
    if (!sameHost || configured.port !== listed.port) {
      const [ours, theirs] = [configured, listed].map(javaAddressText);
      settings.fail("clientPort", `${ours} differs from the client address ${theirs} of server.${self.id}`);
    }
  }
  const clientAddress = listed ?? configured;
  if (!clientAddress && !secureClientAddress) {
    settings.missing("clientPort", ', nor is secureClientPort or a port after ";" in server.N');
  }
  return {
    clientAddress: clientAddress && listeningAddress(clientAddress),
    secureClientAddress: secureClientAddress && listeningAddress(secureClientAddress),
  };
}

function canonical(host: string): string {
  return host.toLowerCase().replace(/^localhost$/, "127.0.0.1");
}

function readAddress(settings: Settings, portKey: string): Address | undefined {
  const port = settings.port(portKey);
  const host = settings.host(`${portKey}Address`);
  if (port !== undefined) return { host: host ?? "0.0.0.0", port };
  return host === undefined ? undefined : settings.fail(`${portKey}Address`, `is set, but ${portKey} is not`);
}
