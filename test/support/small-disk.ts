import { readdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect } from "vitest";
import { CHECKOUT, launch, run } from "./run.ts";
import type { TestServer } from "./servers.ts";

export const MIB = 1024 ** 2;

/** A process of its own holds the mount through the server's restarts, and /proc shows it to the test. */
export async function smallDisk(server: TestServer, mebibytes: number, directory = server.dataDir) {
  const script = `mount -t tmpfs -o size=${mebibytes}m small "$0" && echo mounted && exec cat`;
  const holder = launch("unshare", ["--map-root-user", "--mount", "sh", "-c", script, directory]);
  await holder.printed(/mounted/);
  const root = `/proc/${holder.child.pid}/root${directory}`;
  writeFileSync(join(root, "myid"), `${server.id}`);
  const inner = server.launch.bind(server);
  const inside = ["--target", `${holder.child.pid}`, "--user", "--mount", "--preserve-credentials"];
  server.launch = () => {
    const { command, args, env } = inner();
    return { command: "nsenter", args: [...inside, command, ...args], env };
  };
  return {
    root,
    script: (verb: string) => run("nsenter", [...inside, join(CHECKOUT, "bin/zkServer.sh"), verb, server.configFile]),
    names: () => readdirSync(join(root, "version-2")),
    /** As another program would. */
    fill: () => expect(() => writeFileSync(join(root, "ballast"), Buffer.alloc(mebibytes * MIB))).toThrow("ENOSPC"),
  };
}
