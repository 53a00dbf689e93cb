import type { Ports, Stream, Timer } from "../../../base/ports.ts";
import type { PeerAuth } from "../../auth/peer-auth.ts";
import type { Config } from "../../config/config.ts";
import { membershipOf, type Roster } from "../roster.ts";
import type { VoteExtension } from "../wire/extension.ts";
import { BackOff } from "./back-off.ts";
import { ElectionLinks } from "./links.ts";
import { type Candidate, isSameCandidate, NOBODY, outranks, type Vote } from "./vote.ts";

/** How long a quorum waits for a better vote from a voter that is reachable but has not agreed. */
const STRAGGLER_WAIT_MS = 200;

/** How long a peer whose link has closed, after the choice, has to come back. */
const RELINK_WAIT_MS = 200;

/** Longer than Java's 200 ms wait for silence, which every vote of ours restarts. */
const FIRST_RESEND_MS = 400;
const LAST_RESEND_MS = 1600;

export interface ElectionListener {
  /** `supporters` are those whose votes made the choice. */
  elected(leader: number, supporters: readonly number[]): void;
  /** Since the choice, this peer has gone away or turned to someone else. */
  deserted(id: number): void;
  /** False if the vote is from another ensemble. */
  heard(id: number, vote: Vote): boolean;
  voteExtension(): VoteExtension;
}

/** What this server has logged. Undefined while it may not be counted, as during a repair. */
export type HistoryEnd = Pick<Candidate, "zxid" | "epoch"> | undefined;

/** ZooKeeper's fast leader election. It only suggests a leader: discovery is what makes one safe. */
export class Election {
  readonly backOff: BackOff;
  private readonly links: ElectionLinks;
  private state: Vote["state"] | "idle" = "idle";
  private round = 0n;
  private historyEnd: HistoryEnd;
  private choice: Candidate = NOBODY;
  /** Each voter's latest vote in this round. */
  private readonly tally = new Map<number, Candidate>();
  /** The latest votes of those who already follow or lead, from any round. */
  private readonly settled = new Map<number, Vote>();
  /** The latest vote that each voter has sent since this round began, whichever round it names. */
  private readonly heard = new Map<number, Vote>();
  /** Peers that have fallen silent with their links still open. Nobody waits for their votes. */
  private readonly silent = new Set<number>();
  /** This server could lead, and has yet to put itself forward in this round. */
  private holdsBack = false;
  /** The candidate that it last chose, until that one is established. */
  private tried: Candidate | undefined;
  private loggedWait: string | undefined;
  private resend: Timer | undefined;
  private stragglerWait: Timer | undefined;

  constructor(
    config: Config,
    private readonly ports: Ports,
    private readonly roster: Roster,
    auth: PeerAuth,
    featuresVersion: number,
    private readonly listener: ElectionListener,
  ) {
    this.backOff = new BackOff(config, ports.clock);
    this.links = new ElectionLinks(config, ports, roster, auth, {
      linked: (id) => this.tell(id),
      lost: (id) => this.lost(id),
      // A member with no features reads no extension, as ZooKeeper reads none.
      voted: (id, vote) => this.hear(id, featuresVersion > 0 ? vote : { ...vote, extension: undefined }),
    });
  }

  /** While it looks for a leader: whom it waits for, as a sentence. */
  get wait(): string | undefined {
    if (this.state !== "looking") return undefined;
    const { selfId, voters } = this.roster;
    const standingOf = (id: number): string => {
      const vote = this.heard.get(id);
      if (!vote) return "does not answer";
      if (vote.state !== "looking") return vote.state === "leading" ? "leads" : `follows server ${vote.leader}`;
      return vote.leader === NOBODY.leader ? "does not vote" : `votes for server ${vote.leader}`;
    };
    const others = voters.filter((id) => id !== selfId).map((id) => `server ${id} ${standingOf(id)}`);
    return `It waits for ${this.takesPart ? "a quorum" : "the voters to elect a leader"}: ${others.join("; ")}.`;
  }

  accept(stream: Stream): void {
    this.links.accept(stream);
  }

  /** Starts a new round. The listener hears the result, but never before this returns. */
  look(historyEnd: HistoryEnd, mayBeDeaf = false): void {
    this.suspend();
    this.state = "looking";
    this.historyEnd = historyEnd;
    this.settled.clear();
    this.links.forgiveSilence();
    this.startRound(this.round + 1n, mayBeDeaf);
    this.canvass(FIRST_RESEND_MS);
    this.ports.clock.defer(() => this.count());
  }

  /** It holds until the peer's next vote. */
  presumeDead(id: number): void {
    this.silent.add(id);
  }

  /** Takes a leader without a vote, as when a reconfig or a handover names one. Java's vote then has the epoch -1. */
  appoint(leader: number): void {
    this.settle({ leader, zxid: this.choice.zxid, epoch: -1 });
  }

