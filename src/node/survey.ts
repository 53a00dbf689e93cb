/** What each member of an ensemble says of itself in `srvr`. */

import type { Address } from "../base/ports.ts";
import { counterOf, epochOf } from "../base/zxid.ts";
import { STANDING_LABEL, STANDING_MARK, type Standing } from "../core/admin/insight/standing.ts";
import { NEEDS_CERTIFICATE } from "../core/admin/subject.ts";
import type { MemberStatus } from "../core/admin/views/members.ts";
import { type Ask, askerAt, parseSrvr, type Tls } from "./ask-word.ts";
import { formatAddress } from "./ports/network.ts";

const ANSWER_TIMEOUT_MS = 3000;
const NO_SRVR = "it does not answer srvr; is this a TLS port, or not a client port, or is its maxClientCnxns used up?";
const SERVING_ROLES = ["leader", "follower", "observer", "standalone"] as const;

export interface SurveyedMember extends MemberStatus {
  readonly server: string;
  readonly role: (typeof SERVING_ROLES)[number] | "looking" | "down";
  readonly connections: number | null;
  /** Only Zabra tells it. */
  readonly standing?: Standing;
}

export function leads({ role }: SurveyedMember): boolean {
  return role === "leader" || role === "standalone";
}

export function serves({ role }: SurveyedMember): boolean {
  return role !== "looking" && role !== "down";
}

/** Its lag is left unknown. */
export function surveyOne(address: Address, tls?: Tls): Promise<SurveyedMember> {
  return surveyBy(formatAddress(address), askerAt(address, tls));
}

export async function surveyBy(server: string, ask: Ask): Promise<SurveyedMember> {
  try {
    const answer = await ask(`srvr${STANDING_MARK}`, ANSWER_TIMEOUT_MS).catch((error) => {
      // ZooKeeper closes with the mark unread, and the reset that this causes may overtake its answer.
      if (error.code !== "ECONNRESET") throw error;
      return ask("srvr", ANSWER_TIMEOUT_MS);
    });
    return statusOf(server, answer);
  } catch (error) {
    const { code, message } = error as NodeJS.ErrnoException;
    if (code === "ECONNRESET") return silent(server, "down", NO_SRVR);
    return silent(server, "down", code === "ABORT_ERR" ? `no answer in ${ANSWER_TIMEOUT_MS} ms` : (code ?? message));
  }
}

export function statusOf(server: string, answer: string): SurveyedMember {
  const status = statusInSrvr(server, answer);
  const line = parseSrvr(answer).get(STANDING_LABEL);
  if (line === undefined) return status;
  const standing: Standing = JSON.parse(line);
  // The log is what counts in an election, and in the choice of a survivor.
  const history = status.role === "looking" && { epoch: standing.epoch, zxid: BigInt(standing.loggedZxid) };
  return { note: standing.usedUpLimit, ...status, ...history, trouble: standing.trouble, standing };
}

/** What an ensemble with grants says to a caller who may not ask. */
export function refusalIn(answer: string): string | undefined {
  return answer.startsWith(NEEDS_CERTIFICATE, "word ".length) ? answer.trim().replace(/\.$/, "") : undefined;
}

function statusInSrvr(server: string, answer: string): SurveyedMember {
  if (answer.includes("not currently serving requests")) return silent(server, "looking");
  const refusal = refusalIn(answer);
  if (refusal) return silent(server, "down", refusal);
  const lines = parseSrvr(answer);
  const mode = lines.get("Mode");
  const role = mode === "read-only" ? "looking" : SERVING_ROLES.find((role) => role === mode);
  const digits = /^0x[\da-f]{1,16}$/.exec(lines.get("Zxid") ?? "")?.[0];
  if (!role || !digits) return silent(server, "down", NO_SRVR);
  const zxid = BigInt(digits);
  const status: SurveyedMember = {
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
export function withLag<Member extends MemberStatus>(members: readonly Member[]): Member[] {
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

function silent(server: string, role: "looking" | "down", note?: string): SurveyedMember {
  return { server, role, epoch: null, zxid: null, lag: null, connections: null, note };
}
