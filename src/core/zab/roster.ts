import { assert } from "../../base/assert.ts";
import type { FileChanges } from "../../base/files.ts";
import type { Ports } from "../../base/ports.ts";
import { hex } from "../../base/zxid.ts";
import type { Config } from "../config/config.ts";
import type { Member } from "../config/member.ts";
import type { Membership } from "../config/membership.ts";
import { MembershipFiles } from "../config/membership-files.ts";
import type { Events } from "./events.ts";
import { RequestLimits } from "./request-limits.ts";

/** The txn log takes nothing more, and is not called durable, until these changes are. */
export interface LogPrerequisites {
  readonly areMet: boolean;
  add(changes: FileChanges): void;
  meetNow(): void;
}

/** When a change is durable. A server that may be serving clients must not block for it. */
type When = "now" | "before the next txn";

/** Who is in the ensemble, as this server knows it. Without `reconfigEnabled` it never changes. */
export class Roster {
  readonly selfId: number;
  committed: Membership;
  /** A change that is accepted but not seen committed. While there is one, a quorum must hold in both. */
  proposed: Membership | undefined;
  /** A server that has been removed, or has yet to be added, keeps the addresses that it last had. */
  self: Member;
  readonly limits: RequestLimits;
  private readonly files: MembershipFiles;

  constructor(
    private readonly config: Config,
    membership: Membership,
    private readonly ports: Ports,
    private readonly events: Events,
    private readonly prerequisites: LogPrerequisites,
  ) {
    this.files = new MembershipFiles(config, ports.disk);
    this.limits = new RequestLimits(config);
    this.selfId = config.serverId;
    this.committed = membership;
    const proposed = config.reconfigEnabled ? config.proposedMembership : undefined;
    this.proposed = proposed && proposed.version > membership.version ? proposed : undefined;
    const self = this.member(config.serverId);
    assert(self, "this server is not among the members");
    this.self = self;
    this.updateLimits();
  }

  get isObserver(): boolean {
    return this.committed.members.get(this.selfId)?.role === "observer";
  }

  get isSaved(): boolean {
    return this.prerequisites.areMet;
  }

  get voters(): number[] {
    return [...new Set([...this.committed.voters, ...(this.proposed?.voters ?? [])])];
  }

  /** Of the committed membership and the proposed one, so some may be there twice. */
  get members(): Member[] {
    return [...this.committed.members.values(), ...(this.proposed?.members.values() ?? [])];
  }

  member(id: number): Member | undefined {
    return this.committed.members.get(id) ?? this.proposed?.members.get(id);
  }

  isVoter(id: number): boolean {
    return this.committed.isVoter(id) || (this.proposed?.isVoter(id) ?? false);
  }

  isQuorum(ids: readonly number[]): boolean {
    return this.committed.isQuorum(ids) && (this.proposed?.isQuorum(ids) ?? true);
  }

  /** One that is no newer than the committed membership withdraws any earlier proposal. */
  propose(membership: Membership, when: When = "now"): void {
    this.events.proposingMembership?.(membership);
    const proposed = membership.version > this.committed.version ? membership : undefined;
    if (!this.config.reconfigEnabled || proposed?.version === this.proposed?.version) return;
    this.save(this.files.savingProposed(proposed ?? this.committed), when);
    this.proposed = proposed;
    this.updateLimits();
  }

  /** False if the membership is no news. */
  activate(membership: Membership, when: When = "now"): boolean {
    if (!this.config.reconfigEnabled || membership.version <= this.committed.version) return false;
    this.save(this.files.savingCommitted(membership), when);
    this.committed = membership;
    if (this.proposed && this.proposed.version <= membership.version) this.proposed = undefined;
    this.self = membership.members.get(this.selfId) ?? this.self;
    this.updateLimits();
    this.ports.log.info("The membership is now", {
      version: hex(membership.version),
      voters: membership.voters.join(","),
      observers: [...membership.members.keys()].filter((id) => !membership.isVoter(id)).join(","),
    });
    this.events.membershipActivated?.();
    return true;
  }

  /** Blocks until every change is durable. */
  saveNow(): void {
    this.prerequisites.meetNow();
  }

  private save(changes: FileChanges, when: When): void {
    this.prerequisites.add(changes);
    if (when === "now") this.saveNow();
  }

  private updateLimits(): void {
    this.limits.setMembers([...this.committed.members.keys(), ...(this.proposed?.members.keys() ?? [])]);
  }
}
