import { writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import type { TestServer } from "./servers.ts";

const HOOK = new URL("faulty-disk-hook.mjs", import.meta.url);

interface Fault {
  /** No fsync returns. A blocking one stops the whole server. */
  hangs?: boolean;
  /** Added to each fsync. */
  delayMs?: number;
  /** The code, such as EIO, with which the fsyncs of files or of directories fail. */
  fileError?: string;
  directoryError?: string;
  /** The same for each fsync on the main thread. */
  blockingError?: string;
  /** No Unix socket can be made in a directory whose path ends so. */
  noSocketsIn?: string;
}

/** Steers the fsyncs of one Zabra server, from its next start on. A change also applies to those under way. */
export function faultyDisk(server: TestServer) {
  const file = join(dirname(server.configFile), "disk-fault.json");
  // One write of a fixed size in place, so that the server never finds the file empty.
  const set = (fault: Fault, flag = "r+") => writeFileSync(file, JSON.stringify(fault).padEnd(256), { flag });
  set({}, "w");
  server.env = {
    ...server.env,
    FAULTY_DISK_FILE: file,
    NODE_OPTIONS: `${server.env.NODE_OPTIONS ?? ""} --import=${HOOK}`,
  };
  return { set, hang: () => set({ hangs: true }), slow: (delayMs: number) => set({ delayMs }), heal: () => set({}) };
}
