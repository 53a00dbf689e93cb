// Start `npx zabra cluster`, and then a few of these: npx tsx examples/service/main.ts [connect string]
import { subscribe } from "node:diagnostics_channel";
import { hostname } from "node:os";
import { keepSession } from "zabra";
import { runMailer } from "./service.ts";

for (const name of ["zabra:state", "zabra:connect-failed"]) subscribe(name, (message) => console.error(name, message));
const stop = new AbortController();
for (const name of ["SIGINT", "SIGTERM"]) process.once(name, () => stop.abort());
const servers = process.argv[2] ?? "127.0.0.1:2181,127.0.0.1:2182,127.0.0.1:2183";
await keepSession(servers, (zk) => runMailer(zk, hostname(), console.log), { signal: stop.signal });
