import { hex, type SessionId } from "../../base/zxid.ts";
import { Op } from "../../protocol/codes.ts";
import { type ConnectRequest, writeConnectResponse } from "../../protocol/handshake.ts";
import { Reader, Writer } from "../../protocol/jute.ts";
import { ClientAuth } from "../auth/client-auth.ts";
import type { Credentials } from "../auth/credentials.ts";
import { firstSessionId, isPasswordOf, PASSWORD_BYTES, sessionPassword } from "../sessions/ids.ts";
import { SessionTracker } from "../sessions/tracker.ts";
import type { LeaderRoute } from "../zab/context.ts";
import type { Clients } from "./clients.ts";
import type { Connection } from "./connection.ts";
import { Session } from "./session.ts";

/** Answers handshakes: it starts sessions, lets clients back into theirs, and keeps the local ones. */
export class Admission {
  /** Those with a connection here, open or opening. */
  readonly attached = new Map<SessionId, Session>();
  readonly local: SessionTracker;
  private readonly opening = new Map<Session, ConnectRequest>();
  private nextId: SessionId;

  constructor(
    private readonly clients: Clients,
    private readonly credentials: Credentials,
  ) {
    const { config, ports } = clients;
    this.nextId = firstSessionId(config.serverId, ports.clock.wallMs());
    this.local = new SessionTracker(ports.clock, config.tickMs, (id) => this.attached.get(id)?.connection.close());
  }

  /** A refusal with no reply sends the client to another server. */
  admit(connection: Connection, request: ConnectRequest): void {
    const { config, ports, serving } = this.clients;
    if (!serving || this.clients.isDraining || (!serving.route && !request.readOnly)) {
      connection.close();
    } else if (request.lastZxidSeen > this.clients.visibleZxid) {
      const fields = { seen: hex(request.lastZxidSeen), zxid: hex(this.clients.visibleZxid) };
      this.clients.warn("Turned away a client that has seen a later txn", connection, fields);
      connection.close();
    } else if (request.sessionId === 0n) {
      this.create(connection, request, serving.route);
    } else if (isPasswordOf(request.sessionId, request.password, config.sessionSecret)) {
      this.resume(connection, request, serving.route);
    } else {
      const fields = { client: connection.stream.remote.host, session: hex(request.sessionId) };
      ports.log.warn("A client gave a wrong session password", fields);
      this.tellExpired(connection, request);
    }
  }

  /** Its createSession has been applied. For a client that resumes, that is the upgrade of a local session elsewhere. */
  created(session: Session): void {
    if (this.opening.get(session)?.sessionId === 0n) this.open(session);
  }

  detach(session: Session): void {
    this.opening.delete(session);
    if (this.attached.get(session.sessionId) === session) this.attached.delete(session.sessionId);
  }

  touchLocal(session: Session): void {
    this.local.touch(session.sessionId, session.timeoutMs);
  }

  endLocal(sessionId: SessionId): void {
    this.local.sessions.delete(sessionId);
  }

  makeGlobal(session: Session, route: LeaderRoute): void {
    const { sessionId, timeoutMs } = session;
    this.endLocal(sessionId);
    session.isLocal = false;
    const body = new Reader(new Writer().int(timeoutMs).written());
    route.submit({ sessionId, cxid: 0, op: Op.createSession, body, identities: [] });
  }

  private create(connection: Connection, request: ConnectRequest, route: LeaderRoute | undefined): void {
    const { tree, config } = this.clients;
    // The wall clock may have been set back since these were made.
    while (tree.sessions.has(this.nextId)) this.nextId++;
    const session = this.attach(connection, this.nextId++, request, route);
    if (route && !config.localSessionsEnabled) {
      this.makeGlobal(session, route);
    } else {
      session.isLocal = true;
      this.local.add(session.sessionId, session.timeoutMs);
      this.open(session);
    }
  }

  private resume(connection: Connection, request: ConnectRequest, route: LeaderRoute | undefined): void {
    const { sessionId } = request;
    const session = this.attach(connection, sessionId, request, route);
    if (this.local.touch(sessionId, session.timeoutMs)) {
      session.isLocal = true;
      this.open(session);
    } else if (route) {
      // The sync applies the writes that it sent through its last server, and keeps a deposed leader from answering.
      route.revalidate(sessionId, session.timeoutMs, (isLive) => {
        route.sync(sessionId, () => (isLive ? this.open(session) : this.tellExpired(connection, request)));
      });
    } else {
      connection.close();
    }
  }

  private attach(connection: Connection, id: SessionId, request: ConnectRequest, route?: LeaderRoute): Session {
    const { clients } = this;
    const { config, ports } = clients;
    const timeoutMs = Math.min(Math.max(request.timeoutMs, config.minSessionTimeoutMs), config.maxSessionTimeoutMs);
    const auth = new ClientAuth(config, this.credentials, connection.stream, ports);
    const session = new Session(id, timeoutMs, connection, auth, clients, route);
    this.attached.get(id)?.connection.close();
    this.attached.set(id, session);
    this.opening.set(session, request);
    connection.session = session;
    return session;
  }

  private open(session: Session): void {
    const request = this.opening.get(session);
    if (!request) return;
    this.opening.delete(session);
    const { sessionId, timeoutMs, connection } = session;
    session.isOpen = true;
    this.respond(
      connection,
      request,
      sessionId,
      timeoutMs,
      sessionPassword(sessionId, this.clients.config.sessionSecret),
    );
  }

  private tellExpired(connection: Connection, request: ConnectRequest): void {
    this.respond(connection, request, 0n, 0, Buffer.alloc(PASSWORD_BYTES));
    connection.close();
  }

  private respond(
    connection: Connection,
    request: ConnectRequest,
    sessionId: SessionId,
    timeoutMs: number,
    password: Buffer,
  ): void {
    const { clients } = this;
    const { out } = connection;
    const start = out.beginSized();
    const readOnly = request.readOnly === undefined ? undefined : !clients.serving?.route;
    writeConnectResponse(out, { timeoutMs, sessionId, password, readOnly });
    out.endSized(start);
    connection.traffic.sent++;
    clients.traffic.sent++;
    connection.lastActiveMs = clients.ports.clock.monotonicMs();
    connection.touch();
  }
}
