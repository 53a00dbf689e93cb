import type { Ports, Stream } from "../../base/ports.ts";
import { hex, later, type SessionId, type Zxid } from "../../base/zxid.ts";
import { type ConnectRequest, type ConnectResponse, writeConnectResponse } from "../../protocol/handshake.ts";
import { type Grant, MAX_RESUMING_SERVER_ID, resumeRecord } from "../../protocol/resumption.ts";
import { ENDING_TIMEOUT_MS } from "../../protocol/txn-header.ts";
import { ClientAuth } from "../auth/client-auth.ts";
import type { Credentials } from "../auth/credentials.ts";
import { firstSessionId, PASSWORD_BYTES, withKeyedMark } from "../sessions/ids.ts";
import type { LeaderRoute } from "../zab/context.ts";
import type { Connection } from "./connection.ts";
import { Session, type SessionParts } from "./session.ts";

/** Answers handshakes: it starts sessions, and lets clients back into theirs. */
export class Admission {
  /** The sessions that have a connection to this server, whether or not their handshake is answered yet. */
  readonly attached = new Map<SessionId, Session>();
  /** While this is set, only the streams that it accepts get a session. */
  admits: ((stream: Stream) => boolean) | undefined;
  private readonly opening = new Map<Session, ConnectRequest>();
  private nextId: SessionId;

  constructor(
    private readonly parts: SessionParts,
    private readonly ports: Ports,
    private readonly credentials: Credentials,
  ) {
    this.nextId = firstSessionId(parts.config.serverId, ports.clock.wallMs());
  }

  /** A refusal with no reply sends the client to another server. */
  admit(connection: Connection, request: ConnectRequest): void {
    const { route, passwords } = this.parts;
    const { sessionId } = request;
    const isBarred = this.admits?.(connection.stream) === false;
    const isWelcome = route.isHeld || (route.isServing && (route.leader || request.readOnly));
    const hasPassword = sessionId === 0n || passwords.matches(sessionId, request.password);
    if (isBarred || !isWelcome || route.isDraining) {
      connection.close();
    } else if (!hasPassword && !route.isHeld && request.lastZxidSeen > this.lastZxid) {
      this.turnAway(connection, request);
    } else if (!hasPassword) {
      const fields = { client: connection.stream.remote.host, session: hex(sessionId) };
      this.ports.log.warn("A client gave a wrong session password", fields);
      // A read-only server may never have had a leader, and so may lack the ensemble's key.
      if (route.leader || route.isHeld) this.tellExpired(connection, request);
      else connection.close();
    } else {
      const session = this.attach(connection, sessionId || this.newId(), request);
      const { grants } = this.parts.state.tree;
      if ((!grants || session.gate.admits(grants)) && !route.isHeld) this.proceed(session);
    }
  }

  /** Starts the opening of a session, or starts it again under a new leader. */
  proceed(session: Session, hasSynced = false): void {
    const { leader } = this.parts.route;
    const request = this.opening.get(session);
    if (!request) return;
    session.replies.isZabraClient = request.wantsGrant === true;
    session.isGranted = request.wantsGrant === true && this.canGrant;
    // Another server may have committed a txn before this one, even if this one leads. A sync brings it.
    const isAhead = request.lastZxidSeen > this.lastZxid;
    if (isAhead && leader && !hasSynced) leader.sync(0n, () => this.proceed(session, true));
    else if (isAhead) this.turnAway(session.connection, request);
    else if (request.sessionId === 0n) this.create(session);
    else this.resume(session, request);
  }

  /** Its createSession has been applied. For a client that resumes, that is the upgrade of a local session elsewhere. */
  created(session: Session): void {
    session.isCreating = false;
    if (this.opening.get(session)?.sessionId === 0n) this.open(session);
  }

  /** The extension promises that a lost write never lands later. That needs a leader that logs resumes. */
  private get canGrant(): boolean {
    const { config, route } = this.parts;
    const logsResumes = route.leader && (!config.membership || route.leader.resumesLoggedAfter !== undefined);
    return logsResumes === true && config.serverId >= 0 && config.serverId <= MAX_RESUMING_SERVER_ID;
  }

  private get lastZxid(): Zxid {
    return later(this.parts.state.tree.lastZxid, this.parts.route.epochZxid);
  }

  private turnAway(connection: Connection, { lastZxidSeen }: ConnectRequest): void {
    const fields = { seen: hex(lastZxidSeen), zxid: hex(this.lastZxid) };
    connection.warn("Turned away a client that has seen a later txn", fields);
    connection.close();
  }

