import type { Ports } from "../../base/ports.ts";
import type { Zxid } from "../../base/zxid.ts";
import { Op } from "../../protocol/codes.ts";
import { txnOp } from "../../protocol/txn-header.ts";
import type { Config } from "../config/config.ts";
import { MembershipError } from "../config/member.ts";
import { Membership } from "../config/membership.ts";
import type { Candidate, Vote } from "./election/vote.ts";
import { areForeign, type EnsembleId, ensembleIdText, parseEnsembleId } from "./ensemble-id.ts";
import type { LearnerExtension, VoteExtension } from "./extension.ts";
import { Founding } from "./extras/founding.ts";
import { NO_CHANGES, type Roster } from "./roster.ts";
import type { Troubles } from "./troubles.ts";
import type { TxnWindow } from "./window.ts";

const UNDER_REPAIR =
  "It is under repair. It does not vote until it has synced with a leader that a quorum of the others follows. " +
  "If no quorum has its data any more, accept the loss: run zabra recover on the member that has the most.";

const SESSION_OPS: readonly number[] = [Op.createSession, Op.closeSession, Op.error];

type NoteName = "ensembleId" | "refused" | "recovering" | "replaces" | "members";

/** The part of a history that says whose it is. */
export interface Provenance {
  readonly acceptedEpoch: number;
  readonly currentEpoch: number;
  readonly loggedZxid: Zxid;
  /** After a restart this is all that was logged, committed or not. */
  readonly appliedZxid: Zxid;
  /** It has no history and has promised nothing: it is new, or has lost its volume. */
  readonly isEmpty: boolean;
  readonly window: TxnWindow;
  /** The server has forgotten txns that it acknowledged, and must not be counted until it has synced. */
  readonly repairing: boolean;
  /** No txn that is applied has changed the tree. */
  readonly tree: { readonly isPristine: boolean };
  /** Kept on disk. `set` is durable on return. */
  readonly notes: { get(name: NoteName): string | undefined; set(name: NoteName, text: string | undefined): void };
  addNoteInBackground(name: NoteName, text: string): void;
  saveAcceptedEpoch(epoch: number): void;
  /** Marks an empty member as `zabra repair` does. */
  beginRepair(): void;
  finishRepair(): void;
  setAside(): string[];
}

interface Parts {
  readonly config: Config;
  readonly ports: Ports;
  readonly roster: Roster;
  readonly history: Provenance;
  readonly troubles: Troubles;
}

/** Which ensemble's history this member holds, and what follows from that: whom it hears, and whether it may vote. */
export class Lineage {
  /** Why the last attempt to join or to vote together has failed, if it was for what this member holds or was sent. */
  private obstacle: string | undefined;
  /** A member under repair has heard from the survivor of a lost quorum, which needs its vote. */
  private backsSurvivor = false;
  /** A member that has a history, which this one has heard of while it was empty. */
  private holder: number | undefined;
  /** A member with data, of which this one's ensemble knew nothing when it was founded. */
  private overlooked: number | undefined;
  /** 1 once it has taken the members of a server with a history, and 2 if that one had data. */
  private adopted = 0;
  private isReplaced = false;
  private readonly founding: Founding;
  /** Its right to vote has changed while it was waiting. */
  onChange: () => void = () => undefined;
  private readonly candidacies = new Map<number, Candidate>();
  private readonly reported = new Map<string, string>();

  constructor(private readonly context: Parts) {
    this.founding = new Founding(context.config, context.ports, context.roster, () => this.onChange());
    context.troubles.watch("repair", () => {
      if (context.history.repairing) return UNDER_REPAIR;
      return context.history.isEmpty ? this.founding.wait : undefined;
    });
    context.troubles.watch("refused", () => {
      const { refusal } = this;
      return refusal === undefined ? this.obstacle : `It is kept out, and does not vote: ${refusal}. ${this.advice}`;
    });
  }

  get id(): EnsembleId | undefined {
    return parseEnsembleId(this.context.history.notes.get("ensembleId"));
  }

  /** Why a leader with a quorum has turned this member away. It is on disk, so that it holds at later elections. */
  get refusal(): string | undefined {
    return this.context.history.notes.get("refused");
  }

  /** Its data is to be the ensemble's, and no quorum has it yet: it was recovered, or has been a standalone server. */
  get isRecovering(): boolean {
    return this.context.history.notes.get("recovering") !== undefined;
  }

  /** A vote proves nothing. Only the survivor's discovery counts a member under repair. */
  get mayVote(): boolean {
    const { repairing, isEmpty } = this.context.history;
    if (this.refusal !== undefined) return false;
    return repairing ? this.backsSurvivor : !isEmpty || (this.founding.isAllowed && this.holder === undefined);
  }

