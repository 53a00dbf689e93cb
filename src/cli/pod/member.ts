/**
 * Keeps a pod's server in line with its StatefulSet. Kubernetes starts and deletes pods with no regard for the quorum, so
 * each pod joins by itself, and puts off its own stop until the ensemble can do without it.
 */

import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createServer, get } from "node:https";
import { text } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import type { ConnectionOptions } from "node:tls";
import { messageOf } from "../../base/assert.ts";
import type { Log } from "../../base/ports.ts";
import { RareWarnings } from "../../base/rare-warnings.ts";
import { connect } from "../../client/connect.ts";
import { addressText } from "../../client/connect-string.ts";
import { ignoring } from "../../client/errors.ts";
import { readProfile } from "../../client/profile.ts";
import { hasQuorum } from "../../core/admin/subject.ts";
import { parseMember } from "../../core/config/member.ts";
import type { Membership } from "../../core/config/membership.ts";
import type { Replica } from "../../core/server/replica.ts";
import { type Place, serverLineOf } from "../../node/issuing/member-folder.ts";
import { MemberFinder } from "../ensemble/members.ts";
import type { Look } from "../members/look.ts";
import { MemberChanges } from "../members/steps.ts";
import { CONFIG_FILE, dataOnVolume, KEY_STORE, PodCertificate, PROFILE, type Start, writeConfig } from "./files.ts";
import { askWanted, idOf, placeOf, placesUpTo, podOf, readRelease, type Wanted } from "./release.ts";

const POLL_MS = 2000;
/** A server that has had no quorum for longer than an election takes has none to give up. */
const NO_QUORUM_MS = 20_000;
const CLOSE_MS = 5000;
const ASK_MS = 5000;
/** The chart's limit. So many pods are asked, since some may still be members after `replicas` has gone down. */
const MAX_REPLICAS = 9;
/** Whoever has this ephemeral node may take one member away. */
const TURN = "/zookeeper/leaving";
/** Why an empty pod waits. The first pod reads it from the others' readiness probes. */
const NO_DATA = "it has no data, and no other member answers";

export class PodMember {
  private readonly release = readRelease();
  private readonly id: number;
  private readonly certificate: PodCertificate;
  private readonly warnings: RareWarnings;
  /** The last answer. A member serves on while the API server is away. */
  private wanted: Wanted | undefined;
  private mustStop = false;
  private lastQuorumMs = -Infinity;
  private lastWait: string | undefined;
  private change: Promise<unknown> | undefined;

  constructor(
    name: string,
    private readonly log: Log,
  ) {
    this.id = idOf(name);
    this.certificate = new PodCertificate(this.release, this.id);
    this.warnings = new RareWarnings(log, () => performance.now());
  }

  /** Until the server may start, this answers its liveness probe, and leaves a config for `repair` and `recover`. */
  async prepare(): Promise<string> {
    const { release, id } = this;
    const pem = readFileSync(KEY_STORE);
    const probes = createServer({ key: pem, cert: pem }, ({ url }, response) =>
      response.writeHead(url === "/healthz" ? 200 : 503).end(this.lastWait),
    ).listen(placeOf(release, id).ports.admin);
    for (; ; await sleep(POLL_MS)) {
      await this.refresh();
      const all = placesUpTo(release, Math.max(this.wanted?.replicas ?? 0, id));
      const start = this.isHeld ? "its StatefulSet has the annotation zabra/stopped" : await this.planStart(all);
      if (start === this.lastWait) continue;
      writeConfig(release, id, this.certificate.subject, typeof start === "string" ? { places: all } : start);
      if (typeof start !== "string") break;
      this.tellWait("The server does not start yet", start);
    }
    probes.close().closeAllConnections();
    await once(probes, "close");
    return CONFIG_FILE;
  }

  /** Resolves once it has stopped the server. */
  async attend(replica: Replica, signalled: AbortSignal, stop: () => Promise<void>): Promise<void> {
    for (; ; await sleep(POLL_MS)) {
      // The signal is read first, so that the answer tells of the change that caused it.
      this.mustStop = signalled.aborted;
      await this.refresh();
      if (hasQuorum(replica)) this.lastQuorumMs = performance.now();
      if (this.wanted?.replicas === 0 || this.wanted?.stopped.includes("all")) {
        if (this.mustStop || this.isHeld) return stop();
        continue;
      }
      this.change ??= this.nextChange(replica)
        .catch((error) => this.warn("Could not change the members yet", error))
        .finally(() => (this.change = undefined));
      if (!this.mustStop && !this.isHeld) continue;
      const cause = await this.tryToStop(stop).catch(messageOf);
      if (cause === undefined) return;
      if (performance.now() - this.lastQuorumMs > NO_QUORUM_MS) return stop();
      this.tellWait("The server does not stop yet", cause);
    }
  }

  private get isHeld(): boolean {
    return this.wanted?.stopped.some((name) => name === "all" || name === podOf(this.release, this.id)) ?? false;
  }

  private async refresh(): Promise<void> {
    try {
      this.certificate.renew();
    } catch (error) {
      this.warn("The old certificate stays in use", error);
    }
    await askWanted(this.release, this.id).then(
      (wanted) => (this.wanted = wanted),
      (error) => this.warn("Could not read the StatefulSet", error),
    );
  }

