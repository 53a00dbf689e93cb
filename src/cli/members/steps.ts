/**
 * Changes an ensemble's members, one safe step at a time. Each step is chosen from the membership in force and from what
 * the members say of themselves, and names that membership's version. So a change that was interrupted goes on when
 * it is asked for again, and two at once cannot undo each other's checks.
 */

import { setTimeout as sleep } from "node:timers/promises";
import { FatalError } from "../../base/assert.ts";
import { counted } from "../../base/counted.ts";
import type { Client } from "../../client/client.ts";
import { addressText } from "../../client/connect-string.ts";
import { ignoring } from "../../client/errors.ts";
import { type Member, memberText } from "../../core/config/member.ts";
import { Membership } from "../../core/config/membership.ts";
import { withSession } from "../common/remote.ts";
import type { MemberFinder } from "../ensemble/members.ts";
import { type Look, look } from "./look.ts";

/** It has a child for each id that was removed. Its server may still run, or come back, so no other may get that id. */
const REMOVED = "/zookeeper/removed-members";
const POLL_MS = 200;
const PROGRESS_MS = 1000;
/** How long an election, or a member that is away for a moment, may hold up a step before it is refused. */
const PATIENCE_MS = 5000;
const PASSING_CODES = ["ConnectionLoss", "SessionExpired", "BadVersion", "ReconfigInProgress", "NewConfigNoQuorum"];
const ADVICE: Readonly<Record<string, string>> = {
  ReconfigDisabled: "Every member needs reconfigEnabled=true, and a config that it can write",
  NoAuth: "Only an operator may change the members",
  BadArguments: "Two members would share an address, or too few would vote",
};

/** What to do now. To wait may take any time, but a refusal ends the change unless it passes soon. */
type Step = { wait: string } | { refuse: string } | { members: readonly Member[]; done: string } | "finished";

class PassingError extends FatalError {}

export class MemberChanges {
  constructor(
    private finder: MemberFinder,
    private readonly tell: (progress: string) => void,
  ) {}

  /** The members' own addresses are remembered, since those that were named may leave. */
  async look(): Promise<Look> {
    const now = await look(this.finder);
    this.finder = this.finder.with(now.addresses);
    return now;
  }

  /** One that no member has, or has had. */
  async unusedId(): Promise<number> {
    return Math.max(...(await this.idsSoFar(await this.look()))) + 1;
  }

  /** A change that is asked for again may name a member that has left, but not one that never was. */
  async expectKnown(id: number): Promise<void> {
    if (!(await this.idsSoFar(await this.look())).includes(id)) throw new FatalError(`There is no member ${id}`);
  }

  /** Makes it a member with no vote, unless it is one. Its id is then its own, and no rotation passes it over. */
  enlist(joiner: Member): Promise<Look> {
    const { id } = joiner;
    return this.converge((now) => {
      const known = now.membership.members.get(id);
      if (known) return clashOf(known, joiner) ?? "finished";
      const members = [...now.without(), { ...joiner, role: "observer" as const }];
      return { members, done: `Added server ${id}, which has no vote yet` };
    });
  }

  /** Resolves once the server, which someone must start, serves in its role. With `replaced`, that member has then left. */
  async add(joiner: Member, replaced?: number): Promise<Look> {
    const { id } = joiner;
    let isCaughtUp = false;
    let mustRejoin = false;
    let leaderWasAt: bigint | undefined;
    if (replaced !== undefined) await this.retire(replaced);
    await this.enlist(joiner);
    return this.converge((now) => {
      const { membership } = now;
      const others = now.without(id, replaced);
      const isReplacing = membership.members.has(replaced ?? -1);
      const known = membership.members.get(id);
      const status = now.statusOf(id);
      const clash = known && clashOf(known, joiner);
      if (clash) return clash;
      if (!known && !mustRejoin) throw new FatalError(`Someone has removed server ${id} meanwhile`);

      if (known) {
        // Under load its lag is never 0. It is enough that it has what the leader had a moment ago.
        const isClose = status?.lag === 0 || (status?.zxid ?? -1n) >= (leaderWasAt ?? Infinity);
        isCaughtUp = now.isInStep(id) && (known.role === "participant" || isClose);
        leaderWasAt = now.leader?.zxid ?? undefined;
      }
      if (!isCaughtUp) return { wait: progressOf(now, id) };
      if (known?.role === joiner.role && !isReplacing)
        return joiner.role === "participant" && status?.role === "observer"
          ? { wait: progressOf(now, id) }
          : "finished";

      const next = Membership.of([...others, joiner]);
      const cause = now.whyNoQuorum(next, id);
      if (cause) return { refuse: cause };
      // The leader counts on no observer. One whose vote the change needs must first come back as a server that waits.
      mustRejoin = !known || (known.role === "observer" && now.whyNoQuorum(next) !== undefined);
      if (known && mustRejoin) return { members: now.without(id), done: `Server ${id} rejoins, to vote` };
      const left = isReplacing ? `, in place of server ${replaced}` : "";
      return {
        members: [...others, joiner],
        done: `Server ${id} has caught up${next.isVoter(id) ? " and votes" : ""}${left}`,
      };
    });
  }

