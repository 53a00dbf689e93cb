// Five writers share a counter by compare-and-set. Run: node examples/counter.js [connect string]
import { connect } from "zabra";

const zk = await connect(process.argv[2] ?? "127.0.0.1:2181");
const { path } = await zk.create("/example-counter-", "0", { ephemeral: true, sequential: true });

const increment = () => zk.update(path, (data) => `${Number(data) + 1}`);

await Promise.all(Array.from({ length: 5 }, increment));
console.log(`The counter is ${(await zk.get(path)).data}`);
await zk.close();
