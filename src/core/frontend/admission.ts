import type { Ports } from "../../base/ports.ts";
import { hex, later, type SessionId } from "../../base/zxid.ts";
import { type ConnectRequest, type ConnectResponse, writeConnectResponse } from "../../protocol/handshake.ts";
import { ClientAuth } from "../auth/client-auth.ts";
import type { Credentials } from "../auth/credentials.ts";
import { firstSessionId, isPasswordOf, PASSWORD_BYTES, sessionPassword } from "../sessions/ids.ts";
import type { Connection } from "./connection.ts";
import { Session, type SessionParts } from "./session.ts";

/** Answers handshakes: it starts sessions, and lets clients back into theirs. */
export class Admission {
  /** Those with a connection here, open or opening. */
  readonly attached = new Map<SessionId, Session>();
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
    const { config, route, state } = this.parts;
    const visibleZxid = later(state.tree.lastZxid, route.epochZxid);
    if (!route.isServing || route.isDraining || (!route.leader && !request.readOnly)) {
      connection.close();
    } else if (request.lastZxidSeen > visibleZxid) {
      const fields = { seen: hex(request.lastZxidSeen), zxid: hex(visibleZxid) };
      connection.warn("Turned away a client that has seen a later txn", fields);
      connection.close();
    } else if (request.sessionId === 0n) {
      this.create(connection, request);
    } else if (isPasswordOf(request.sessionId, request.password, config.sessionSecret)) {
      this.resume(connection, request);
    } else {
      const fields = { client: connection.stream.remote.host, session: hex(request.sessionId) };
      this.ports.log.warn("A client gave a wrong session password", fields);
      this.tellExpired(connection, request);
    }
  }

  /** Its createSession has been applied. For a client that resumes, that is the upgrade of a local session elsewhere. */
  created(session: Session): void {
    if (this.opening.get(session)?.sessionId === 0n) this.open(session);
  }

  private create(connection: Connection, request: ConnectRequest): void {
    const { state, config, route, localSessions } = this.parts;
    // The wall clock may have been set back since these were made.
    while (state.tree.sessions.has(this.nextId)) this.nextId++;
    const session = this.attach(connection, this.nextId++, request);
    if (route.leader && !config.localSessionsEnabled) {
      session.makeGlobal(route.leader);
    } else {
      session.isLocal = true;
      localSessions.add(session.sessionId, session.timeoutMs);
      this.open(session);
    }
  }

  private resume(connection: Connection, request: ConnectRequest): void {
    const { sessionId } = request;
    const { leader } = this.parts.route;
    const session = this.attach(connection, sessionId, request);
    if (this.parts.localSessions.touch(sessionId, session.timeoutMs)) {
      session.isLocal = true;
      this.open(session);
    } else if (leader) {
      // The sync applies the writes that it sent through its last server, and keeps a deposed leader from answering.
      leader.revalidate(sessionId, session.timeoutMs, (isLive) => {
        leader.sync(sessionId, () => (isLive ? this.open(session) : this.tellExpired(connection, request)));
      });
    } else {
      connection.close();
    }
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
    const password = sessionPassword(sessionId, this.parts.config.sessionSecret);
    session.isOpen = true;
    this.parts.events.connected?.(sessionId);
    this.respond(connection, request, { sessionId, timeoutMs, password });
  }

  private tellExpired(connection: Connection, request: ConnectRequest): void {
    this.respond(connection, request, { sessionId: 0n, timeoutMs: 0, password: Buffer.alloc(PASSWORD_BYTES) });
    connection.close();
  }

  private respond(connection: Connection, request: ConnectRequest, response: Omit<ConnectResponse, "readOnly">): void {
    const { out } = connection;
    const start = out.beginSized();
    const readOnly = request.readOnly === undefined ? undefined : !this.parts.route.leader;
    writeConnectResponse(out, { ...response, readOnly });
    out.endSized(start);
    connection.lastActiveMs = this.ports.clock.monotonicMs();
    connection.countSent();
  }
}