  /** A leader that leaves names its successor in the commit of the change. */
  async remove(id: number): Promise<Look> {
    await this.retire(id);
    return this.converge((now) => {
      if (!now.membership.members.has(id)) return "finished";
      const members = now.without(id);
      const cause = now.whyNoQuorum(Membership.of(members));
      return cause ? { refuse: cause } : { members, done: `Removed server ${id}` };
    });
  }

  private async converge(stepFor: (now: Look) => Step): Promise<Look> {
    let refusedSinceMs: number | undefined;
    let told = { text: "", atMs: -Infinity };
    for (let lastLeader: number | undefined; ; await sleep(POLL_MS)) {
      const now = await this.look();
      if (now.membership.hasGroups) throw new FatalError("An ensemble with groups is changed by reconfig -members");
      if (lastLeader !== undefined && now.leader && now.leaderId !== lastLeader)
        this.tell(`Server ${now.leaderId} leads`);
      lastLeader = now.leaderId ?? lastLeader;
      const step = now.whyUnsettled === undefined ? stepFor(now) : { refuse: now.whyUnsettled };
      if (step === "finished") return now;
      if ("wait" in step && step.wait !== told.text && performance.now() - told.atMs > PROGRESS_MS) {
        told = { text: step.wait, atMs: performance.now() };
        this.tell(step.wait);
      }
      const cause = "members" in step ? await this.reconfigure(now, step) : "refuse" in step && step.refuse;
      refusedSinceMs = cause ? (refusedSinceMs ?? performance.now()) : undefined;
      if (performance.now() - (refusedSinceMs ?? Infinity) > PATIENCE_MS) throw new FatalError(`Refused: ${cause}`);
    }
  }

  /** Returns the cause of a failure that may pass. The next look tells whether the change was made after all. */
  private async reconfigure(now: Look, { members, done }: { members: readonly Member[]; done: string }) {
    const before = now.without();
    const add = members.map(lineOf).filter((line) => !before.map(lineOf).includes(line));
    const remove = before.flatMap(({ id }) => (members.some((member) => member.id === id) ? [] : id));
    try {
      await this.withSession(now, (zk) => zk.reconfig({ add, remove, version: now.membership.version }), remove);
      return void this.tell(done);
    } catch (error) {
      if (error instanceof PassingError) return error.message;
      throw error;
    }
  }

  /** The note comes before the removal, so that no interruption leaves a removed id without one. */
  private async retire(id: number): Promise<void> {
    await this.expectKnown(id);
    await this.withSession(await this.look(), async (zk) => {
      for (const path of [REMOVED, `${REMOVED}/${id}`]) await zk.create(path).catch(ignoring("NodeExists"));
    });
  }

  private async idsSoFar(now: Look): Promise<number[]> {
    const removed = await this.withSession(now, async (zk) => {
      await zk.sync();
      return zk.children(REMOVED).catch(ignoring("NoNode"));
    });
    return [...now.membership.members.keys(), ...(removed ?? []).map(Number).filter(Number.isSafeInteger)];
  }

  private async withSession<T>(
    now: Look,
    use: (zk: Client) => Promise<T>,
    leaving: readonly number[] = [],
  ): Promise<T> {
    if (!now.leader) throw new FatalError(`Refused: ${now.whyUnsettled}`);
    const staying = now.found.filter(({ id = -1 }) => now.isInStep(id) && !leaving.includes(id));
    const servers = (staying.length > 0 ? staying : now.found).map(({ address }) => addressText(address));
    return withSession(servers.join(), this.finder.options, use, ({ code, message }) => {
      const Kind = PASSING_CODES.includes(code) ? PassingError : FatalError;
      return new Kind([message, ADVICE[code] ?? []].flat().join(". "));
    });
  }
}

export function lineOf(member: Member): string {
  return `server.${member.id}=${memberText(member)}`;
}

function clashOf(known: Member, joiner: Member): Step | undefined {
  if (memberText({ ...known, role: joiner.role }) !== memberText(joiner))
    return { refuse: `server ${known.id} is a member already, as ${memberText(known)}` };
  const losesVote = known.role === "participant" && joiner.role === "observer";
  return losesVote ? { refuse: `server ${known.id} votes already` } : undefined;
}

function progressOf(now: Look, id: number): string {
  const status = now.statusOf(id);
  if (!status) return `Server ${id} cannot be asked, for its line names no client port`;
  if (status.role === "down") return `Waiting for server ${id} to be started at ${status.server} (${status.note})`;
  if (status.lag) return `Server ${id} is ${counted(status.lag, "txn")} behind`;
  return `Waiting for server ${id}. ${status.standing?.progress ?? status.trouble ?? "It is joining the leader."}`;
}
