import type { Ports } from "../../../base/ports.ts";
import type { Zxid } from "../../../base/zxid.ts";
import type { Config } from "../../config/config.ts";
import { areForeign, type EnsembleId, ensembleIdText, parseEnsembleId } from "../../config/ensemble-id.ts";
import type { Candidate, Vote } from "../election/vote.ts";
import type { Health } from "../health.ts";
import type { History } from "../history.ts";
import type { Roster } from "../roster.ts";
import type { LeaderExtension, LearnerExtension, VoteExtension } from "../wire/extension.ts";

/** The part of a `Context` that exists before the rest. */
export interface MemberParts {
  readonly config: Config;
  readonly ports: Ports;
  readonly roster: Roster;
  readonly history: History;
  readonly health: Health;
}

/** Which ensemble's history this member holds, and what follows from that: whose votes it hears, and whom it follows. */
export class EnsembleIdentity {
  /** Why the last attempt to join or to vote together has failed, if it was for what this member holds or was sent. */
  private obstacle: string | undefined;
  /** A recovered member has said that its ensemble has taken the place of this one. */
  isReplaced = false;
  private readonly candidacies = new Map<number, Candidate>();
  private readonly reported = new Map<string, string>();

  constructor(private readonly context: MemberParts) {
    context.health.watch("refused", () => {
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

  /**
   * Its data is a backup's, which it has not served yet. To the others it is recovering, so that empty ones back it.
   * But it may be one of several that were given that backup, and the others may have gone on since. So unlike the
   * survivor of `zabra recover`, it counts members under repair only if no voter is missing.
   */
  get isRestored(): boolean {
    return this.context.history.notes.get("restored") !== undefined;
  }

  get voteExtension(): VoteExtension {
    const { notes } = this.context.history;
    const isRecovering = this.isRecovering || this.isRestored;
    return {
      ensembleId: notes.get("ensembleId"),
      isRecovering,
      replaces: isRecovering ? undefined : notes.get("replaces"),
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
    if (roster.member(server) && this.id && vote.extension?.replaces === this.id.token) {
      this.isReplaced = true;
      this.keptOut(`server ${server} has been recovered, and has served since`);
    }
    const difference = this.difference(server, vote.extension?.ensembleId);
    if (difference) this.report(server, "Ignoring the votes of a server with another history", difference);
    return difference === undefined;
  }

  /** At LEADERINFO. A member that has been kept out follows only a leader with its own id. */
  mayFollow(link: { leaderId: number; epoch: number; extension: LeaderExtension | undefined }): boolean {
    const { currentEpoch, notes } = this.context.history;
    const isOwnEnsemble = this.id !== undefined && link.extension?.ensembleId === notes.get("ensembleId");
    if (this.refusal !== undefined && !isOwnEnsemble) return false;
    // ZooKeeper does not tell whether it is deposed or of another ensemble. The operator should know all the same.
    if (link.epoch < currentEpoch && !link.extension) {
      this.hindered(`its history is of epoch ${currentEpoch}, and server ${link.leaderId} leads only ${link.epoch}`);
    }
    return true;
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
    notes.set("restored", undefined);
    this.endRecovery();
    this.obstacle = undefined;
    this.isReplaced = false;
    this.reported.clear();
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
}
