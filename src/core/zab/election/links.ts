import type { Address, Ports, Stream, Timer } from "../../../base/ports.ts";
import { Inbox } from "../../../protocol/inbox.ts";
import { DecodeError, TruncatedError } from "../../../protocol/jute.ts";
import type { PeerAuth } from "../../auth/peer-auth.ts";
import type { Config } from "../../config/config.ts";
import { MAX_SERVERS } from "../../config/membership.ts";
import type { Roster } from "../roster.ts";
import { PendingHandshakes } from "../wire/pending-handshakes.ts";
import {
  encodeGreeting,
  encodeVote,
  type Greeting,
  MAX_VOTE_BYTES,
  readGreeting,
  readVoteOf,
  type Vote,
} from "./vote.ts";

/** How long a higher id gets to call back. Dialling it again would make it drop the link that it is opening. */
const CALL_BACK_MS = 1000;

export interface LinkListener {
  linked(id: number): void;
  /** Its link has closed, or it cannot be dialled. */
  lost(id: number): void;
  voted(id: number, vote: Vote): void;
}

interface Link {
  stream: Stream | undefined;
  /** A dial, its authentication, or the wait for a call back. */
  attempt: Timer | undefined;
  lastHeardMs: number;
  isReportedDown: boolean;
}

/** One connection to each peer's election port. Of two that dial each other, the higher id's connection lives. */
export class ElectionLinks {
  private readonly links = new Map<number, Link>();
  private readonly handshakes: PendingHandshakes;

  constructor(
    private readonly config: Config,
    private readonly ports: Ports,
    private readonly roster: Roster,
    private readonly auth: PeerAuth,
    private readonly listener: LinkListener,
  ) {
    this.handshakes = new PendingHandshakes(ports.clock, config.tickMs * config.syncLimit);
  }

  get linkedIds(): number[] {
    return [...this.links].filter(([, link]) => link.stream).map(([id]) => id);
  }

  /** False once it is known that the peer cannot answer. */
  mayAnswer(id: number): boolean {
    const link = this.links.get(id);
    return link !== undefined && (link.stream !== undefined || link.attempt !== undefined);
  }

  /** Without a link the vote is dropped: the listener sends a fresh one when there is one. */
  send(id: number, vote: Vote): void {
    const stream = this.links.get(id)?.stream;
    if (stream && stream.unsentBytes > MAX_VOTE_BYTES) this.disconnect(id);
    else stream?.write(encodeVote(vote, this.roster.selfId));
  }

  /** Dials unless there is a link. One that has long been silent may be half open, and is replaced. */
  reach(id: number): void {
    const link = this.linkOf(id);
    const silentMs = this.ports.clock.monotonicMs() - link.lastHeardMs;
    if (link.attempt || (link.stream && silentMs < this.config.tickMs * this.config.syncLimit)) return;
    const member = this.roster.member(id);
    if (member) this.dial(id, { host: member.host, port: member.electionPort });
  }

  /** Settled peers have nothing to say, so silence counts only from the start of an election. */
  forgiveSilence(): void {
    for (const link of this.links.values()) link.lastHeardMs = this.ports.clock.monotonicMs();
  }

  accept(stream: Stream): void {
    this.handshakes.enter(stream);
    const inbox = new Inbox();
    const onData = (bytes: Buffer): void => {
      inbox.lend(bytes);
      const start = inbox.unread.offset;
      let greeting: Greeting;
      try {
        greeting = readGreeting(inbox.unread);
      } catch (error) {
        if (!(error instanceof DecodeError)) throw error;
        inbox.unread.offset = start;
        if (error instanceof TruncatedError) inbox.keep();
        else this.handshakes.expel(stream);
        return;
      }
      this.auth.asListener(stream, inbox.unread.copyOfRest(), (rest) => {
        this.handshakes.leave(stream);
        if (!(rest instanceof Error)) this.greeted(stream, greeting, rest);
      });
    };
    stream.attach({ onData, onDrain: () => undefined, onClose: () => this.handshakes.leave(stream) });
  }

  close(): void {
    this.handshakes.clear();
    for (const id of this.links.keys()) this.disconnect(id);
  }

