import { once } from "node:events";
import { readFileSync, rmSync } from "node:fs";
import type { AddressInfo } from "node:net";
import { setTimeout as sleep } from "node:timers/promises";
import { messageOf } from "../base/assert.ts";
import type { Log, Stream } from "../base/ports.ts";
import { connect } from "../client/connect.ts";
import { ignoring } from "../client/errors.ts";
import type { Clients } from "../core/frontend/clients.ts";
import { createStreamServer, plainUpgrade } from "../node/ports/network.ts";
import { Permission } from "../protocol/codes.ts";

const RETRY_MS = 250;

/**
 * Gives a new tree to the SASL users in `file`, as Bitnami's image does. That takes a quorum, so it keeps trying. Until
 * it is done, the only session that this server opens is the one that does it, through a port of its own.
 */
export async function giveRootToUsers(file: string, clients: Clients, log: Log): Promise<void> {
  const own = new WeakSet<Stream>();
  clients.admission.admits = (stream) => own.has(stream);
  const listener = createStreamServer(plainUpgrade, (stream) => {
    own.add(stream);
    clients.accept(stream, false);
  }).unref();
  await once(listener.listen(0, "127.0.0.1"), "listening");
  const users = readFileSync(file, "utf8").match(/\S+/g) ?? [];
  for (let attempt = 0; ; attempt++) {
    try {
      const isGiven = await giveRoot(`127.0.0.1:${(listener.address() as AddressInfo).port}`, users);
      if (isGiven) log.info("The root now belongs to ZOO_SERVER_USERS", { users: users.join(",") });
      break;
    } catch (error) {
      if (attempt === 0) log.warn("Clients wait until the root's ACL can be set", { cause: messageOf(error) });
      await sleep(RETRY_MS, undefined, { ref: false });
    }
  }
  rmSync(file);
  listener.close();
  clients.admission.admits = undefined;
}

/** A tree that is in use is left as it is, since an empty member that joins it must not lock its clients out. */
async function giveRoot(address: string, users: readonly string[]): Promise<boolean> {
  const acl = users.map((id) => ({ scheme: "sasl", id, perms: Permission.all }));
  const client = await connect(address);
  try {
    // Each refusal means that another member, or an earlier try, got this far. So the root comes last.
    const names = await client.children("/").catch(ignoring("NoAuth"));
    if (names?.length !== 1) return false;
    for (const path of ["/zookeeper/quota", "/zookeeper", "/"]) {
      await client.setAcl(path, acl, { version: 0 }).catch(ignoring("NoAuth")).catch(ignoring("BadVersion"));
    }
    return true;
  } finally {
    await client.close();
  }
}
