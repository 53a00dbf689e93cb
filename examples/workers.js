// Workers join a group and take turns to lead. Run: node examples/workers.js [connect string]
import { connect } from "zabra";
import { campaign, joinGroup, watchGroup } from "zabra/recipes";

async function startWorker(name) {
  const zk = await connect(process.argv[2] ?? "127.0.0.1:2181");
  await joinGroup(zk, "/example-workers/members", name);
  return zk;
}

async function lead(zk, name) {
  const leadership = await campaign(zk, "/example-workers/leader", name);
  for await (const members of watchGroup(zk, "/example-workers/members", { signal: leadership.signal })) {
    console.log(`${name} leads: ${[...members.keys()].join(", ")}`);
    break;
  }
}

const first = await startWorker("first");
const second = await startWorker("second");
await first.sync();
await lead(first, "first");
const succession = lead(second, "second");
await first.close();
await succession;
await second.close();
