import { assert } from "../../base/assert.ts";
import type { Ports } from "../../base/ports.ts";
import { hex, type Zxid } from "../../base/zxid.ts";
import type { Config } from "../config/config.ts";
import { keptMembersText, membersInForce, pendingEdit } from "../config/kept-members.ts";
import { type Member, MembershipError } from "../config/member.ts";
import { Membership } from "../config/membership.ts";
import { MembershipFiles } from "../config/membership-files.ts";
import type { Vote } from "./election/vote.ts";
import type { Events } from "./events.ts";
import type { History } from "./history.ts";
import { RequestLimits } from "./request-limits.ts";

/** When a change is durable. A server that may be serving clients must not block for it. */
type When = "now" | "before the next txn";

/** Above the version of every membership. */
export const NO_CHANGES = 2n ** 63n;

/**
 * Who is in the ensemble, as this server knows it. It changes by a reconfig, which a client asks for or which the
 * leader makes of an edited list.
 *
 * ZooKeeper without `reconfigEnabled` knows only its own zoo.cfg. Beside such a voter all must go by theirs, or they
 * would never come to count the same quorums as it does.
 */
export class Roster {
  readonly selfId: number;
  committed: Membership;
  /** A change that is accepted but not seen committed. While there is one, a quorum must hold in both. */
  proposed: Membership | undefined;
  /** A change that only another's vote has told of, in this election. It names candidates, and no quorum. */
  private heardOf: Membership | undefined;
  /** A server that has been removed, or has yet to be added, keeps the addresses that it last had. */
  self: Member;
  /** Another member has accepted a change that makes this observer a voter, and needs its vote to complete it. */
  private isPromoted = false;
  /** Changes up to this version are ignored, since this server goes by its list. */
  ignoredVersion: Zxid = 0n;
  readonly limits: RequestLimits;
  private readonly files: MembershipFiles;
  /** The servers that last spoke without the feature `listEdits`. */
  private readonly unaware = new Set<number>();
  /** For a server under repair: whose members it has taken. */
  private takenFrom: "nobody" | "one with a history" | "one with data" = "nobody";

  constructor(
    private readonly config: Config,
    /** What this server's config says. */
    private listed: Membership,
    private readonly ports: Ports,
    private readonly events: Events,
    private readonly history: History,
  ) {
    this.files = new MembershipFiles(config, ports.disk);
    this.limits = new RequestLimits(config);
    this.selfId = config.serverId;
    this.committed = listed;
    const proposed = config.reconfigEnabled ? config.proposedMembership : undefined;
    this.proposed = proposed && proposed.version > listed.version ? proposed : undefined;
    const self = this.member(config.serverId);
    assert(self, "this server is not among the members");
    this.self = self;
    this.updateLimits();
  }

  /** A server that is about to vote connects as a follower, because an observer acknowledges nothing. */
  get isObserver(): boolean {
    const { selfId, list } = this;
    const roles = [this.committed, this.proposed, list].map((known) => known?.members.get(selfId)?.role);
    return roles.includes("observer") && !roles.includes("participant") && !this.isPromoted;
  }

  /** The list that this server proposes. With `reconfigEnabled` a list proposes nothing. */
  get list(): Membership | undefined {
    return this.config.reconfigEnabled ? undefined : this.listed;
  }

  /** Some voter is ZooKeeper or an older Zabra, so each member must go by its own zoo.cfg. */
  get isMixed(): boolean {
    return this.list !== undefined && [...this.unaware].some((id) => this.isVoter(id) || this.listed.isVoter(id));
  }

  /** The committed membership as ZooKeeper would show it, where without `reconfigEnabled` the version never moves. */
  get shown(): Membership {
    return this.list ? this.committed.withVersion(this.list.version) : this.committed;
  }

  get pendingEdit(): string | undefined {
    return pendingEdit(this.committed, this.listed, this.config.reconfigEnabled);
  }

  get voters(): number[] {
    return [...new Set([...this.committed.voters, ...(this.proposed?.voters ?? [])])];
  }

  /** Of every membership and list that it knows, so some may be there more than once. */
  get members(): Member[] {
    return [this.committed, this.proposed, this.listed, this.heardOf].flatMap((known) => [
      ...(known?.members.values() ?? []),
    ]);
  }

  member(id: number): Member | undefined {
    return this.committed.members.get(id) ?? this.members.find((member) => member.id === id);
  }

  /** Whether a vote for this server may be taken up. */
  mayStand(id: number): boolean {
    return [this.committed, this.proposed, this.heardOf].some((known) => known?.canLead(id));
  }

  isVoter(id: number): boolean {
    return this.committed.isVoter(id) || (this.proposed?.isVoter(id) ?? false);
  }

  isQuorum(ids: readonly number[]): boolean {
    return this.committed.isQuorum(ids) && (this.proposed?.isQuorum(ids) ?? true);
  }

  /**
   * Whether these servers are no quorum, and yet share a member with every quorum, as one of two voters does. Then they
   * have all that was committed, and no other leader can commit without them. Members under repair may make up the number.
   */
  meetsEveryQuorumButIsNone(ids: readonly number[]): boolean {
    const rest = this.voters.filter((id) => !ids.includes(id));
    return !this.isQuorum(ids) && !this.committed.isQuorum(rest) && !this.proposed?.isQuorum(rest);
  }

  /** Takes up the members that are kept with the data. */
  load(): void {
    const kept = membersInForce(this.config, this.history.notes.get("members"), this.history.currentEpoch);
    if (!kept) return;
    this.committed = kept.committed;
    this.proposed = kept.proposed;
    this.updateLimits();
  }

  /** Comes before each promise. If a later start finds a newer epoch than this, ZooKeeper has run on the data since. */
  saveWithEpoch(epoch: number): void {
    this.takenFrom = "nobody";
    this.heardOf = undefined;
    this.keep("now", epoch);
  }

