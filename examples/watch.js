// Follows a subtree's changes. Run: node examples/watch.js [connect string]
import { connect } from "zabra";

const zk = await connect(process.argv[2] ?? "127.0.0.1:2181");
const events = await zk.watch("/example-watch", { recursive: true });

await zk.create("/example-watch/colour", "red", { recursive: true });
await zk.set("/example-watch/colour", "blue");
await zk.delete("/example-watch", { recursive: true });

for await (const { type, path } of events) {
  console.log(type, path);
  if (type === "deleted" && path === "/example-watch") break;
}
await zk.close();