  /** Why it must give up its role, if it must. */
  get reasonToLeave(): string | undefined {
    if (this.overlooked !== undefined && this.holdsNothing)
      return `server ${this.overlooked} has data, and it has none`;
    return this.isReplaced ? this.refusal : undefined;
  }

  /** `beforeLooking` has something to act on. */
  get hasNews(): boolean {
    const { isEmpty, repairing } = this.context.history;
    return (isEmpty && !repairing && this.holder !== undefined) || (this.overlooked !== undefined && this.holdsNothing);
  }

  private get holdsNothing(): boolean {
    const { tree, window, appliedZxid, loggedZxid, repairing, isEmpty } = this.context.history;
    if (!tree.isPristine || this.id || repairing || isEmpty || this.isRecovering) return false;
    const unapplied = window.cursorAfter(appliedZxid).through(loggedZxid);
    for (let txn = unapplied.next(); txn; txn = unapplied.next()) if (!SESSION_OPS.includes(txnOp(txn))) return false;
    return true;
  }

  get voteExtension(): VoteExtension {
    const { history, roster, config } = this.context;
    const { isRecovering } = this;
    const hasHistory = history.currentEpoch > 0 || history.loggedZxid > 0n;
    const hasServed = hasHistory && !history.repairing && this.refusal === undefined;
    // With db.autocreate=false, a new member is under repair from its start, and knows nothing.
    const hasLostHistory = history.repairing && (config.trustEmptyDatabase || this.holder !== undefined);
    return {
      ensembleId: history.notes.get("ensembleId"),
      isRecovering,
      replaces: isRecovering ? undefined : history.notes.get("replaces"),
      knowsHistory: hasHistory || hasLostHistory || !roster.committed.members.has(roster.selfId),
      hasData: hasServed && (this.id !== undefined || !history.tree.isPristine),
      members: hasServed ? roster.committed.toString() : undefined,
      proposed: roster.proposed?.toString(),
    };
  }

  get learnerExtension(): LearnerExtension {
    const { currentEpoch, loggedZxid, tree, notes } = this.context.history;
    const own = { ensembleId: notes.get("ensembleId"), isRecovering: this.isRecovering };
    const last = { lastZxid: String(loggedZxid), lastTxn: this.fingerprint(loggedZxid) };
    return { ...own, currentEpoch, isPristine: tree.isPristine, ...last };
  }

  private get advice(): string {
    const file = this.context.config.file ?? "zoo.cfg";
    return (
      `If the others have the right data, stop this server and run: zabra repair ${file}. If this one has, ` +
      `stop them all, run zabra repair on the others and here: zabra recover ${file}`
    );
  }

  /** The session, cxid and time of a recent txn. Equal zxids with different fingerprints are of two histories. */
  fingerprint(zxid: Zxid): string | undefined {
    const { window } = this.context.history;
    if (zxid <= window.baseZxid || window.floor(zxid) !== zxid) return undefined;
    const txn = window
      .cursorAfter(zxid - 1n)
      .through(zxid)
      .next();
    return txn?.bytes.toString("hex", txn.offset, txn.offset + 28);
  }

  /** Why the holder of this id is of another ensemble, if it is. */
  difference(server: number, idText: string | undefined): string | undefined {
    const [own, other] = [this.id, parseEnsembleId(idText)];
    const { selfId } = this.context.roster;
    if (!areForeign({ server: selfId, id: own }, { server, id: other })) return undefined;
    return `server ${server} has the data of ensemble ${other?.token}, and server ${selfId} of ensemble ${own?.token}`;
  }

  /** False if the vote is from another ensemble, and must not count. */
  heard(server: number, vote: Vote): boolean {
    const { roster } = this.context;
    if (vote.state === "looking" && vote.leader === server && roster.member(server)) this.candidacies.set(server, vote);
    else if (vote.state === "looking") this.candidacies.delete(server);
    if (roster.member(server)) this.weigh(server, vote);
    const difference = this.difference(server, vote.extension?.ensembleId);
    if (difference) this.report(server, "Ignoring the votes of a server with another history", difference);
    return difference === undefined;
  }

  /** Before each election. It may change the history, so there must be no role. */
  beforeLooking(): void {
    const { history, ports, roster } = this.context;
    roster.ignoredVersion = 0n;
    if (this.overlooked !== undefined && this.holdsNothing) {
      const movedTo = history.setAside().join(" and ");
      ports.log.warn("This server has no data, and joins a member that has", { server: this.overlooked, movedTo });
    }
    this.overlooked = undefined;
    if (!history.isEmpty || history.repairing) return;
    if (this.holder === undefined) {
      if (!this.founding.isAllowed) this.founding.tryOthers();
      return;
    }
    this.founding.stop();
    history.beginRepair();
    ports.log.warn(`This server has no data, and the ensemble has a history. ${UNDER_REPAIR}`, { server: this.holder });
  }

