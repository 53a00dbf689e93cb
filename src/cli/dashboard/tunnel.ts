import { once } from "node:events";
import { Agent, type IncomingMessage, request } from "node:http";
import type { Duplex } from "node:stream";
import type { ConnectionOptions } from "node:tls";
import { FatalError, messageOf } from "../../base/assert.ts";
import type { Address } from "../../base/ports.ts";
import { dialProtocol } from "../../node/control-socket.ts";
import { DASHBOARD_PROTOCOL } from "../../node/http/exchange.ts";

/** Longer than a member waits for the others. */
const SILENCE_MS = 10_000;

/** HTTP to the dashboard of one member, over its client port. It stays with that member for as long as it answers. */
export class Tunnel {
  private readonly agent = new Agent({ keepAlive: true });

  /** `readTls` is called for each connection, so a renewed profile is taken up. */
  constructor(
    private addresses: readonly Address[],
    private readonly readTls: () => Promise<ConnectionOptions>,
  ) {
    this.agent.createConnection = (_, done) => {
      this.dial().then(
        (socket) => done?.(null, socket),
        (error) => done?.(error, undefined as never),
      );
      return undefined;
    };
  }

  async get(path: string, signal?: AbortSignal): Promise<IncomingMessage> {
    const asking = request({ agent: this.agent, path, signal, timeout: SILENCE_MS });
    asking.on("timeout", () => asking.destroy(new FatalError("The member does not answer")));
    const [response] = await once(asking.on("error", () => undefined).end(), "response");
    return response;
  }

  /** The member that answers now. */
  async target(): Promise<{ address: Address; tls: ConnectionOptions }> {
    (await this.dial()).destroy();
    return { address: this.addresses[0] as Address, tls: await this.readTls() };
  }

  private async dial(): Promise<Duplex> {
    const tls = await this.readTls();
    const causes: string[] = [];
    for (const address of this.addresses) {
      try {
        const socket = await dialProtocol({ address, tls }, DASHBOARD_PROTOCOL);
        this.addresses = [address, ...this.addresses.filter((other) => other !== address)];
        return socket;
      } catch (error) {
        causes.push(messageOf(error));
      }
    }
    throw new FatalError(`No member answers. ${causes.join("; ")}`);
  }
}