  private newId(): SessionId {
    const { passwords, state } = this.parts;
    for (;;) {
      const sessionId = withKeyedMark(this.nextId++, passwords.keysNewSessions);
      // The wall clock may have been set back since the sessions in the tree were made.
      if (!state.tree.sessions.has(sessionId)) return sessionId;
    }
  }

  private create(session: Session): void {
    const { config, route, localSessions } = this.parts;
    if (route.leader && !config.localSessionsEnabled) {
      session.makeGlobal(route.leader);
    } else {
      session.isLocal = true;
      localSessions.add(session.sessionId, session.timeoutMs);
      this.open(session);
    }
  }

  private resume(session: Session, request: ConnectRequest): void {
    const { sessionId, timeoutMs, connection } = session;
    const { leader } = this.parts.route;
    // The sync applies the writes of the client's last connection, and keeps a deposed leader from answering.
    const answer = (isLive: boolean): void => {
      if (leader && isLive && session.isGranted) this.logResume(session, leader);
      leader?.sync(sessionId, () => {
        // The sync also brings the session's end, if that was proposed after the leader called it live.
        const hasEnded = (this.parts.state.tree.sessions.get(sessionId) ?? ENDING_TIMEOUT_MS) === ENDING_TIMEOUT_MS;
        if (isLive && (session.isLocal || !hasEnded)) this.reopen(session);
        else this.tellExpired(connection, request);
      });
    };
    session.isResumeLogged = false;
    session.isLocal = this.parts.localSessions.touch(sessionId, timeoutMs) !== undefined;
    if (!leader) session.isLocal ? this.open(session) : connection.close();
    else if (session.isLocal) answer(true);
    else leader.revalidate(sessionId, timeoutMs, answer);
  }

  /** The leader of an ensemble logs each revalidation. These two kinds of resume would otherwise leave no record. */
  private logResume({ sessionId, timeoutMs, isLocal }: Session, leader: LeaderRoute): void {
    const { membership, serverId } = this.parts.config;
    if (!membership) leader.submit(resumeRecord(sessionId, serverId));
    else if (isLocal) leader.revalidate(sessionId, timeoutMs, () => {});
  }

  /** A leader that is stepping down logs nothing, and then its client must ask the next. */
  private reopen(session: Session): void {
    if (!session.isResumeLogged && session.isGranted) session.connection.close();
    else this.open(session);
  }

  private grant(): Grant | undefined {
    const { journal, lastZxid: zxid } = this.parts.state.tree;
    const { serverId } = this.parts.config;
    return (
      journal && { serverId, zxid, resultsAfter: journal.results.afterZxid, eventsAfter: journal.events.afterZxid }
    );
  }

  private attach(connection: Connection, id: SessionId, request: ConnectRequest): Session {
    const { config } = this.parts;
    const timeoutMs = Math.min(Math.max(request.timeoutMs, config.minSessionTimeoutMs), config.maxSessionTimeoutMs);
    const auth = new ClientAuth(config, this.credentials, connection.stream, this.ports);
    const session = new Session(id, timeoutMs, connection, auth, this.parts, this.detach);
    this.attached.get(id)?.connection.close();
    this.attached.set(id, session);
    this.opening.set(session, request);
    connection.session = session;
    return session;
  }

  private readonly detach = (session: Session): void => {
    this.opening.delete(session);
    if (this.attached.get(session.sessionId) === session) this.attached.delete(session.sessionId);
  };

  private open(session: Session): void {
    const request = this.opening.get(session);
    if (!request) return;
    this.opening.delete(session);
    const { sessionId, timeoutMs, connection } = session;
    const password = this.parts.passwords.of(sessionId);
    const grant = session.isGranted ? this.grant() : undefined;
    session.isOpen = true;
    this.parts.events.connected?.(sessionId);
    this.respond(connection, request, { sessionId, timeoutMs, password, grant });
  }

  private tellExpired(connection: Connection, request: ConnectRequest): void {
    this.respond(connection, request, { sessionId: 0n, timeoutMs: 0, password: Buffer.alloc(PASSWORD_BYTES) });
    connection.close();
  }

  private respond(connection: Connection, request: ConnectRequest, response: Omit<ConnectResponse, "readOnly">): void {
    const { out } = connection;
    const start = out.beginSized();
    const { isServing, leader } = this.parts.route;
    const readOnly = request.readOnly === undefined ? undefined : isServing && !leader;
    writeConnectResponse(out, { ...response, readOnly });
    out.endSized(start);
    connection.lastActiveMs = this.ports.clock.monotonicMs();
    connection.countSent();
  }
}
