import type { Socket } from "node:net";
import { setTimeout as sleep } from "node:timers/promises";
import type { Subject } from "../../core/admin/subject.ts";
import { isConfined, isStranger } from "../../core/admin/views/access.ts";
import { certificateIdentities } from "../../core/auth/client-auth.ts";
import { GRANTS_LEASE_MS } from "../../core/auth/users.ts";
import type { Visit } from "./exchange.ts";

/** For one certificate, so that no user takes them all. A browser opens six. */
const MAX_PROXIED_CONNECTIONS = 32;
const POLL_MS = 5;

/** Who is behind each connection of the HTTP ports. */
export class Visitors {
  private readonly visits = new WeakMap<Socket, Visit>();
  private readonly proxied = new Map<Socket, string | undefined>();

  readonly anonymous: Visit;

  constructor(private readonly subject: Subject) {
    this.anonymous = { ...subject, isProxied: false };
  }

  /** `name` is the subject of a certificate that the client port would trust. False if it has too many connections. */
  note(socket: Socket, name: string | undefined, isProxied: boolean): boolean {
    if (isProxied) {
      if ([...this.proxied.values()].filter((other) => other === name).length >= MAX_PROXIED_CONNECTIONS) return false;
      this.proxied.set(
        socket.once("close", () => this.proxied.delete(socket)),
        name,
      );
    }
    const caller = certificateIdentities(this.subject.replica.config, name);
    this.visits.set(socket, { ...this.subject, caller, isProxied });
    return true;
  }

  /** Undefined for a stranger on a locked ensemble. */
  async visitOf(socket: Socket): Promise<Visit | undefined> {
    const visit = this.visits.get(socket) ?? this.anonymous;
    const isCurrent = !isConfined(visit) || (await this.hasCurrentGrants());
    if (isStranger(visit)) return undefined;
    return isCurrent ? visit : { ...visit, caller: [], mayBeRevoked: true };
  }

  private async hasCurrentGrants(): Promise<boolean> {
    const { clients, config, ports } = this.subject.replica;
    const askedMs = ports.clock.monotonicMs();
    while (clients.route.leader && ports.clock.monotonicMs() - askedMs < GRANTS_LEASE_MS) {
      if (!config.membership || clients.route.isCurrentFor(askedMs)) return true;
      await sleep(POLL_MS);
    }
    return false;
  }

  close(): void {
    for (const socket of this.proxied.keys()) socket.destroy();
  }
}
