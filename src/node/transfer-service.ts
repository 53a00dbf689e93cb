import type { Replica } from "../core/server/replica.ts";
import type { ControlCommand } from "./control-socket.ts";

const PATIENCE_MS = 30_000;

/** `transfer-leader [ID]`. It answers once this member serves under the new leader, or is it. */
export function transferCommand(replica: Replica): ControlCommand {
  return async ([id]) => {
    const { peer, hub, ports } = replica;
    if (!peer) throw new Error("the server is standalone");
    const before = peer.leaderId;
    if (before === undefined) throw new Error("the server has no leader");
    const target = id === undefined ? undefined : Number(id);
    if (target !== undefined && !(Number.isSafeInteger(target) && target >= 0)) throw new Error("that is no server id");
    if (target === before) return { text: `Server ${before} leads already` };

    const leader = await new Promise<number>((resolve, reject) => {
      const finish = (result: number | string): void => {
        timeout.cancel();
        stopListening();
        if (typeof result === "number") resolve(result);
        else reject(new Error(result));
      };
      const timeout = ports.clock.after(PATIENCE_MS, () => finish(`no new leader after ${PATIENCE_MS / 1000} s`));
      const stopListening = hub.listen({ established: finish });
      peer.requestTransfer(target, finish);
    });
    if (leader === before || leader !== (target ?? leader)) {
      throw new Error(`the handover did not go through, and an election chose server ${leader}`);
    }
    return { text: `Server ${leader} leads, in place of server ${before}` };
  };
}
