/** What each member of an ensemble says of itself in `srvr`. */

import { text } from "node:stream/consumers";
import { type ConnectionOptions, connect } from "node:tls";
import type { Address } from "../base/ports.ts";
import { counterOf, epochOf, type Zxid } from "../base/zxid.ts";
import { askWord, parseSrvr } from "./ask-word.ts";
import { formatAddress } from "./ports/network.ts";

const ANSWER_TIMEOUT_MS = 3000;
const SERVING_ROLES = ["leader", "follower", "observer", "standalone"] as const;

/** Null is what the member did not say. */
export interface MemberStatus {
  readonly server: string;
  readonly role: (typeof SERVING_ROLES)[number] | "looking" | "down";
  readonly epoch: number | null;
  readonly zxid: Zxid | null;
  /** Txns behind the leader. */
  readonly lag: number | null;
  readonly connections: number | null;
  /** Why it is down, or "read-only". */
  readonly note?: string;
}

export async function survey(
  addresses: readonly Address[],
  tls?: boolean | ConnectionOptions,
): Promise<MemberStatus[]> {
  return withLag(await Promise.all(addresses.map((address) => ask(address, tls))));
}

export function leads({ role }: MemberStatus): boolean {
  return role === "leader" || role === "standalone";
}

async function ask(address: Address, tls?: boolean | ConnectionOptions): Promise<MemberStatus> {
  const server = formatAddress(address);
  try {
    const answer = tls ? askOverTls(address, tls === true ? {} : tls) : askWord(address, "srvr", ANSWER_TIMEOUT_MS);
    return statusOf(server, await answer);
  } catch (error) {
    const { code, message } = error as NodeJS.ErrnoException;
    return silent(server, "down", code === "ABORT_ERR" ? `no answer in ${ANSWER_TIMEOUT_MS} ms` : (code ?? message));
  }
}

function askOverTls(address: Address, options: ConnectionOptions): Promise<string> {
  const settings = { ...options, ...address, signal: AbortSignal.timeout(ANSWER_TIMEOUT_MS) };
  const socket = connect(settings);
  socket.write("srvr");
  return text(socket);
}

export function statusOf(server: string, answer: string): MemberStatus {
  if (answer.includes("not currently serving requests")) return silent(server, "looking");
  const lines = parseSrvr(answer);
  const mode = lines.get("Mode");
  const role = mode === "read-only" ? "looking" : SERVING_ROLES.find((role) => role === mode);
  const digits = /^0x[\da-f]{1,16}$/.exec(lines.get("Zxid") ?? "")?.[0];
  if (!role || !digits)
    return silent(server, "down", "it does not answer srvr; is this a TLS port, or not a client port?");
  const zxid = BigInt(digits);
  const status: MemberStatus = {
    server,
    role,
    epoch: epochOf(zxid),
    zxid,
    lag: null,
    connections: Number(lines.get("Connections")),
  };
  return role === "looking" ? { ...status, note: "read-only" } : status;
}

/** A learner that serves is in its leader's epoch, though its zxid stays in an older one until the first write. */
export function withLag(members: readonly MemberStatus[]): MemberStatus[] {
  const [leader] = members.filter(({ role }) => role === "leader").sort((a, b) => (b.epoch ?? 0) - (a.epoch ?? 0));
  return members.map((member) => {
    if (member === leader || member.role === "standalone") return { ...member, lag: 0 };
    const learns = member.role === "follower" || member.role === "observer";
    if (!learns || leader?.zxid == null || member.zxid === null || epochOf(member.zxid) > epochOf(leader.zxid))
      return member;
    const applied = member.epoch === leader.epoch ? counterOf(member.zxid) : 0;
    return { ...member, epoch: leader.epoch, lag: Math.max(0, counterOf(leader.zxid) - applied) };
  });
}

function silent(server: string, role: "looking" | "down", note?: string): MemberStatus {
  return { server, role, epoch: null, zxid: null, lag: null, connections: null, note };
}
