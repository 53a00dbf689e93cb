import type { Address } from "../../base/ports.ts";
import { isWildcard, javaAddressText, parseHost } from "./hosts.ts";

export interface Member {
  readonly id: number;
  readonly host: string;
  readonly quorumPort: number;
  readonly electionPort: number;
  readonly role: "participant" | "observer";
  /** What follows the semicolon. A bare port has the host 0.0.0.0. */
  readonly client?: Address;
}

/** A membership that cannot be used. To a client that asked for it, this is BadArguments. */
export class MembershipError extends Error {
  override readonly name = "MembershipError";
}

const HOST = String.raw`(\[[^\]]*\]|[^:;\[\]]*)`;
const SERVER_FORM = new RegExp(`^${HOST}:([^:;]*):([^:;]*)(?::([^:;]*))?(?:;(?:${HOST}:)?([^:;]*))?$`);

/** An id or a weight. `key` is for the message. */
export function parseWhole(key: string, text: string): number {
  const value = Number(text);
  if (/^\s*\+?\d+\s*$/.test(text) && Number.isSafeInteger(value)) return value;
  throw new MembershipError(`${key}: ${JSON.stringify(text)} is not a whole number from 0 to 2^53 - 1`);
}

/** Reads the value of a `server.N` line. */
export function parseMember(id: number, text: string): Member {
  const fail = (cause: string): never => {
    throw new MembershipError(`server.${id}: ${cause}`);
  };
  const toHost = (part: string): string =>
    parseHost(part.trim()) ?? fail(`${JSON.stringify(part)} is not a host name or address`);
  const toPort = (part: string): number =>
    /^\s*\d+\s*$/.test(part) && Number(part) >= 1 && Number(part) <= 65_535
      ? Number(part)
      : fail(`${JSON.stringify(part)} is not a port from 1 to 65535`);

  if (text.includes("|")) fail("several addresses for one member (multiAddress) are not supported");
  const [, host = "", quorumPort = "", electionPort = "", roleText, clientHost = "0.0.0.0", clientPort] =
    SERVER_FORM.exec(text) ??
    fail(`${JSON.stringify(text)} is not of the form host:quorumPort:electionPort[:role][;[host:]clientPort]`);
  const role = roleText?.trim().toLowerCase() || "participant";
  if (role !== "participant" && role !== "observer") {
    return fail(`the role ${JSON.stringify(roleText)} is neither participant nor observer`);
  }
  const member: Member = {
    id,
    host: toHost(host),
    quorumPort: toPort(quorumPort),
    electionPort: toPort(electionPort),
    role,
  };
  if (member.quorumPort === member.electionPort) fail("the quorum port and the election port must differ");
  return clientPort ? { ...member, client: { host: toHost(clientHost), port: toPort(clientPort) } } : member;
}

/** Where a server's own line makes it take plain clients. A line that names its secure port opens no other. */
export function plainClientOf(self: Member | undefined, secure: Address | undefined): Address | undefined {
  const client = self?.client;
  if (!client || client.port !== secure?.port) return client;
  return client.host === secure.host || isWildcard(client.host) || isWildcard(secure.host) ? undefined : client;
}

/** The value of its `server.N` line, as QuorumServer.toString has it. */
export function memberText({ host, quorumPort, electionPort, role, client }: Member): string {
  const server = `${javaAddressText({ host, port: quorumPort })}:${electionPort}:${role}`;
  return client ? `${server};${javaAddressText(client)}` : server;
}
