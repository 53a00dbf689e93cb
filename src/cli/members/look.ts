import { FatalError } from "../../base/assert.ts";
import type { Address } from "../../base/ports.ts";
import type { Member } from "../../core/config/member.ts";
import { Membership } from "../../core/config/membership.ts";
import { type SurveyedMember, serves } from "../../node/survey.ts";
import { nobodyAnswers } from "../common/operator.ts";
import type { Found, MemberFinder } from "../ensemble/members.ts";

/** The membership at one moment, and what each member said of itself. */
export class Look {
  readonly leaderId: number | undefined;
  readonly membership: Membership;

  constructor(
    readonly found: readonly Found[],
    listed: Membership,
  ) {
    const leaders = found.filter(({ status }) => status.role === "leader");
    this.leaderId = leaders.sort((a, b) => (b.status.epoch ?? 0) - (a.status.epoch ?? 0))[0]?.id;
    const leadersOwn = this.leader?.standing?.membership;
    this.membership = leadersOwn ? Membership.parse(leadersOwn) : listed;
  }

  get leader(): SurveyedMember | undefined {
    return this.statusOf(this.leaderId ?? -1);
  }

  /** Where the members take clients. */
  get addresses(): Address[] {
    return this.without().flatMap(({ id }) => this.found.find((each) => each.id === id)?.address ?? []);
  }

  /** Why the quorum cannot be judged now. */
  get whyUnsettled(): string | undefined {
    if (!this.leader) return "no member that answers leads";
    // One is deposed and will notice, or it has founded an ensemble of its own.
    const rival = this.found.find(({ id, status }) => status.role === "leader" && id !== this.leaderId);
    if (rival) return `servers ${this.leaderId} and ${rival.id} both say that they lead`;
    return this.leader.standing?.isChanging ? "a change of members is under way" : undefined;
  }

  statusOf(id: number): SurveyedMember | undefined {
    return this.found.find((each) => each.id === id)?.status;
  }

  isInStep(id: number): boolean {
    const status = this.statusOf(id);
    return status !== undefined && serves(status) && status.trouble === undefined;
  }

  /** The members, in the order of their ids. */
  without(...ids: (number | undefined)[]): Member[] {
    return [...this.membership.members.values()].filter(({ id }) => !ids.includes(id)).sort((a, b) => a.id - b.id);
  }

  /** Whether those that vote and are in step now, and `joiner`, would be a quorum of `next`. */
  whyNoQuorum(next: Membership, joiner?: number): string | undefined {
    return this.whyTooFew(next, (id) => id === joiner || this.votes(id));
  }

  whyNeeded(member: number): string | undefined {
    return this.whyUnsettled ?? this.whyTooFew(this.membership, (id) => id !== member && this.votes(id));
  }

  private votes(id: number): boolean {
    return this.isInStep(id) && this.statusOf(id)?.role !== "observer";
  }

  private whyTooFew(membership: Membership, counts: (id: number) => boolean): string | undefined {
    const { voters } = membership;
    const left = voters.filter(counts);
    if (membership.isQuorum(left)) return undefined;
    if (left.length === 0) return "no voter would be left to serve";
    return `of the voters ${voters.join(", ")} only ${left.join(", ")} would serve, which is no quorum`;
  }
}

export async function look(finder: MemberFinder): Promise<Look> {
  const { found, membership, whyUnlisted } = await finder.find();
  if (membership) return new Look(found, membership);
  if (found.every(({ status }) => status.role === "down")) throw nobodyAnswers(found);
  throw new FatalError(whyUnlisted ?? "The server names no members. It is standalone, or an older Zabra");
}
