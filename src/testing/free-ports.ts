import { randomInt } from "node:crypto";
import { createServer, type Server } from "node:net";
import { FatalError } from "../base/assert.ts";

export const LOOPBACK = "127.0.0.1";

// Below every system's ephemeral range, so that no outgoing connection takes the port of a stopped server.
const FIRST_PORT = 12_000;
const LAST_PORT = 32_000;
const BLOCK_SIZE = 8;
const ATTEMPTS = 200;

export interface MemberPorts {
  readonly client: number;
  readonly quorum: number;
  readonly election: number;
  readonly admin: number;
  /** This one and the next two are for the caller's own settings. */
  readonly secure: number;
  readonly metrics: number;
  readonly spare: number;
}

export interface PortReservation {
  readonly ports: MemberPorts;
  release(): void;
}

/**
 * Finds free loopback ports for one server. They come in blocks, and listening on a block's first port claims it
 * against other processes that do the same, even while the server is down.
 */
export async function reservePorts(): Promise<PortReservation> {
  for (let attempt = 0; attempt < ATTEMPTS; attempt++) {
    const first = FIRST_PORT + BLOCK_SIZE * randomInt((LAST_PORT - FIRST_PORT) / BLOCK_SIZE);
    const claim = await tryListen(first);
    if (!claim) continue;
    const ports = {
      client: first + 1,
      quorum: first + 2,
      election: first + 3,
      admin: first + 4,
      secure: first + 5,
      metrics: first + 6,
      spare: first + 7,
    };
    const free = await Promise.all(Object.values(ports).map(isFree));
    if (free.every(Boolean)) return { ports, release: () => claim.close() };
    claim.close();
  }
  throw new FatalError(`Found no free ports on ${LOOPBACK} between ${FIRST_PORT} and ${LAST_PORT}`);
}

export async function isFree(port: number): Promise<boolean> {
  const server = await tryListen(port);
  server?.close();
  return server !== undefined;
}

function tryListen(port: number): Promise<Server | undefined> {
  return new Promise((resolve) => {
    const server = createServer((socket) => socket.destroy()).unref();
    server.on("error", () => resolve(undefined));
    server.listen(port, LOOPBACK, () => resolve(server));
  });
}
