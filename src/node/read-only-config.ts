import { accessSync, constants, existsSync, readFileSync, realpathSync } from "node:fs";
import { basename, dirname, join } from "node:path";

const MOUNTS = "/proc/self/mounts";

/** Why a new zoo.cfg could not be renamed into the place of this one, if it could not. */
export function whyReadOnly(file: string): string | undefined {
  const directory = dirname(file);
  try {
    accessSync(directory, constants.W_OK);
  } catch (error) {
    return `${directory} cannot be written (${(error as NodeJS.ErrnoException).code})`;
  }
  // The kernel writes blanks and backslashes in a path in octal.
  const listed = join(realpathSync(directory), basename(file)).replace(
    /[ \t\n\\]/g,
    (character) => `\\${character.charCodeAt(0).toString(8).padStart(3, "0")}`,
  );
  const isMounted = existsSync(MOUNTS) && readFileSync(MOUNTS, "utf8").includes(` ${listed} `);
  return isMounted ? `${file} is mounted as a single file` : undefined;
}
