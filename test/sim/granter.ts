import { GRANTS_ACL, GRANTS_LEASE_MS } from "../../src/core/auth/users.ts";
import { Code, Op } from "../../src/protocol/codes.ts";
import type { Request } from "../../src/protocol/requests.ts";
import { digestOf, SUPER_USER, USERS } from "./checks/access.ts";
import { GRANTS_PATH, type ListedUser } from "./checks/grants.ts";
import type { Call } from "./checks/replies.ts";
import type { SimClient } from "./client.ts";
import type { SimRandom } from "./random.ts";
import type { World } from "./world.ts";

/** The seeds that this divides have grants. It is large, so that no seed that a test names is one of them. */
export const GRANT_SEEDS = 1_000_001;

const TOPS = ["/", "/a", "/a", "/a/x", "/a/x", "/a/x/z", "/b", "/b", "/b/x", "/c", "/c/x"];

export function listed(name: string, grants: ListedUser["grants"], limits = {}): ListedUser {
  return { name, identities: name === "anyone" ? [] : [{ scheme: "digest", id: digestOf(name) }], grants, limits };
}

export function writeUsers(users: readonly ListedUser[], isFirst: boolean): Request {
  const fields = { path: GRANTS_PATH, data: Buffer.from(JSON.stringify({ users })) };
  return isFirst ? { op: Op.create, ...fields, acl: GRANTS_ACL, flags: 0 } : { op: Op.setData, ...fields, version: -1 };
}

/** As `zabra grant` does, it waits out the lease. The first grants hold once every member has heard of them. */
export function awaitForce({ scheduler, machines, proposals }: World, { answer }: Call): void {
  if (answer?.code !== Code.Ok || machines.some(({ replica }) => replica && !replica.tree.grants)) return;
  scheduler.after(GRANTS_LEASE_MS, () => {
    proposals.grantsInForce = answer.entry;
  });
}

/** An operator who keeps changing the grants, and at the end removes them. */
export class Granter {
  hasLeft = false;
  private readonly client: SimClient;
  private readonly random: SimRandom;
  private call: Call | undefined;
  private isStopped = false;

  constructor(private readonly world: World) {
    this.random = world.random.fork();
    this.client = world.addClient();
    this.client.user = SUPER_USER;
    this.schedule();
  }

  stop(): void {
    this.isStopped = true;
  }

  private schedule(): void {
    this.world.scheduler.after(this.random.between(20, 300), () => {
      this.act();
      if (!this.hasLeft) this.schedule();
    });
  }

  private act(): void {
    const { client, random, world, call } = this;
    const isWaiting = client.state === "opening" || client.pending.length > 0;
    if (client.state === "closed" || (isWaiting && world.scheduler.nowMs - client.waitingSinceMs > client.timeoutMs)) {
      client.connect(random.pick(world.members).name);
    } else if (isWaiting) {
      return;
    } else if (!this.isStopped) {
      if (call) awaitForce(world, call);
      this.call = client.send(writeUsers(this.pickUsers(), !client.seen.step.nodes.has(GRANTS_PATH)));
    } else if (call?.request.op === Op.delete && call.answer && call.answer.code !== Code.SessionExpired) {
      // It leaves the world too, whose other clients must go on writing.
      client.abandon();
      world.clients.splice(world.clients.indexOf(client), 1);
      this.hasLeft = true;
    } else {
      this.call = client.send({ op: Op.delete, path: GRANTS_PATH, version: -1 });
    }
  }

  private pickUsers(): ListedUser[] {
    const { random } = this;
    return [...USERS, "anyone"].map((name) => {
      const tops = Array.from({ length: random.pick([0, 1, 2, 2, 3]) }, () => random.pick(TOPS));
      const grants = tops.map((path) => ({ path, access: random.pick(["r", "rw", "rw"]) }));
      return listed(name, grants, random.pick([{}, {}, {}, { rate: 20 }, { connections: 1 }]));
    });
  }
}
