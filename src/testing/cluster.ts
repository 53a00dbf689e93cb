import { existsSync, mkdirSync, readdirSync, readFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { parse } from "dot-properties";
import { FatalError, orFatal } from "../base/assert.ts";
import { type DirectoryLock, lockDirectory } from "../node/directory-lock.ts";
import { OPERATOR_PROFILE } from "../node/issuing/ensemble-files.ts";
import { formatAddress } from "../node/ports/network.ts";
import { isFree, LOOPBACK } from "./free-ports.ts";
import { LocalEnsemble, peerAddress, type Settings } from "./local-ensemble.ts";
import { lockedMembersIn, writeLockedCluster } from "./locked-cluster.ts";
import { Member, type MemberPlan } from "./member.ts";

export interface ClusterOptions {
  readonly servers: number;
  readonly observers: number;
  readonly port: number;
  readonly dir: string;
  readonly secure?: boolean;
}

export interface Cluster {
  readonly ensemble: LocalEnsemble<Member>;
  readonly lock: DirectoryLock;
  /** The operator's, if the cluster is locked. */
  readonly profile?: string;
}

const CONFIG_NAME = /^zoo\d+\.cfg$/;

/** Chosen anew at each start. Every other key in a member's file is the user's, and is kept. */
const MANAGED_KEY = /^(server\..*|dynamicConfigFile|dataDir|clientPort|admin\.serverPort)$/;

/** Locks the directory of `zabra cluster` and writes its members' files. It starts nothing. */
export async function prepareCluster({ servers, observers, port, dir, secure }: ClusterOptions): Promise<Cluster> {
  const directory = resolve(dir);
  const makeMember = (plan: MemberPlan) => new Member(plan);
  const ensemble = new LocalEnsemble({ servers, observers, directory, firstClientPort: port, makeMember });
  const lastPort = port + servers + observers - 1;
  if (port < 1 || lastPort > 65_535) throw new FatalError(`--port ${port}: client ports must lie from 1 to 65535`);
  orFatal(`--dir ${directory}`, () => mkdirSync(directory, { recursive: true }));
  const lock = await lockDirectory(directory);
  try {
    const profile = join(directory, OPERATOR_PROFILE);
    const isOpen = readdirSync(directory).some((name) => CONFIG_NAME.test(name));
    if (secure && isOpen) throw new FatalError(`${directory} holds an open cluster. Choose another --dir`);
    const isLocked = !isOpen && existsSync(profile);
    if (isLocked) ensemble.members.push(...lockedMembersIn(directory));
    else checkSameSize(directory, servers, observers);
    const newPorts = Array.from({ length: servers + observers }, (_, index) => port + index);
    for (const client of isLocked ? ensemble.members.map(({ ports }) => ports.client) : newPorts) {
      if (!(await isFree(client)))
        throw new FatalError(`Port ${client} is not free${isLocked ? "" : ". Choose others with --port"}`);
    }
    if (secure && !isLocked) {
      await writeLockedCluster(directory, servers, observers, port);
      ensemble.members.push(...lockedMembersIn(directory));
    }
    if (secure || isLocked) return { ensemble, lock, profile };
    await ensemble.prepare((member) => {
      const kept = Object.entries(readSettings(member.configFile)).filter(([key]) => !MANAGED_KEY.test(key));
      // With the client addresses, every member's dashboard can ask the others how they are.
      const peers = ensemble.members.map((peer) => [
        `server.${peer.id}`,
        `${peerAddress(peer)};${clientAddress(peer)}`,
      ]);
      return Object.fromEntries(peers.length > 1 ? [...peers, ...kept] : kept);
    });
    return { ensemble, lock };
  } catch (error) {
    lock.release();
    throw error;
  }
}

/** With other voters, a quorum could form that has never seen the data. */
function checkSameSize(directory: string, servers: number, observers: number): void {
  const files = readdirSync(directory).filter((name) => CONFIG_NAME.test(name));
  const oldObservers = files.filter((name) => readSettings(join(directory, name)).peerType === "observer").length;
  const oldServers = files.length - oldObservers;
  if (files.length === 0 || (oldServers === servers && oldObservers === observers)) return;
  throw new FatalError(
    `${directory} holds a cluster of another size. ` +
      `Resume it with --servers ${oldServers} --observers ${oldObservers}, or choose another --dir`,
  );
}

function clientAddress({ configFile, ports }: Member): string {
  return formatAddress({ host: String(readSettings(configFile).clientPortAddress ?? LOOPBACK), port: ports.client });
}

function readSettings(file: string): Settings {
  if (!existsSync(file)) return {};
  const pairs = Object.entries(parse(new TextDecoder().decode(readFileSync(file))));
  return Object.fromEntries(pairs.map(([key, value]) => [key, String(value).trim()]));
}