  private greeted(stream: Stream, { id, address }: Greeting, rest: Buffer): void {
    const { selfId } = this.roster;
    if (id === selfId) this.ports.log.warn("Another server has this server's id", { from: stream.remote.host });
    const hasRoom = this.links.has(id) || this.links.size < MAX_SERVERS || this.roster.member(id) !== undefined;
    if (id > selfId && hasRoom) {
      this.adopt(id, stream, rest);
      return;
    }
    stream.destroy();
    if (id === selfId || !hasRoom || this.links.get(id)?.attempt) return;
    // A member is called where the config says, whatever the greeting claims. A joiner is not in the config yet.
    // Without `reconfigEnabled` it is called only on the host that it came from, so that nobody can send us elsewhere.
    const member = this.roster.member(id);
    if (member) this.dial(id, { host: member.host, port: member.electionPort });
    else if (address) this.dial(id, this.config.reconfigEnabled ? address : { ...address, host: stream.remote.host });
  }

  private dial(id: number, address: Address): void {
    const { clock, network } = this.ports;
    const { connectTimeoutMs } = this.config;
    const link = this.disconnect(id);
    link.attempt = network.dial(address, connectTimeoutMs, (stream) => {
      if (stream instanceof Error) return this.fail(id, stream.message);
      const deadline = clock.after(connectTimeoutMs, () => this.fail(id, "it did not finish authenticating"));
      let exchange: Timer | undefined;
      link.attempt = {
        cancel() {
          deadline.cancel();
          exchange?.cancel();
          stream.destroy();
        },
      };
      const { selfId, self } = this.roster;
      stream.write(encodeGreeting(selfId, { host: self.host, port: self.electionPort }));
      exchange = this.auth.asDialler(stream, address.host, (rest) => {
        if (rest instanceof Error) return this.fail(id, rest.message);
        deadline.cancel();
        link.attempt = undefined;
        if (id < selfId) return this.adopt(id, stream, rest);
        stream.close();
        link.attempt = clock.after(CALL_BACK_MS, () => this.fail(id, "it did not call back"));
      });
    });
  }

  private adopt(id: number, stream: Stream, alreadyRead: Buffer): void {
    const link = this.disconnect(id);
    link.stream = stream;
    link.lastHeardMs = this.ports.clock.monotonicMs();
    const inbox = new Inbox();
    const onData = (bytes: Buffer): void => {
      if (link.stream !== stream) return;
      const votes = readVotes(id, inbox, bytes);
      if (votes instanceof Error) {
        this.fail(id, votes.message);
        return;
      }
      for (const vote of votes) {
        if (link.stream !== stream) return;
        // Only a whole vote counts as a sign of life: after a length that has changed, none may ever be whole.
        link.lastHeardMs = this.ports.clock.monotonicMs();
        if (link.isReportedDown) this.ports.log.info("A peer is reachable again", { server: id });
        link.isReportedDown = false;
        this.listener.voted(id, vote);
      }
    };
    stream.attach({ onData, onDrain: () => undefined, onClose: () => this.lose(id) });
    this.listener.linked(id);
    if (alreadyRead.length > 0) onData(alreadyRead);
  }

  private fail(id: number, cause: string): void {
    const link = this.linkOf(id);
    if (!link.isReportedDown) this.ports.log.warn("A peer is unreachable", { server: id, cause });
    link.isReportedDown = true;
    this.lose(id);
  }

  private lose(id: number): void {
    this.disconnect(id);
    if (!this.roster.member(id)) this.links.delete(id);
    this.listener.lost(id);
  }

  private disconnect(id: number): Link {
    const link = this.linkOf(id);
    link.attempt?.cancel();
    link.stream?.destroy();
    link.attempt = undefined;
    link.stream = undefined;
    return link;
  }

  private linkOf(id: number): Link {
    const link = this.links.get(id) ?? { stream: undefined, attempt: undefined, lastHeardMs: 0, isReportedDown: false };
    this.links.set(id, link);
    return link;
  }
}

/** All or none: a vote whose length has shrunk can look like an old ZooKeeper's, and only what follows it tells. */
function readVotes(senderId: number, inbox: Inbox, bytes: Buffer): Vote[] | DecodeError {
  const votes: Vote[] = [];
  inbox.lend(bytes);
  try {
    for (let frame = inbox.nextFrame(MAX_VOTE_BYTES); frame; frame = inbox.nextFrame(MAX_VOTE_BYTES)) {
      votes.push(readVoteOf(senderId, frame));
    }
    inbox.keep();
    return votes;
  } catch (error) {
    if (error instanceof DecodeError) return error;
    throw error;
  }
}
