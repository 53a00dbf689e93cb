/** Loaded into a server by `node --import`. It makes fsyncs slow, hang or fail, as the file that faulty-disk.ts writes says. */

import fs from "node:fs";
import { syncBuiltinESMExports } from "node:module";
import { Server } from "node:net";
import { dirname } from "node:path";

const POLL_MS = 10;
const sleeper = new Int32Array(new SharedArrayBuffer(4));

// Opened once, so that it can be read when the server has no descriptor to spare.
const control = fs.openSync(process.env.FAULTY_DISK_FILE, "r");

function currentFault() {
  const text = Buffer.alloc(256);
  return JSON.parse(text.toString("utf8", 0, fs.readSync(control, text, 0, text.length, 0)));
}

function mustWait(startMs) {
  const { hangs, delayMs = 0 } = currentFault();
  return hangs || performance.now() - startMs < delayMs;
}

function errorFor(descriptor, isBlocking = false) {
  const { fileError, directoryError, blockingError } = currentFault();
  const isDirectory = fs.fstatSync(descriptor).isDirectory();
  const code = (isBlocking && blockingError) || (isDirectory ? directoryError : fileError);
  return code && Object.assign(new Error(`${code}: fsync`), { code });
}

for (const name of ["fsync", "fdatasync"]) {
  const [inBackground, blocking] = [fs[name], fs[`${name}Sync`]];
  fs[name] = (descriptor, done) => {
    const startMs = performance.now();
    const attempt = () => {
      if (mustWait(startMs)) return void setTimeout(attempt, POLL_MS);
      const error = errorFor(descriptor);
      if (error) setImmediate(done, error);
      else inBackground(descriptor, done);
    };
    attempt();
  };
  fs[`${name}Sync`] = (descriptor) => {
    for (const startMs = performance.now(); mustWait(startMs); ) Atomics.wait(sleeper, 0, 0, POLL_MS);
    const error = errorFor(descriptor, true);
    if (error) throw error;
    blocking(descriptor);
  };
}
syncBuiltinESMExports();

const { listen } = Server.prototype;
Server.prototype.listen = function (address, ...rest) {
  const { noSocketsIn } = currentFault();
  const isRefused = noSocketsIn !== undefined && typeof address === "string" && dirname(address).endsWith(noSocketsIn);
  if (!isRefused) return listen.call(this, address, ...rest);
  const error = Object.assign(new Error(`listen ENOTSUP: ${address}`), { code: "ENOTSUP", syscall: "listen" });
  process.nextTick(() => this.emit("error", error));
  return this;
};
