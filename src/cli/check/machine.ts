/** What a start needs of this machine and of this user: directories to write in, and addresses to listen on. */

import { accessSync, constants, existsSync, mkdtempSync, rmSync, statSync } from "node:fs";
import { createServer } from "node:net";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { messageOf } from "../../base/assert.ts";
import type { Address } from "../../base/ports.ts";
import type { Config } from "../../core/config/config.ts";
import { isWildcard } from "../../core/config/hosts.ts";
import { askWord } from "../../node/ask-word.ts";
import { connectToLockHolder, lockDirectory } from "../../node/directory-lock.ts";
import { formatAddress, ListenError, listen } from "../../node/ports/network.ts";
import { logAsNotes } from "../data/notes.ts";
import { firstThatAnswers } from "../data/stopped.ts";
import type { Findings } from "./findings.ts";

const FIRST_UNPRIVILEGED_PORT = 1024;

interface OwnPort extends Address {
  readonly setting: string;
}

export async function checkMachine(config: Config, findings: Findings): Promise<void> {
  const refuse = (text: string): void => findings.obstacle("Refused", text);
  const roots = [config.dataDir, config.dataLogDir];
  for (const directory of new Set(roots.flatMap((root) => [root, join(root, "version-2")]).map(nearestExisting))) {
    try {
      if (!statSync(directory).isDirectory()) throw new Error("it is not a directory");
      accessSync(directory, constants.R_OK | constants.W_OK | constants.X_OK);
    } catch (error) {
      refuse(`${directory}: this user cannot keep data there: ${messageOf(error)}`);
    }
  }
  if (!(await canLockInTmpdir())) {
    for (const root of new Set(roots.map(nearestExisting)))
      await tryLock(root).catch((error) => refuse(messageOf(error)));
  }

  const usable: OwnPort[] = [];
  for (const own of ownPorts(config)) {
    const twin = usable.find((other) => collide(own, other));
    const problem = twin ? `${own.setting} and ${twin.setting} are both port ${own.port}` : await listenProblem(own);
    if (problem) refuse(problem);
    else usable.push(own);
  }
  for (const { setting, ...address } of await heldByOthers(usable)) {
    refuse(`${formatAddress(address)} (${setting}): the port is in use by another program`);
  }
}

/** A start falls back on TMPDIR for its lock. If that works, the data directories need not be touched. */
async function canLockInTmpdir(): Promise<boolean> {
  let scratch: string | undefined;
  try {
    scratch = mkdtempSync(join(tmpdir(), "zabra-check-"));
    await tryLock(scratch);
    return true;
  } catch {
    return false;
  } finally {
    if (scratch) rmSync(scratch, { recursive: true });
  }
}

async function tryLock(directory: string): Promise<void> {
  const holder = await connectToLockHolder(directory);
  if (holder) holder.destroy();
  else (await lockDirectory(directory)).release();
}

function nearestExisting(path: string): string {
  return existsSync(path) ? path : nearestExisting(dirname(path));
}

/** Without a key of its own the admin port is left out, since a server does without it. */
function ownPorts(config: Config): OwnPort[] {
  const { admin, metrics, serverId } = config;
  const self = config.membership?.members.get(serverId);
  const host = config.quorumListenOnAllIps ? "" : (self?.host ?? "");
  const addresses: [string, Address | false | undefined][] = [
    ["clientPort", config.clientAddress],
    ["secureClientPort", config.secureClientAddress],
    [`server.${serverId}`, self && { host, port: self.quorumPort }],
    [`server.${serverId}`, self && { host, port: self.electionPort }],
    ["metricsProvider.httpPort", metrics.enabled && metrics.address],
    ["admin.serverPort", admin.enabled && { ...admin.address, port: admin.portIsExplicit ? admin.address.port : 0 }],
  ];
  return addresses.flatMap(([setting, address]) => (address ? { ...address, setting } : []));
}

function collide(a: Address, b: Address): boolean {
  return a.port !== 0 && a.port === b.port && (a.host === b.host || isWildcard(a.host) || isWildcard(b.host));
}

/** It tries a free port in place of the real one, which a server that is starting may need at this moment. */
async function listenProblem({ host, port, setting }: OwnPort): Promise<string | undefined> {
  const server = createServer((socket) => socket.destroy());
  try {
    const address = { host, port: port < FIRST_UNPRIVILEGED_PORT ? port : 0 };
    await listen(server, address, setting, logAsNotes(console.error));
    return undefined;
  } catch (error) {
    if (error instanceof ListenError && error.isInUse) return undefined;
    return messageOf(error).replace(":0 (", `:${port} (`);
  } finally {
    server.close();
  }
}

/** The ports are the old server's own if one answers on the client port. A TLS port is taken at its word. */
async function heldByOthers(ports: readonly OwnPort[]): Promise<OwnPort[]> {
  const dialled = ({ host, port }: Address): Address => ({ host: isWildcard(host) ? "localhost" : host, port });
  const isHeld = async (own: OwnPort): Promise<boolean> =>
    own.port !== 0 && (await firstThatAnswers([dialled(own)])) !== undefined;
  const [client] = ports;
  if (client && (await isHeld(client))) {
    if (client.setting !== "clientPort") return [];
    return /zookeeper/i.test(await askWord(dialled(client), "srvr").catch(() => "")) ? [] : [client];
  }
  const held = await Promise.all(ports.map(isHeld));
  return ports.filter((_, index) => held[index]);
}