  /** Latecomers count settled votes by leader and epoch, so ours must name the new one (ZOOKEEPER-1732). */
  established(epoch: number): void {
    this.backOff.succeeded();
    this.loggedWait = undefined;
    this.tried = undefined;
    this.historyEnd ??= { zxid: this.choice.zxid, epoch };
    this.settle({ ...this.choice, epoch });
  }

  /** Neither votes nor answers until the next `look`. */
  suspend(): void {
    this.state = "idle";
    this.resend?.cancel();
    this.stopWaiting();
  }

  close(): void {
    this.suspend();
    this.links.close();
  }

  private get isIdle(): boolean {
    return this.state === "idle";
  }

  private get takesPart(): boolean {
    return this.historyEnd !== undefined && !this.roster.isObserver;
  }

  private startRound(round: bigint, mayBeDeaf = true): void {
    const { selfId, committed, proposed } = this.roster;
    // One that only an open change makes a voter may be both needed and ahead of every other candidate, who must turn
    // it away. It then stands, for one round: a ZooKeeper that knows nothing of the change cannot vote for it.
    const isLastResort = this.tried && this.isAheadOf(this.tried) && proposed?.canLead(selfId);
    this.tried = undefined;
    this.round = round;
    this.tally.clear();
    this.heard.clear();
    this.holdsBack = this.historyEnd !== undefined && (committed.canLead(selfId) || isLastResort === true);
    this.backOff.beginRound(mayBeDeaf);
    this.choose(NOBODY);
    this.standIfFit();
  }

  private standIfFit(): void {
    const { roster, historyEnd } = this;
    if (!this.holdsBack || !historyEnd) return;
    if (!this.backOff.stands(roster.isQuorum([roster.selfId, ...this.heard.keys()]))) return;
    this.holdsBack = false;
    const self = { leader: roster.selfId, ...historyEnd };
    if (outranks(self, this.choice)) this.choose(self);
  }

  /** One that holds back gives no vote to a history behind its own: that leader would have to turn it away. */
  private mayVoteFor(candidate: Candidate): boolean {
    const { roster } = this;
    if (!roster.mayStand(candidate.leader)) return false;
    return !this.holdsBack || (candidate.leader !== roster.selfId && !this.isAheadOf(candidate));
  }

  private isAheadOf(candidate: Candidate): boolean {
    return this.historyEnd !== undefined && outranks({ ...this.historyEnd, leader: candidate.leader }, candidate);
  }

  private choose(choice: Candidate): void {
    this.choice = choice;
    this.tally.set(this.roster.selfId, choice);
    this.stopWaiting();
  }

  private canvass(delayMs: number): void {
    const { roster } = this;
    // One that does not vote may need to hear from an observer, and a list may name servers that need to hear from us.
    const others = roster.members.filter(({ role }) => role === "participant" || this.historyEnd === undefined);
    for (const id of new Set(others.map((member) => member.id))) {
      if (id === roster.selfId) continue;
      this.links.reach(id);
      this.tell(id);
    }
    this.resend?.cancel();
    this.resend = this.ports.clock.after(delayMs, () => {
      const hasWaitedLong = delayMs > FIRST_RESEND_MS;
      if (hasWaitedLong) this.logWait();
      const isGone = this.isChoiceGone(hasWaitedLong);
      if (isGone) this.startRound(this.round + 1n);
      else this.standIfFit();
      this.canvass(isGone ? FIRST_RESEND_MS : Math.min(2 * delayMs, LAST_RESEND_MS));
      this.count();
    });
  }

  private logWait(): void {
    const { wait } = this;
    if (wait && wait !== this.loggedWait) this.ports.log.warn("There is no leader yet", { cause: wait });
    this.loggedWait = wait;
  }

  /** A candidate's vote lives on in those who took it up, after it has died or withdrawn. Only a new round drops it. */
  private isChoiceGone(hasWaitedLong: boolean): boolean {
    const { choice } = this;
    if (choice === NOBODY) return false;
    // The round of a last resort ends here, if it has not won by now.
    if (hasWaitedLong && !this.roster.committed.canLead(choice.leader)) return true;
    const ownVote = this.tally.get(choice.leader);
    if (ownVote && isSameCandidate(ownVote, choice)) return false;
    return hasWaitedLong || !this.mayAnswer(choice.leader);
  }

  private mayAnswer(id: number): boolean {
    return !this.silent.has(id) && this.links.mayAnswer(id);
  }

  private tell(id: number): void {
    const { state, round, choice } = this;
    if (state === "idle" || (state !== "looking" && this.historyEnd === undefined)) return;
    const config = this.roster.shown.toString();
    this.links.send(id, { ...choice, state, round, config, extension: this.listener.voteExtension() });
  }

