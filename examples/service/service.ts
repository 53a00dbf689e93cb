// One instance of a mailer. The regions are spread over the instances, and each region's owner queues its mails. Any
// instance sends them, within a limit that all share.
import { setTimeout as sleep } from "node:timers/promises";
import type { Client } from "zabra";
import {
  type Job,
  openIds,
  openQueue,
  openRateLimit,
  ownShards,
  registerService,
  type Shard,
  watchValue,
} from "zabra/recipes";
import { z } from "zod";

const REGIONS = ["north", "east", "south", "west"];
const Config = z.object({ greeting: z.string().default("Hello"), everyMs: z.int().min(10).default(1000) }).prefault({});

export async function runMailer(zk: Client, address: string, send: (mail: string) => unknown) {
  const config = await watchValue(zk, "/mailer/config", Config);
  const outbox = await openQueue(zk, "/mailer/outbox");
  const numbers = await openIds(zk, "/mailer/numbers");
  const provider = await openRateLimit(zk, "/mailer/provider", { limit: 100 });
  await registerService(zk, "/services/mailer", { address });

  const schedule = async ({ index, fence, signal }: Shard) => {
    for (;;) {
      await outbox.push(`${REGIONS[index]} (mail ${await numbers.next()})`, { fence });
      await sleep(config.value.everyMs, undefined, { signal });
    }
  };
  const deliver = async (job: Job) => {
    await provider.take({ signal: job.signal });
    await send(`${config.value.greeting}, ${job.data}`);
    await job.finish();
  };
  await Promise.all([
    ownShards(zk, "/mailer/regions", REGIONS.length, schedule),
    outbox.work(deliver, { concurrency: 4 }),
  ]);
}
