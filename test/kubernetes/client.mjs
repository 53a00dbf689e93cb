// Runs in a pod. It holds a lock, and writes one numbered node after another under it. It prints each acknowledgement.
import { setTimeout as sleep } from "node:timers/promises";
import { connect } from "/opt/zabra/dist/client/index.js";
import { acquireLock } from "/opt/zabra/dist/client/recipes/index.js";

const [servers, path] = process.argv.slice(2);
process.on("SIGTERM", () => process.exit());
const zk = await connect(servers, { profile: process.env.ZABRA_PROFILE, sessionTimeoutMs: 40_000 });
await zk.create(path, "", { recursive: true });
const lock = await acquireLock(zk, `${path}-lock`);
lock.signal.addEventListener("abort", () => console.log(`noticed ${lock.signal.reason}`));
for (let number = 0; ; number++, await sleep(200)) {
  await zk.multi([lock.fence, { op: "create", path: `${path}/${number}` }]).then(
    () => console.log(`wrote ${number}`),
    (error) => console.log(`${error.code === "ConnectionLoss" ? "unsure" : "noticed"} ${number} ${error.code}`),
  );
}