  private lost(id: number): void {
    if (this.state === "looking") {
      this.tally.delete(id);
      this.settled.delete(id);
      this.heard.delete(id);
      this.count();
    } else if (this.state !== "idle") {
      // When two dials cross, a good link is closed and replaced. Giving up for that would waste an epoch.
      const { choice } = this;
      this.ports.clock.after(RELINK_WAIT_MS, () => {
        if (this.state !== "idle" && this.choice === choice && !this.links.mayAnswer(id)) this.listener.deserted(id);
      });
    }
  }

  private hear(id: number, vote: Vote): void {
    this.silent.delete(id);
    if (this.isIdle) return;
    const isKin = this.listener.heard(id, vote);
    if (this.isIdle) return;
    if (this.state !== "looking") {
      if (vote.state === "looking") this.tell(id);
      const movedOn = vote.state === "looking" && vote.round > this.round;
      if (movedOn || (vote.round >= this.round && vote.leader !== this.choice.leader)) this.listener.deserted(id);
      return;
    }
    // Another ensemble's leader is still approached, so that it turns this server away for good.
    if (!isKin && vote.state === "looking") return;
    if (isKin && this.roster.heard(vote)) this.look(this.historyEnd);
    const { list, committed } = this.roster;
    const isBehind = isKin && !list && (membershipOf(vote.config, committed) ?? committed).version < committed.version;
    if (isBehind && vote.state === "looking") this.tell(id);
    const counts = this.roster.isVoter(id) || (vote.leader === id && this.roster.mayStand(id));
    if (counts && vote.state !== "observing") this.hearVoter(id, vote);
  }

  private hearVoter(id: number, vote: Vote): void {
    const isCounted = vote.state === "looking" && this.takesPart && vote.zxid !== -1n;
    const isNewRound = isCounted && vote.round > this.round;
    const before = this.choice;
    // That voter has given this server up, so others back it whose votes never arrive here.
    if (isNewRound && this.wasChosenBy(id)) this.backOff.withdraw();
    if (isNewRound) this.startRound(vote.round);
    this.heard.set(id, vote);
    this.standIfFit();
    if (isCounted && vote.round === this.round && this.mayVoteFor(vote) && outranks(vote, this.choice)) {
      this.choose({ leader: vote.leader, zxid: vote.zxid, epoch: vote.epoch });
    }
    if (isNewRound || this.choice !== before) this.canvass(FIRST_RESEND_MS);
    // It is in an earlier round, or may have been following when our vote came, and have dropped it.
    else if (isCounted && (vote.round < this.round || !this.tally.has(id))) this.tell(id);
    if (vote.state !== "looking") {
      this.hearSettled(id, vote);
      return;
    }
    this.settled.delete(id);
    if (isCounted && vote.round === this.round) this.tally.set(id, vote);
    this.count();
  }

  /** That voter has seen a quorum for this server in this round. */
  private wasChosenBy(id: number): boolean {
    const vote = this.settled.get(id);
    return vote?.round === this.round && vote.leader === this.roster.selfId && isSameCandidate(vote, this.choice);
  }

  private hearSettled(id: number, vote: Vote): void {
    this.settled.set(id, vote);
    const agreeing = [...this.settled]
      .filter(([, other]) => other.leader === vote.leader && other.epoch === vote.epoch)
      .map(([voter]) => voter);
    const isClaimed = agreeing.includes(vote.leader) && this.settled.get(vote.leader)?.state === "leading";
    if (isClaimed && this.roster.committed.isQuorum(agreeing)) {
      this.round = vote.round;
      this.decide(vote, agreeing);
    } else if (vote.round === this.round) {
      this.tally.set(id, vote);
      this.count();
    }
  }

  private count(hasWaited = false): void {
    if (this.state !== "looking" || !this.takesPart || this.choice === NOBODY) return;
    const { choice, roster } = this;
    const agreeing = [...this.tally].filter(([, vote]) => isSameCandidate(vote, choice)).map(([id]) => id);
    if (!roster.isQuorum(agreeing) || !agreeing.includes(choice.leader)) {
      this.stopWaiting();
    } else if (hasWaited || roster.voters.every((id) => agreeing.includes(id) || !this.mayAnswer(id))) {
      this.decide(choice, agreeing);
    } else {
      this.stragglerWait ??= this.ports.clock.after(STRAGGLER_WAIT_MS, () => this.count(true));
    }
  }

  private stopWaiting(): void {
    this.stragglerWait?.cancel();
    this.stragglerWait = undefined;
  }

  private decide({ leader, zxid, epoch }: Candidate, supporters: readonly number[]): void {
    this.settle({ leader, zxid, epoch });
    this.tried = this.choice;
    this.listener.elected(leader, supporters);
  }

  /** Telling every linked peer saves those who are looking from asking again. */
  private settle(choice: Candidate): void {
    const { roster } = this;
    this.suspend();
    this.choice = choice;
    if (choice.leader === roster.selfId) this.state = "leading";
    else this.state = roster.isObserver ? "observing" : "following";
    for (const id of this.links.linkedIds) this.tell(id);
  }
}
