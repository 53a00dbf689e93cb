/** A container is a process with its own root, processes and network. The machine's programs and this checkout are its image. */

import { type ChildProcess, spawn } from "node:child_process";
import { once } from "node:events";
import { openSync, readFileSync } from "node:fs";
import { get } from "node:https";
import { dirname } from "node:path";
import type { Host } from "../partitions/network.ts";
import { CHECKOUT, run } from "../support/run.ts";

const IMAGE = [
  ...["/usr", "/etc"].flatMap((path) => ["--ro-bind", path, path]),
  ...["bin", "lib", "lib64"].flatMap((name) => ["--symlink", `usr/${name}`, `/${name}`]),
  ...["--proc", "/proc", "--dev", "/dev", "--dir", "/opt", "--ro-bind", CHECKOUT, "/opt/zabra"],
  ...["--dir", "/opt/bin", "--symlink", "/opt/zabra/dist/cli/main.js", "/opt/bin/zabra"],
  ...["--ro-bind", process.execPath, "/opt/bin/node"],
];

export class Container {
  readonly startedAt = new Date().toISOString();
  exitCode: number | undefined;
  isReady = false;
  private readonly child: ChildProcess;
  private readonly asUser: string[];

  /** `mounts` maps paths in the container to the machine's. */
  constructor(
    private readonly host: Host,
    private readonly spec,
    { runAsUser, runAsGroup },
    variables: Record<string, string>,
    mounts: readonly { path: string; source: string; readOnly: boolean }[],
    logFile: string,
  ) {
    const env = Object.entries({ PATH: "/opt/bin:/usr/bin", ...variables }).map((pair) => pair.join("="));
    this.asUser = ["setpriv", `--reuid=${runAsUser}`, `--regid=${runAsGroup}`, "--clear-groups", "env", "-i", ...env];
    const words = [...spec.command, ...(spec.args ?? [])].map((word) =>
      word.replace(/\$\((\w+)\)/g, (all, name) => variables[name] ?? all),
    );
    const { command, args } = host.wrap("bwrap", [
      ...["--unshare-pid", "--as-pid-1", "--chdir", "/", ...IMAGE],
      ...mounts.flatMap(({ path, source, readOnly }) => [
        ...["--dir", dirname(path)],
        ...[readOnly ? "--ro-bind" : "--bind", source, path],
      ]),
      ...(spec.securityContext?.readOnlyRootFilesystem ? ["--remount-ro", "/"] : []),
      ...this.asUser,
      ...words,
    ]);
    const log = openSync(logFile, "a");
    this.child = spawn(command, args, { stdio: ["ignore", log, log] });
    void once(this.child, "exit").then(([code]) => (this.exitCode = code ?? 137));
    void this.probe(spec.readinessProbe, (isGood) => (this.isReady = isGood));
    void this.probe(spec.livenessProbe, (isGood) => isGood || this.kill("SIGKILL"));
  }

  get isRunning(): boolean {
    return this.exitCode === undefined;
  }

  /** False if the process is not there, or not yet. */
  kill(signal: NodeJS.Signals): boolean {
    const { pid } = this;
    return pid !== undefined && process.kill(pid, signal);
  }

  /** As `kubectl exec` would. */
  exec(words: readonly string[]) {
    const spaces = ["--mount", "--pid", "--net", "--root", "--wd"];
    return run("nsenter", ["--target", `${this.pid}`, ...spaces, ...this.asUser, ...words]);
  }

  /** Of its process 1, as the machine numbers it. */
  private get pid(): number | undefined {
    const { pid } = this.child;
    return (
      (this.isRunning && Number.parseInt(readFileSync(`/proc/${pid}/task/${pid}/children`, "utf8"), 10)) || undefined
    );
  }

  private async probe(probe, report: (isGood: boolean) => unknown): Promise<void> {
    if (!probe) return void report(true);
    const { httpGet, periodSeconds, timeoutSeconds, failureThreshold } = probe;
    const port = this.spec.ports.find(({ name }) => name === httpGet.port).containerPort;
    const url = `${httpGet.scheme.toLowerCase()}://${this.host.ipv4}:${port}${httpGet.path}`;
    for (let failures = 0; this.isRunning; await new Promise((wake) => setTimeout(wake, periodSeconds * 1000))) {
      const options = { agent: false, rejectUnauthorized: false, signal: AbortSignal.timeout(timeoutSeconds * 1000) };
      const isGood = await new Promise<boolean>((resolve) =>
        get(url, options, (response) => resolve(response.resume().statusCode === 200)).on("error", () =>
          resolve(false),
        ),
      );
      failures = isGood ? 0 : failures + 1;
      if (isGood || failures >= failureThreshold) report(isGood);
    }
  }
}
