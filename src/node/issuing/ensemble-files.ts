import { randomBytes } from "node:crypto";
import { join } from "node:path";
import { FatalError, orFatal } from "../../base/assert.ts";
import { userOf } from "../../core/auth/member-secrets.ts";
import { replaceTextFile } from "../../core/config/files.ts";
import { nodeDisk } from "../ports/disk.ts";
import { Authority } from "./authority.ts";
import { clientAddressOf, type Place, serverLineOf, writeMemberFolder } from "./member-folder.ts";
import { writeProfile } from "./profile-file.ts";

export const OPERATOR_PROFILE = "admin.cfg";
export const AUTHORITY_FILE = "authority.pem";

export function newPassword(): string {
  return randomBytes(24).toString("hex");
}

/** Writes a locked ensemble: a folder for each member by the given name, the authority, and last the operator's profile. */
export function writeEnsemble(
  directory: string,
  folders: ReadonlyMap<string, Place>,
  own?: Authority,
  days?: number,
): void {
  const places = [...folders.values()];
  const used = places.flatMap(({ host, ports }) =>
    Object.values(ports).map((port) => `${port} of ${host.toLowerCase()}`),
  );
  const twice = used.find((port, index) => used.indexOf(port) < index);
  if (twice)
    throw new FatalError(`Two members would use port ${twice}. Each takes five ports, as in host:2181,host:2191`);

  const authority = own ?? Authority.create();
  // An authority that signs for others too may have given someone the plain name.
  const operator = authority.issue({ CN: "admin", OU: own && `zabra-${randomBytes(8).toString("hex")}` }, [], days);
  const secrets = {
    operator: operator.subject,
    trusted: String(authority.certificate),
    accepted: { [userOf(1)]: newPassword() },
    user: userOf(1),
  };
  orFatal(`Cannot make ${directory}`, () => nodeDisk.makeDirectory(directory));
  replaceTextFile(nodeDisk, join(directory, AUTHORITY_FILE), authority.pem);
  for (const [name, place] of folders) {
    writeMemberFolder(join(directory, name), place, places.map(serverLineOf), authority, secrets, days);
  }
  const servers = places.map(clientAddressOf).join();
  writeProfile(join(directory, OPERATOR_PROFILE), { servers, pem: operator.pem, authority: AUTHORITY_FILE });
}
