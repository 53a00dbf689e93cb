import type { Socket } from "node:net";
import { RareWarnings } from "../base/rare-warnings.ts";
import type { Subject } from "../core/admin/subject.ts";
import type { Upgrade } from "./ports/network.ts";

/** For logs, snapshots, config files, the control socket, and modules that are loaded on first use. */
const FOR_FILES = 32;
/** For the quorum and election links to one member, those that replace them, and the dashboard's. */
const FOR_EACH_MEMBER = 6;
/** So that probes and metrics are answered while clients are refused. */
const FOR_HTTP = 16;
const WARN_EVERY_MS = 60_000;

/**
 * Keeps clients from using up the file descriptors, without which the next log or snapshot would end the server.
 * The kernel always gives out the lowest free descriptor. So no count is needed: the highest numbers are the server's
 * own, and a client that gets one of them is refused.
 */
export class DescriptorReserve {
  private readonly limit: number;
  private readonly warnings: RareWarnings;

  constructor(private readonly subject: Subject) {
    this.limit = subject.machine.maxDescriptors() ?? Infinity;
    this.warnings = new RareWarnings(subject.replica.ports.log, () => performance.now(), WARN_EVERY_MS);
  }

  /** For a client port. It refuses before a TLS handshake. */
  guard(upgrade: Upgrade): Upgrade {
    return (socket, done) => {
      if (this.admits(socket, FOR_HTTP)) upgrade(socket, done);
      else socket.destroy();
    };
  }

  readonly guardHttp = (socket: Socket): void => {
    if (!this.admits(socket, 0)) socket.destroy();
  };

  private admits(socket: Socket, alsoKept: number): boolean {
    const { limit } = this;
    const { roster } = this.subject.replica;
    const reserved = FOR_FILES + FOR_EACH_MEMBER * (roster?.committed.members.size ?? 0) + alsoKept;
    const descriptor = (socket as { _handle?: { fd: number } })._handle?.fd ?? 0;
    if (descriptor < limit - reserved) return true;
    this.warnings.warn("Refusing clients, for want of file descriptors. Raise the hard limit of ulimit -n", {
      limit,
      reserved,
    });
    return false;
  }
}
