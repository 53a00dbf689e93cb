// Uses every recipe through the built package, and prints what it sees as lines of JSON. See recipe-faults.ts.
import { writeSync } from "node:fs";
import { keepSession } from "zabra";
import { openIds, openQueue, openRateLimit, ownShards, registerService, watchValue } from "zabra/recipes";

const [servers, shards, limit] = process.argv.slice(2);
const say = (kind, value) => writeSync(1, `${JSON.stringify([kind, value])}\n`);
const NUMBER = {
  "~standard": { validate: (value) => (Number.isInteger(value) ? { value } : { issues: [{ message: "no number" }] }) },
};
const PLANNED = new Error("one job in ten fails once");
const stop = new AbortController();
process.once("SIGTERM", () => stop.abort());
process.stdin
  .on("end", () => process.exit(1))
  .resume()
  .unref();

async function work(zk) {
  const [queue, ids] = [await openQueue(zk, "/queue"), await openIds(zk, "/ids", { blockSize: 3 })];
  const rate = await openRateLimit(zk, "/rate", { limit: Number(limit) });
  await registerService(zk, "/services/worker", { address: `${process.pid}` });
  const handle = (job) => {
    if (job.attempt === 1 && job.id.endsWith("0")) throw PLANNED;
    // A job that ran twice would leave two of these nodes.
    return job.finish([{ op: "create", path: `/done/${job.data}-`, sequential: true }]);
  };
  const onError = (error) => error === PLANNED || process.emitWarning(error);
  const serve = async ({ index, token, fence, signal }) => {
    for (;;) {
      await rate.take({ signal });
      say("call", Date.now());
      say("id", Number(await ids.next({ signal })));
      const entry = { op: "create", path: `/log/${index}_${token}_${process.pid}_`, sequential: true };
      await zk.multi([fence, entry]).catch((error) => error.code === "ConnectionLoss" || Promise.reject(error));
    }
  };
  const follow = async () => {
    for await (const value of await watchValue(zk, "/value", NUMBER, { onError() {} })) say("value", value);
  };
  await Promise.all([
    queue.work(handle, { concurrency: 50, maxAttempts: 1000, retryDelayMs: 50, onError }),
    ownShards(zk, "/shards", Number(shards), serve),
    follow(),
  ]);
}

await keepSession(servers, work, { sessionTimeoutMs: 2000, connectTimeoutMs: 60_000, signal: stop.signal });
