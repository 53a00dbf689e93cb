// Three real servers, a write, a lock and a dead leader. Run: node examples/failover.js
import { connect } from "zabra";
import { withLock } from "zabra/recipes";
import { startEnsemble } from "zabra/testing";

const ensemble = await startEnsemble({ servers: 3 });
const zk = await connect(ensemble.connectString);
await zk.create("/config", "v1");
await withLock(zk, "/locks/config", async () => {
  const { stat } = await zk.get("/config");
  await zk.set("/config", "v2", { version: stat.version });
});
await ensemble.killLeader();
console.log(`After the leader's death: ${(await zk.get("/config")).data}`);
await zk.close();
await ensemble.stop();