  met(id: number, knowsListEdits: boolean): void {
    if (knowsListEdits) this.unaware.delete(id);
    else if (this.member(id)) this.unaware.add(id);
  }

  /** While it looks for a leader: takes what a vote tells of the members. True if the election must begin again. */
  heard({ config, extension }: Vote): boolean {
    if (this.isMixed) return this.takeList(NO_CHANGES, "before the next txn");
    this.ignoredVersion = 0n;
    const membership = membershipOf(this.list ? extension?.members : config, this.committed);
    // Whoever has activated a membership knows that it was committed. But a server with an older history than ours can
    // have news only of a change that we have accepted. Anything else is from before a restore, or a spell of ZooKeeper.
    const isStale = (extension?.currentEpoch ?? Infinity) < this.history.currentEpoch;
    // A restored member does take a later version of its own members, or it would have to turn its holders away.
    const isOwn = membership?.shape === this.committed.shape && this.history.notes.get("restored") !== undefined;
    const isNews = membership && (!isStale || isOwn || membership.version === this.proposed?.version);
    let hasChanged = isNews ? this.activate(membership, "before the next txn") : false;
    // A server under repair knows only its list. It prefers the word of a member with data, and keeps to the first.
    const served = this.history.repairing ? membershipOf(extension?.members, this.committed) : undefined;
    const source = extension?.hasData ? "one with data" : "one with a history";
    if (served && this.takenFrom !== source && this.takenFrom !== "one with data") {
      this.takenFrom = source;
      const isOurs = this.list !== undefined || !served.members.has(this.selfId);
      if (isOurs) hasChanged = this.adopt(served, "before the next txn") || hasChanged;
    }
    const proposed = membershipOf(extension?.proposed, this.committed);
    if (!proposed || proposed.version <= this.committed.version) return hasChanged;
    this.heardOf = proposed;
    // An observer is sent no proposals, so only a vote can tell it that an open change needs it as a voter.
    if (!this.isObserver || !proposed.isVoter(this.selfId)) return hasChanged;
    this.isPromoted = true;
    return true;
  }

  /** One that is no newer than the committed membership withdraws any earlier proposal. */
  propose(membership: Membership, when: When = "now"): void {
    this.events.proposingMembership?.(membership);
    const isNew = membership.version > this.committed.version && membership.version > this.ignoredVersion;
    const proposed = isNew ? this.local(membership) : undefined;
    this.isPromoted = false;
    if (proposed?.version === this.proposed?.version) return;
    if (!this.list) this.history.configWrites.add(this.files.savingProposed(proposed ?? this.committed));
    this.proposed = proposed;
    this.updateLimits();
    this.keep(when);
  }

  /** False if the membership is no news. */
  activate(membership: Membership, when: When = "now"): boolean {
    if (membership.version <= this.committed.version || membership.version <= this.ignoredVersion) return false;
    // A server that waits to be added keeps the zoo.cfg that it was given, or it could not start again.
    if (!this.list && (membership.members.has(this.selfId) || this.listed.version > 0n)) {
      this.history.configWrites.add(this.files.savingCommitted(membership));
      this.listed = membership;
    }
    if (this.proposed && this.proposed.version <= membership.version) this.proposed = undefined;
    this.self = this.local(membership).members.get(this.selfId) ?? this.self;
    this.commit(this.local(membership), when);
    this.events.membershipActivated?.();
    return true;
  }

  /** Takes the members of a server that knows better, whatever their version. True if they are others. */
  adopt(membership: Membership, when: When): boolean {
    const { version, shape } = this.committed;
    if (membership.version !== version || membership.shape !== shape) this.commit(this.local(membership), when);
    return membership.shape !== shape;
  }

  /** Goes by zoo.cfg, as ZooKeeper does. True if that makes other quorums. */
  takeList(ignoredVersion: Zxid, when: When): boolean {
    const { list, committed, proposed } = this;
    if (!list) return false;
    this.ignoredVersion = ignoredVersion;
    if (committed.shape === list.shape && !proposed) return false;
    this.proposed = undefined;
    this.commit(list, when);
    return true;
  }

  private commit(membership: Membership, when: When): void {
    assert(membership.voters.length > 0, "a membership has a voter");
    this.committed = membership;
    this.heardOf = undefined;
    this.isPromoted = false;
    this.updateLimits();
    this.keep(when);
    this.ports.log.info("The membership is now", {
      version: hex(membership.version),
      voters: membership.voters.join(","),
      observers: [...membership.members.keys()].filter((id) => !membership.isVoter(id)).join(","),
    });
  }

  private keep(when: When, epoch = 0): void {
    const { notes, configWrites, acceptedEpoch } = this.history;
    const text = keptMembersText(this, Math.max(epoch, acceptedEpoch));
    if (text !== notes.get("members")) configWrites.add(notes.setting("members", text));
    if (when === "now") configWrites.finishNow();
  }

  /** Without `reconfigEnabled`, each server reaches a member at the address in its own list. */
  private local(membership: Membership): Membership {
    return this.list ? membership.withAddresses((id) => this.listed.members.get(id)) : membership;
  }

  private updateLimits(): void {
    this.limits.setMembers([...this.committed.members.keys(), ...(this.proposed?.members.keys() ?? [])]);
  }
}

/** Undefined for a text that is none. Most texts are that of `usual`, which spares parsing them. */
export function membershipOf(text: string | undefined, usual: Membership): Membership | undefined {
  if (text === usual.toString()) return usual;
  try {
    return text ? Membership.parse(text) : undefined;
  } catch (error) {
    if (error instanceof MembershipError) return undefined;
    throw error;
  }
}
