import { readFileSync, rmSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { messageOf } from "../base/assert.ts";
import type { Address, Log } from "../base/ports.ts";
import { connect } from "../client/connect.ts";
import { addressText } from "../client/connect-string.ts";
import { ignoring } from "../client/errors.ts";
import { Permission } from "../protocol/codes.ts";

const RETRY_MS = 250;

/** Gives a new tree to the SASL users in `file`, as Bitnami's image does. That takes a quorum, so it keeps trying. */
export async function giveRootToUsers(file: string, { host, port }: Address, log: Log): Promise<void> {
  const users = readFileSync(file, "utf8").match(/\S+/g) ?? [];
  const acl = users.map((id) => ({ scheme: "sasl", id, perms: Permission.all }));
  for (let attempt = 0; ; attempt++) {
    try {
      const client = await connect(addressText({ host: host || "localhost", port }));
      try {
        // Either refusal means that an earlier try got this far.
        for (const path of ["/", "/zookeeper", "/zookeeper/quota"]) {
          await client.setAcl(path, acl, { version: 0 }).catch(ignoring("NoAuth")).catch(ignoring("BadVersion"));
        }
      } finally {
        await client.close();
      }
      rmSync(file);
      log.info("The root now belongs to ZOO_SERVER_USERS", { users: users.join(",") });
      return;
    } catch (error) {
      if (attempt === 0) log.warn("The root is open to all until its ACL can be set", { cause: messageOf(error) });
      await sleep(RETRY_MS, undefined, { ref: false });
    }
  }
}
