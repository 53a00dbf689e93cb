/** What an operator does from the page. Each goes the way of the same command, so the server judges and audits it. */

import { FatalError } from "../../base/assert.ts";
import { counted } from "../../base/counted.ts";
import { hex } from "../../base/zxid.ts";
import { connect } from "../../client/connect.ts";
import { addressText } from "../../client/connect-string.ts";
import type { Action } from "../../core/admin/views/answers.ts";
import { askControl } from "../../node/control-socket.ts";
import type { Tunnel } from "./tunnel.ts";

/** Returns what was done, in a sentence. */
export async function perform(action: Action, tunnel: Tunnel): Promise<string> {
  const target = await tunnel.target();
  switch (action.kind) {
    case "end-session": {
      const session = hex(BigInt(action.session));
      const ephemerals = await askControl(target, ["end-session", session]);
      return `Ended session ${session}, and deleted its ${counted(Number(ephemerals), "ephemeral node")}`;
    }
    case "transfer-leader":
      return askControl(target, ["transfer-leader", `${Number(action.server)}`]);
    case "set": {
      const zk = await connect(addressText(target.address), { tls: target.tls });
      try {
        await zk.sync();
        // It writes only to the version that it has read, and not to a node made in that one's place.
        await zk.update(action.path, (_, stat) => {
          if (stat && hex(stat.mzxid) === action.mzxid) return action.text;
          throw new FatalError("Nothing was saved: the node has changed since you began to edit it");
        });
        return "Saved";
      } finally {
        await zk.close();
      }
    }
    default:
      throw new FatalError("That is no action");
  }
}
