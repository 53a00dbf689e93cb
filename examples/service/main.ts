// Start `npx zabra cluster`, and then a few of these: npx tsx examples/service/main.ts [connect string]
import { hostname } from "node:os";
import { runService } from "./service.ts";

const stop = new AbortController();
for (const name of ["SIGINT", "SIGTERM"]) process.once(name, () => stop.abort());
const servers = process.argv[2] ?? "127.0.0.1:2181,127.0.0.1:2182,127.0.0.1:2183";
await runService(servers, `${hostname()}-${process.pid}`, console.log, stop.signal);
