/** Who may read the files that Zabra makes. They hold passwords, and every node whatever its ACL. */

import { fchmodSync, fchownSync, fstatSync, type Stats } from "node:fs";

const OWNER = 0o700;
const GROUP = 0o070;
const OTHERS = 0o007;

/** How a process that is not root, a user namespace, or a file system without owners refuses a change of access. */
const REFUSALS = new Set(["EPERM", "EACCES", "EINVAL", "ENOTSUP", "ENOSYS"]);

/** Whoever shut others out of a place but not its group has chosen that group. A umask of 022 has chosen nobody. */
export function privateMode({ mode }: Pick<Stats, "mode">): number {
  return mode & OTHERS ? OWNER : OWNER | (mode & GROUP);
}

/** What root makes in a server's directory, as by `sudo zabra restore`, must be the server's to read. */
export function giveToOwnerOf(directory: Stats, descriptor: number): void {
  if (process.geteuid?.() !== 0 || directory.uid === 0) return;
  isAllowed(() => fchownSync(descriptor, directory.uid, directory.gid));
}

/** Only root can give a file away. A group that cannot be kept does not pass its rights on to ours. */
export function copyAccess({ uid, gid, mode }: Pick<Stats, "uid" | "gid" | "mode">, descriptor: number): void {
  const hasGroup = [uid, -1].some((owner) => isAllowed(() => fchownSync(descriptor, owner, gid)));
  const group = hasGroup ? mode & GROUP : (mode & OTHERS) << 3;
  isAllowed(() => fchmodSync(descriptor, (mode & (OWNER | OTHERS)) | group));
}

/** For an empty file that is about to get a tree, and that a shell has left open to everyone. */
export function shutOthersOut(descriptor: number): void {
  const file = fstatSync(descriptor);
  if (file.isFile() && file.size === 0) isAllowed(() => fchmodSync(descriptor, file.mode & privateMode(file)));
}

function isAllowed(change: () => void): boolean {
  try {
    change();
    return true;
  } catch (error) {
    if (REFUSALS.has((error as NodeJS.ErrnoException).code ?? "")) return false;
    throw error;
  }
}
