import { isUtf8 } from "node:buffer";
import { dirname } from "node:path";
import { FatalError, messageOf } from "../../base/assert.ts";
import { changeFilesNow, type FileChanges, withFile } from "../../base/files.ts";
import type { Disk, DiskFile } from "../../base/ports.ts";

export const MAX_CONFIG_FILE_BYTES = 1024 * 1024;

/** The text of a small file, without a byte order mark. What is not UTF-8 is Latin-1, as Java reads properties. */
export function readTextFile(disk: Disk, path: string): string {
  if (!disk.exists(path)) throw new FatalError(`${path}: there is no such file`);
  let text: string;
  try {
    const bytes = withFile(disk, path, "read", readBytes);
    text = isUtf8(bytes) ? new TextDecoder().decode(bytes) : bytes.toString("latin1");
  } catch (error) {
    throw new FatalError(`${path}: cannot be read: ${messageOf(error)}`);
  }
  if (text.includes("\0")) throw new FatalError(`${path}: it is binary or UTF-16; save it as UTF-8 text`);
  // Text pasted from a web page has no-break spaces, and files that were joined have marks in the middle.
  return text.replaceAll("\u00a0", " ").replaceAll("\ufeff", "");
}

function readBytes(file: DiskFile): Buffer {
  if (file.size() > MAX_CONFIG_FILE_BYTES) throw new Error(`it is over ${MAX_CONFIG_FILE_BYTES} bytes`);
  const bytes = Buffer.alloc(file.size());
  return bytes.subarray(0, file.read(bytes, 0));
}

/** After a crash the file holds either its old text or the new. */
export function replaceTextFile(disk: Disk, path: string, text: string): void {
  changeFilesNow(disk, replacingText(disk, path, text));
}

/** The file gets the mode and the owner of `model`. */
export function* replacingText(disk: Disk, path: string, text: string, model = path): FileChanges {
  const temporary = `${path}.tmp`;
  try {
    withFile(disk, temporary, "create", (file) => file.write(Buffer.from(text), 0));
    yield { file: temporary };
    disk.copyAccess(model, temporary);
    disk.rename(temporary, path);
    yield { directory: dirname(path) };
  } catch (error) {
    throw new FatalError(`${path}: cannot be written: ${messageOf(error)}`);
  }
}
