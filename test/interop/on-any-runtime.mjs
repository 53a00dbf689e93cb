// Uses the built package as a program would. It is run by Node, Bun and Deno, and prints "ok" if all went well.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { connect } from "zabra";
import { withLock } from "zabra/recipes";
import { startEnsemble } from "zabra/testing";

const { secureAddress, tls, expiredTls } = JSON.parse(readFileSync(process.argv[2], "utf8"));

const ensemble = await startEnsemble({ servers: 3 });
const proxy = await ensemble.proxy();
const zk = await connect(proxy.connectString.replaceAll("127.0.0.1", "localhost"));
const events = await zk.watch("/", { recursive: true });
const large = Buffer.alloc(1_000_000, "large");
await Promise.all([proxy.dropReply(), zk.create("/large", large)]);
assert.equal((await events.next()).value.path, "/large");
await ensemble.killLeader();
await Promise.all(Array.from({ length: 5 }, () => zk.set("/large", large)));
assert.ok((await zk.get("/large")).data.equals(large));
await withLock(zk, "/lock", ({ token }) => zk.update("/token", () => `${token}`));
await zk.close();
await ensemble.stop();

const secure = await connect(secureAddress, { tls, sasl: { user: "ann", password: "secret" } });
const users = (await secure.whoAmI()).map(({ user }) => user);
assert.ok(users.includes("CN=ann") && users.includes("ann"), `${users}`);
await secure.close();
await assert.rejects(connect(secureAddress, { tls: expiredTls, connectTimeoutMs: 500 }), /certificate expired on/);
await assert.rejects(connect(secureAddress, { tls: { ...tls, ca: tls.cert }, connectTimeoutMs: 500 }), /certificate/);
console.log("ok");
