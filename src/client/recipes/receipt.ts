import { childOf } from "../../protocol/paths.ts";
import { Client } from "../client.ts";
import { hasCode, ignoring, ZooKeeperError } from "../errors.ts";
import { retrying } from "../retrying.ts";
import type { Data, WriteOperation } from "../types.ts";
import { newUuid } from "./line.ts";

/**
 * Makes writes happen exactly once, on ZooKeeper too. Each write also raises the version of an ephemeral node that
 * nobody else writes. So it is safe to send again after a lost reply: if it had happened, that version refuses it.
 */
export class Receipt {
  private node: { readonly path: string; version: number } | undefined;

  constructor(
    private readonly zk: Client,
    private readonly parent: string,
    private readonly parentData: Data = "",
  ) {}

  get isOpen(): boolean {
    return this.node !== undefined;
  }

  /** The parent is made too, and cannot be deleted while the receipt is there. */
  async open(): Promise<void> {
    const { zk, parent } = this;
    const path = childOf(parent, newUuid(Client.portsOf(zk).random));
    const create = () => zk.create(path, "", { ephemeral: true });
    const createBoth = async (error: unknown) => {
      if (!hasCode(error, "NoNode")) throw error;
      await zk.create(parent, this.parentData, { recursive: true }).catch(ignoring("NodeExists"));
      return await create();
    };
    await retrying(() => create().catch(createBoth)).catch(ignoring("NodeExists"));
    this.node = { path, version: 0 };
  }

  /** One at a time, while it is open. False, with nothing written, if someone has deleted the receipt. */
  async write(operations: readonly WriteOperation[]): Promise<boolean> {
    const node = this.node as NonNullable<Receipt["node"]>;
    const stamp = { op: "set", path: node.path, data: "", version: node.version } as const;
    for (let loss: unknown; ; ) {
      try {
        await this.zk.multi([stamp, ...operations]);
        break;
      } catch (error) {
        // Past the stamp, a failure shows that no earlier attempt has happened either.
        if (error instanceof ZooKeeperError && error.index) throw error;
        if (loss && hasCode(error, "BadVersion")) break;
        if (hasCode(error, "ConnectionLoss")) {
          loss = error;
          continue;
        }
        if (hasCode(error, "TooLarge")) {
          if (loss && (await this.wasStamped(node, loss))) break;
          throw error;
        }
        void this.close();
        if (!loss && hasCode(error, "NoNode", "BadVersion")) return false;
        throw loss && !this.zk.signal.aborted ? loss : error;
      }
    }
    node.version = (node.version + 1) | 0;
    return true;
  }

  /** For a write that was lost and cannot be sent again. */
  private async wasStamped({ path, version }: NonNullable<Receipt["node"]>, loss: unknown): Promise<boolean> {
    const [, stat] = await retrying(() => Promise.all([this.zk.sync(), this.zk.exists(path)]));
    if (!stat) throw loss;
    return stat.version !== version;
  }

  /** A node that cannot be deleted now goes with its session. */
  async close(): Promise<void> {
    const { node } = this;
    this.node = undefined;
    if (node) await retrying(() => this.zk.delete(node.path)).catch(() => {});
  }
}
