/** Making sure that no server runs before its data is changed. ZooKeeper takes no lock, so ports are tried too. */

import { FatalError } from "../../base/assert.ts";
import type { Address } from "../../base/ports.ts";
import type { Config } from "../../core/config/config.ts";
import type { Member } from "../../core/config/member.ts";
import { withFatalErrors } from "../../core/storage/errors.ts";
import { type DirectoryLock, lockDirectory } from "../../node/directory-lock.ts";
import { nodeDisk } from "../../node/ports/disk.ts";
import { formatAddress, NodeNetwork } from "../../node/ports/network.ts";

const DIAL_TIMEOUT_MS = 3000;

/** Where the server of this config listens. */
export function ownAddresses(config: Config): Address[] {
  const self = config.membership?.members.get(config.serverId);
  const clientAddresses = [config.clientAddress, config.secureClientAddress].flatMap((address) =>
    address ? [{ host: address.host || "localhost", port: address.port }] : [],
  );
  return [...clientAddresses, ...(self ? memberAddresses(self) : [])];
}

export function memberAddresses({ host, electionPort, quorumPort, client }: Member): Address[] {
  return [electionPort, quorumPort, ...(client ? [client.port] : [])].map((port) => ({ host, port }));
}

/** The first of these that accepts a connection. Nothing is sent. */
export async function firstThatAnswers(addresses: readonly Address[]): Promise<Address | undefined> {
  const answered = await Promise.all(addresses.map(answers));
  return addresses[answered.indexOf(true)];
}

export async function refuseIfRunning(config: Config): Promise<void> {
  const running = await firstThatAnswers(ownAddresses(config));
  if (running)
    throw new FatalError(`Server ${config.serverId} is running, on ${formatAddress(running)}. Stop it first`);
}

export async function withDirectoriesLocked<T>(
  config: Pick<Config, "dataDir" | "dataLogDir">,
  action: () => T,
): Promise<T> {
  const locks: DirectoryLock[] = [];
  try {
    for (const directory of new Set([config.dataDir, config.dataLogDir])) {
      withFatalErrors(nodeDisk).makeDirectory(directory);
      locks.push(await lockDirectory(directory));
    }
    return action();
  } finally {
    for (const lock of locks) lock.release();
  }
}

function answers(address: Address): Promise<boolean> {
  return new Promise((resolve) => new NodeNetwork().probe(address, DIAL_TIMEOUT_MS, resolve));
}
