/** A locked ensemble on loopback, made by `zabra init`. It ends with its test. */

import { join } from "node:path";
import { expect, onTestFinished } from "vitest";
import { type ConnectOptions, connect } from "../../src/client/index.ts";
import { reservePorts } from "../../src/testing/free-ports.ts";
import { LocalEnsemble, type Settings } from "../../src/testing/local-ensemble.ts";
import { launch, type RunOptions, scratchDirectory, zabra } from "./run.ts";
import { TestServer, ZABRA_BIN } from "./servers.ts";

export interface LockedOptions {
  /** Default 3. */
  members?: number;
  /** More arguments for `zabra init`. */
  initFlags?: string[];
  /** Changes to each zoo.cfg. */
  settings?: Settings;
}

/** Starts nothing. */
export async function prepareLocked({ members = 3, initFlags = [], settings = {} }: LockedOptions = {}) {
  const directory = scratchDirectory();
  const profile = join(directory, "admin.cfg");
  const ensemble = new LocalEnsemble({
    servers: members,
    observers: 0,
    directory,
    makeMember: (plan) => new TestServer(plan),
  });
  onTestFinished(async ({ task }) => {
    await Promise.all(ensemble.members.map((server) => server.kill()));
    if (task.result?.state !== "fail") return;
    for (const server of ensemble.members) console.error(server.failure("was in a failed test").message);
  });

  /** A server with free ports, for the files that a command is to write into `server.folder` for `server.address`. */
  const addServer = async (id: number, name = `member${id}`) => {
    const { ports: block, release } = await reservePorts();
    onTestFinished(release);
    const folder = join(directory, name);
    const ports = { ...block, secure: block.client, metrics: block.client + 4 };
    const server = Object.assign(
      new TestServer({ id, observer: false, directory, ports, locked: { folder, profile } }),
      { folder },
    );
    ensemble.members.push(server);
    return server;
  };
  for (let id = 1; id <= members; id++) await addServer(id, members === 1 ? "127.0.0.1" : `127.0.0.1-${id}`);
  const made = await zabra(["init", directory, "--members", ensemble.connectString, ...initFlags]);
  expect(made).toMatchObject({ code: 0, stderr: "" });
  // The limit is long enough for a busy machine.
  for (const server of ensemble.members) server.configure({ silenceLimitMs: 4500, ...settings });

  /** Runs a command as the operator, in the directory. */
  const asOperator = (args: readonly string[], options: RunOptions = {}) =>
    zabra(args, { cwd: directory, ...options, env: { ZABRA_PROFILE: profile, ...options.env } });

  return {
    ensemble,
    directory,
    /** The operator's. */
    profile,
    addServer,
    zabra: asOperator,
    /** Runs each line as such a command, which must succeed. */
    async succeeds(...lines: string[]) {
      for (const line of lines) {
        const { code, stderr } = await asOperator(line.split(" "));
        expect(code, `${line}: ${stderr}`).toBe(0);
      }
    },
    /** A client that ends with the test: the operator's, unless the options name another profile. */
    async connect(options: ConnectOptions = {}, servers = "") {
      const zk = await connect(servers, { profile, ...options });
      onTestFinished(() => zk.close());
      return zk;
    },
  };
}

export type Locked = Awaited<ReturnType<typeof prepareLocked>>;

export async function startLocked(options?: LockedOptions): Promise<Locked> {
  const locked = await prepareLocked(options);
  await locked.ensemble.start();
  return locked;
}

/** Starts `zabra member`, and does not wait for it. */
export const beginMember = ({ profile }: Locked, ...args: string[]) =>
  launch(process.execPath, [ZABRA_BIN, "member", ...args, "--profile", profile]);

/** Starts the server once the command waits for it. */
export async function joining(locked: Locked, server: TestServer & { folder: string }, ...args: string[]) {
  const command = beginMember(locked, ...args, server.address, "--out", server.folder);
  await command.printed(/Waiting for server \d+ to be started/);
  await server.start();
  const ended = await command.ended;
  expect(ended).toMatchObject({ code: 0, stderr: "" });
  return ended.stdout;
}