  /**
   * Text says why the server must wait. Without data, only the first pod makes up a list, and only when all are empty.
   * Otherwise empty pods could found an ensemble of their own while those with the data are down.
   */
  private async planStart(all: readonly Place[]): Promise<Start | string> {
    const data = dataOnVolume();
    if (data?.members) return { places: this.placesIn(data.members) };
    const others = data ? undefined : await this.finder().find();
    if (others?.membership) {
      const mustSync = others.found.some(({ status }) => status.standing?.epoch);
      return { places: this.placesIn(others.membership), mustSync };
    }
    if (!this.wanted) return "Kubernetes has not said how many members there are";
    if (this.id > this.wanted.replicas) return "its StatefulSet no longer asks for it";
    if (data) return { places: all };
    if (this.id !== 1) return NO_DATA;
    const causes = await Promise.all(all.slice(1).map((place) => this.askWhyWaiting(place).catch(messageOf)));
    const unheard = all.slice(1).filter((_, index) => causes[index] !== NO_DATA);
    if (unheard.length === 0) return { places: all };
    return `it has no data, and ${unheard.map(({ id }) => podOf(this.release, id)).join(" or ")} may have some`;
  }

  private askWhyWaiting({ host, ports }: Place): Promise<string> {
    const options = {
      ...(readProfile(PROFILE).tls as ConnectionOptions),
      agent: false,
      signal: AbortSignal.timeout(ASK_MS),
    };
    return new Promise((resolve, reject) =>
      get(`https://${host}:${ports.admin}/readyz`, options, (response) => resolve(text(response))).on("error", reject),
    );
  }

  private placesIn(membership: Membership): Place[] {
    const ids = new Set([...membership.members.keys(), this.id]);
    return [...ids].map((id) => ({ ...placeOf(this.release, id), observer: !membership.isVoter(id) }));
  }

  /** A pod that should vote adds itself. The leader removes those that should not, since their pods may be gone. */
  private async nextChange({ roster, mode }: Replica): Promise<void> {
    const { id, wanted } = this;
    if (!roster || !wanted) return;
    const isSurplus = (member: number): boolean => member > wanted.replicas;
    if (mode === "leader" && [...roster.committed.members.keys()].some(isSurplus)) {
      const changes = this.changes();
      await this.inTurn(await changes.look(), async () => {
        const now = await changes.look();
        // One that is down goes first, which costs no vote, and the leader goes last.
        const rank = (member: number): number => (member === id ? 2 : Number(now.isInStep(member)));
        const [next] = [...now.membership.members.keys()].filter(isSurplus).sort((a, b) => rank(a) - rank(b) || b - a);
        if (next !== undefined) await changes.remove(next);
      });
    } else if (!isSurplus(id) && !this.mustStop && (mode === "looking" || !roster.committed.isVoter(id))) {
      // A server that looks may have been removed while it was away.
      const changes = this.changes();
      const now = await changes.look();
      const self = parseMember(id, serverLineOf(placeOf(this.release, id)).replace(/^.*?=/, ""));
      if (now.leader && !now.membership.isVoter(id)) await changes.add(self);
    }
  }

  /** Returns why it has not stopped. */
  private async tryToStop(stop: () => Promise<void>): Promise<string | undefined> {
    const changes = this.changes();
    const before = await changes.look();
    const cause = this.whyStay(before);
    if (cause) return cause;
    if (!before.membership.isVoter(this.id) || before.membership.voters.length === 1) return void (await stop());
    return this.inTurn(before, async () => this.whyStay(await changes.look()) ?? void (await stop()));
  }

  private whyStay(now: Look): string | undefined {
    const { id } = this;
    const { members, voters } = now.membership;
    if (now.leader && !members.has(id)) return undefined;
    if (id > (this.wanted?.replicas ?? id) && now.isInStep(id)) return "the leader has yet to remove it";
    // One or two voters can never spare one, so it is enough that none is down.
    const isWhole = voters.every((voter) => now.isInStep(voter));
    return now.whyUnsettled ?? (isWhole ? undefined : now.whyNeeded(id));
  }

  /** Two members that looked at once would each count on the other. The session is with others, to outlast a stop. */
  private async inTurn<T>(now: Look, act: () => Promise<T>): Promise<T | string> {
    const others = now.found.filter(({ id = -1 }) => id !== this.id && now.isInStep(id));
    const servers = (others.length > 0 ? others : now.found).map(({ address }) => addressText(address));
    const zk = await connect(servers.join(), { profile: PROFILE });
    try {
      const isOurs = await zk
        .create(TURN, podOf(this.release, this.id), { ephemeral: true })
        .catch(ignoring("NodeExists"));
      return isOurs ? await act() : "another member is leaving";
    } finally {
      await Promise.race([zk.close(), sleep(CLOSE_MS, undefined, { ref: false })]);
    }
  }

  private changes(): MemberChanges {
    return new MemberChanges(this.finder(), (progress) => this.log.info(progress));
  }

  private finder(): MemberFinder {
    const places = placesUpTo(this.release, Math.max(MAX_REPLICAS, this.wanted?.replicas ?? 0));
    const addresses = places.map(({ host, ports }) => ({ host, port: ports.client }));
    return new MemberFinder(addresses, { tls: readProfile(PROFILE).tls }, true);
  }

  private tellWait(message: string, cause: string): void {
    if (cause !== this.lastWait) this.log.info(message, { cause });
    this.lastWait = cause;
  }

  private warn(message: string, error: unknown): void {
    this.warnings.warn(message, { cause: messageOf(error) });
  }
}
