import { measureActivity } from "../core/admin/insight/activity.ts";
import type { Replica } from "../core/server/replica.ts";
import { backupCommand, committedCommand } from "./backup-service.ts";
import type { ControlCommands } from "./control-socket.ts";
import { endSessionCommand } from "./end-session.ts";
import { transferCommand } from "./transfer-service.ts";

/** What the server's own user may ask of it on the control socket. */
export function controlCommands(replica: Replica): ControlCommands {
  return {
    backup: backupCommand(replica),
    "transfer-leader": transferCommand(replica),
    committed: committedCommand(replica),
    busy: () =>
      new Promise((resolve) =>
        measureActivity(replica, "owner", (activity) => resolve({ text: JSON.stringify(activity) })),
      ),
    "end-session": endSessionCommand(replica),
  };
}
