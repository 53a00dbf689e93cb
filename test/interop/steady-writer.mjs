/** Zabra's client with a lock, as a steady writer. test/support/steady-writers.ts has the protocol. */

import { createInterface } from "node:readline";
import { connect } from "zabra";
import { acquireLock } from "zabra/recipes";

const [sessionTimeoutMs, depth] = process.argv.slice(2, 4).map(Number);
const places = process.argv.slice(4);
const profile = process.env.ZABRA_PROFILE || undefined;
let isFinishing = false;
let longestGapMs = 0;

async function openWriter(address, path) {
  const notice = (what) => console.log(`noticed ${path} ${what}`);
  const zk = await connect(address, { sessionTimeoutMs, connectTimeoutMs: 60_000, profile });
  await zk.create(path);
  const lock = await acquireLock(zk, `${path}/lock`);
  lock.signal.addEventListener("abort", () => notice("lost its lock"));
  zk.onState(notice);
  let sent = 0;
  let answeredMs;
  const lane = async () => {
    while (!isFinishing) {
      const number = ++sent;
      await zk.set(path, String(number)).then(
        ({ version }) => version === number || notice(`write ${number} made version ${version}`),
        (error) => notice(`write ${number} failed with ${error}`),
      );
      const nowMs = performance.now();
      longestGapMs = Math.max(longestGapMs, nowMs - (answeredMs ?? nowMs));
      answeredMs = nowMs;
    }
  };
  return () => Promise.all(Array.from({ length: depth }, lane)).then(() => console.log(`wrote ${path} ${sent}`));
}

const writers = [];
while (places.length > 0) writers.push(await openWriter(...places.splice(0, 2)));
const writing = writers.map((write) => write());
console.log("ready");
for await (const line of createInterface(process.stdin)) {
  console.log(`${line} ${Math.round(longestGapMs)}`);
  longestGapMs = 0;
}
isFinishing = true;
await Promise.all(writing);
process.exit();
