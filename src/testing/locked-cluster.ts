import { existsSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { FatalError } from "../base/assert.ts";
import type { Config } from "../core/config/config.ts";
import { loadConfig } from "../core/config/load.ts";
import { OPERATOR_PROFILE, writeEnsemble } from "../node/issuing/ensemble-files.ts";
import type { Place } from "../node/issuing/member-folder.ts";
import { nodeDisk } from "../node/ports/disk.ts";
import { LOOPBACK, reservePorts } from "./free-ports.ts";
import { Member } from "./member.ts";

/** Writes the files of `zabra init` for members on loopback, whose client ports count up from `port`. */
export async function writeLockedCluster(
  directory: string,
  servers: number,
  observers: number,
  port: number,
): Promise<void> {
  const reservations = await Promise.all(Array.from({ length: servers + observers }, reservePorts));
  const folders = reservations.map(({ ports: { secure, spare, ...ports } }, index): [string, Place] => [
    `server${index + 1}`,
    { id: index + 1, host: LOOPBACK, ports: { ...ports, client: port + index }, observer: index >= servers },
  ]);
  for (const reservation of reservations) reservation.release();
  writeEnsemble(directory, new Map(folders));
}

/** The members that have a folder in the directory. They may have changed since it was written. */
export function lockedMembersIn(directory: string): Member[] {
  const faults: unknown[] = [];
  const found = readdirSync(directory).flatMap((name): { folder: string; config: Config }[] => {
    const folder = join(directory, name);
    if (!existsSync(join(folder, "zoo.cfg"))) return [];
    try {
      return [{ folder, config: loadConfig("zoo.cfg", {}, nodeDisk, folder).config }];
    } catch (error) {
      // The list of a member that was removed lacks its own line.
      faults.push(error);
      return [];
    }
  });
  const lists = found.flatMap(({ config }) => config.membership ?? []);
  const latest = lists.sort((a, b) => Number(b.version - a.version))[0];
  const members = found.flatMap(({ folder, config: { serverId: id, secureClientAddress, admin, metrics } }) => {
    const listed = latest?.members.get(id);
    if (!listed) return [];
    const client = secureClientAddress?.port ?? 0;
    const ports = {
      client,
      secure: client,
      quorum: listed.quorumPort,
      election: listed.electionPort,
      admin: admin.address.port,
      metrics: metrics.address.port,
      spare: 0,
    };
    const profile = join(directory, OPERATOR_PROFILE);
    return [new Member({ id, observer: listed.role === "observer", directory, ports, locked: { folder, profile } })];
  });
  if (faults.length > 0 && members.length < (latest?.members.size ?? 1)) throw faults[0];
  if (members.length === 0) throw new FatalError(`${directory} holds no member's folder`);
  return members.sort((a, b) => a.id - b.id);
}
