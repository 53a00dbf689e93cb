import { basename } from "node:path";
import type { Disk } from "../../base/ports.ts";
import { printable } from "../../node/log.ts";
import { nodeDisk } from "../../node/ports/disk.ts";

const MIB = 1024 * 1024;
const REPORT_EVERY_BYTES = 16 * MIB;

/** The real disk, with a line on stderr for every 16 MiB that is read. */
export function diskWithProgress(): Disk {
  let unreported = 0;
  return {
    ...nodeDisk,
    open(path, mode) {
      const file = nodeDisk.open(path, mode);
      const read = file.read.bind(file);
      file.read = (into, position) => {
        const count = read(into, position);
        // The zeros that pad a log are not data.
        if (into.subarray(0, 64).some((byte) => byte !== 0)) unreported += count;
        if (unreported >= REPORT_EVERY_BYTES) {
          unreported = 0;
          const [done, size] = [position + count, file.size()].map((bytes) => Math.round(bytes / MIB));
          console.error(`Reading ${printable(basename(path))}: ${done} of ${size} MiB`);
        }
        return count;
      };
      return file;
    },
  };
}
