import { join } from "node:path";
import { expect, test } from "vitest";
import { z } from "zod";
import * as recipes from "../../src/client/recipes/index.ts";
import { startLocked } from "../support/locked.ts";

test("every recipe works for a user who is granted only the recipe's own path", async () => {
  const locked = await startLocked({ members: 1 });
  const names = ["queue", "counter", "value", "api", "shards", "rate", "lock"];
  await locked.succeeds("user add app --out app.cfg", ...names.map((name) => `grant app /teams/${name} rw`));
  const zk = await locked.connect({ profile: join(locked.directory, "app.cfg") });
  await expect(zk.create("/teams/other")).rejects.toMatchObject({ code: "NoAuth" });

  const queue = await recipes.openQueue(zk, "/teams/queue");
  await recipes.withLock(zk, "/teams/lock", ({ fence }) => queue.push("job", { fence }));
  const done = new AbortController();
  await queue.work((job) => job.finish().then(() => done.abort()), done);
  expect(await queue.size()).toBe(0);

  expect(await (await recipes.openIds(zk, "/teams/counter")).next()).toBe(1n);
  await zk.put("/teams/value", "7");
  expect((await recipes.watchValue(zk, "/teams/value", z.number())).value).toBe(7);
  const above = await recipes.openCache(zk, "/teams");
  expect(above.get("/teams/value")?.data.toString()).toBe("7");
  await recipes.registerService(zk, "/teams/api", { address: "a" });
  expect((await recipes.watchService(zk, "/teams/api")).value).toMatchObject([{ address: "a" }]);
  const owned = new AbortController();
  await recipes.ownShards(zk, "/teams/shards", 1, () => owned.abort(), owned);
  await (await recipes.openRateLimit(zk, "/teams/rate", { limit: 10 })).take();
});
