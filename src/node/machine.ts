import { existsSync, readdirSync, readFileSync, statSync } from "node:fs";
import * as os from "node:os";
import { join } from "node:path";
import { getHeapStatistics } from "node:v8";
import type { Machine } from "../core/admin/subject.ts";

const OPEN_FILES = "/proc/self/fd";
const LIMITS = "/proc/self/limits";

export const nodeMachine: Machine = {
  environment() {
    const heap = getHeapStatistics();
    const megabytes = (bytes: number): string => `${Math.floor(bytes / 1024 ** 2)}MB`;
    return {
      "host.name": os.hostname(),
      "node.version": process.versions.node,
      "os.name": os.type(),
      "os.arch": os.machine(),
      "os.version": os.release(),
      "user.name": process.env.USER ?? "<NA>",
      "user.home": process.env.HOME ?? "<NA>",
      "user.dir": process.cwd(),
      "os.memory.free": megabytes(heap.total_heap_size - heap.used_heap_size),
      "os.memory.max": megabytes(heap.heap_size_limit),
      "os.memory.total": megabytes(heap.total_heap_size),
    };
  },

  files: (directory) =>
    readdirSync(directory).flatMap((name) => {
      const stat = statSync(join(directory, name), { throwIfNoEntry: false });
      return stat?.isFile() ? { name, bytes: stat.size, modifiedMs: stat.mtimeMs } : [];
    }),

  // Since Linux 6.2 the directory's size is the count, which spares a listing of every socket.
  openDescriptors: () =>
    existsSync(OPEN_FILES) ? statSync(OPEN_FILES).size || readdirSync(OPEN_FILES).length : undefined,

  maxDescriptors() {
    const digits = existsSync(LIMITS) && /^Max open files +(\d+)/m.exec(readFileSync(LIMITS, "latin1"))?.[1];
    return digits ? Number(digits) : undefined;
  },
};