  /** While it looks for a leader: takes what a vote tells of the members. True if the election must begin again. */
  takeMembers({ config, extension }: Vote): boolean {
    const { roster, history } = this.context;
    if (roster.isMixed) return roster.takeList(NO_CHANGES, "before the next txn");
    const membership = membershipOf(roster.list ? extension?.members : config, roster.committed);
    // Whoever has activated a membership knows that it was committed.
    let hasChanged = membership !== undefined && roster.activate(membership, "before the next txn");
    const authority = extension?.hasData ? 2 : 1;
    if (membership && history.repairing && authority > this.adopted) {
      this.adopted = authority;
      hasChanged = roster.adopt(membership, "before the next txn") || hasChanged;
    }
    const proposed = roster.isObserver ? membershipOf(extension?.proposed, roster.committed) : undefined;
    if (!proposed?.isVoter(roster.selfId) || proposed.version <= roster.committed.version) return hasChanged;
    roster.isPromoted = true;
    return true;
  }

  /** A leader that a quorum has confirmed says that no list names this server. See `Outsiders`. */
  isOutsider(epoch: number): void {
    const { history, roster } = this.context;
    if (roster.isVoter(roster.selfId) || !(history.repairing || history.isEmpty)) return;
    roster.keepFor(epoch);
    history.saveAcceptedEpoch(Math.max(epoch, history.acceptedEpoch));
    history.finishRepair();
  }

  /** The end of a member's history, if its last vote was for itself. A Java member tells it in no other way in time. */
  candidacyOf(server: number): Candidate | undefined {
    return this.candidacies.get(server);
  }

  /** Such a server keeps trying, so each cause is logged once. */
  report(server: number, message: string, cause: string): void {
    const { ports, roster } = this.context;
    const key = `${message} ${roster.member(server) ? server : ""}`;
    if (this.reported.get(key) !== cause) ports.log.warn(message, { server, cause });
    this.reported.set(key, cause);
  }

  /** This member cannot join now. It goes on voting, because the leader may be the one that is wrong. */
  hindered(cause: string, isAboutHistory = true): void {
    const sentence = `It cannot join: ${cause}.${isAboutHistory ? ` ${this.advice}` : ""}`;
    if (sentence !== this.obstacle) this.context.ports.log.warn(sentence);
    this.obstacle = sentence;
  }

  keptOut(cause: string): void {
    if (this.refusal !== undefined) return;
    this.context.history.notes.set("refused", cause);
    this.context.ports.log.error(`This server is kept out of the ensemble, with its data: ${cause}. ${this.advice}`);
  }

  /** This member has a leader's history, or a quorum has its own. */
  joined(idText: string | undefined): void {
    const { notes } = this.context.history;
    const id = parseEnsembleId(idText);
    notes.set("ensembleId", id && ensembleIdText(id));
    notes.set("refused", undefined);
    this.endRecovery();
    this.obstacle = undefined;
    this.backsSurvivor = false;
    this.adopted = 0;
    this.reported.clear();
  }

  close(): void {
    this.founding.stop();
  }

  endRecovery(): void {
    this.context.history.notes.set("recovering", undefined);
  }

  /** The leader has made an id while it serves. */
  named(id: EnsembleId | undefined): void {
    if (!id || this.id) return;
    this.context.history.addNoteInBackground("ensembleId", ensembleIdText(id));
    this.context.ports.log.info("The ensemble has an id", { id: id.token });
  }

  /** What a member's history means for one that has none, or whose ensemble has been replaced. */
  private weigh(server: number, { epoch, zxid, extension = {} }: Vote): void {
    const { history, roster } = this.context;
    const { committed, selfId } = roster;
    // The epoch is -1 under a leader that was appointed.
    if (extension.knowsHistory || zxid > 0n || epoch > 0 || epoch === -1) this.holder ??= server;
    else if (history.isEmpty && !history.repairing && this.holder === undefined) this.founding.heard(server);
    // Empty members may found an ensemble while those with the data are all down. Until a write, they can take it back.
    if (extension.hasData && this.holdsNothing) {
      const isFounder = committed.version === 0n && committed.isVoter(selfId) && !roster.proposed;
      const isLeftOut = isFounder && membershipOf(extension.members, committed)?.members.has(selfId) === false;
      if (extension.isRecovering || isLeftOut) this.overlooked = server;
    }
    if (extension.isRecovering && (history.repairing || history.isEmpty || this.overlooked !== undefined)) {
      this.backsSurvivor = true;
    }
    if (extension.replaces !== undefined && extension.replaces === this.id?.token) {
      this.isReplaced = true;
      this.keptOut(`server ${server} has been recovered, and has served since`);
    }
  }
}

function membershipOf(text: string | undefined, usual: Membership): Membership | undefined {
  if (text === usual.toString()) return usual;
  try {
    return text ? Membership.parse(text) : undefined;
  } catch (error) {
    if (error instanceof MembershipError) return undefined;
    throw error;
  }
}
