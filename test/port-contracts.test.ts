/** The promises of src/base/ports.ts, kept by both Node and the simulator, so that what one shows holds for the other. */

import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterEach, beforeEach, describe, expect, test } from "vitest";
import { NodeClock } from "../src/node/ports/clock.ts";
import { nodeDisk } from "../src/node/ports/disk.ts";
import { createStreamServer, listen, NodeNetwork, plainUpgrade } from "../src/node/ports/network.ts";
import { SocketStream } from "../src/node/ports/socket-stream.ts";
import { reservePorts } from "../src/testing/free-ports.ts";
import { SimClock } from "./sim/clock.ts";
import { SimDisk } from "./sim/disk.ts";
import { SimNetwork } from "./sim/network.ts";
import { SimRandom } from "./sim/random.ts";
import { waitFor } from "./support/wait.ts";

async function realWorld(upgrade) {
  const { ports, release } = await reservePorts();
  const accepted = [];
  const address = { host: "127.0.0.1", port: ports.client };
  const server = createStreamServer(upgrade, (stream) => accepted.push(stream));
  await listen(server, address, "test", console);
  const directory = mkdtempSync(join(tmpdir(), "zabra-"));
  const close = () => {
    server.close();
    release();
    rmSync(directory, { recursive: true });
  };
  const network = new NodeNetwork(upgrade);
  return { clock: new NodeClock(), disk: nodeDisk, network, directory, address, accepted, until: waitFor, close };
}

/** The socket as it would look if Node had made `_handle` truly private. */
function withoutHandle(socket) {
  const shown = (value) => (typeof value === "function" ? value.bind(socket) : value);
  return new Proxy(socket, { get: (_, name) => (name === "_handle" ? undefined : shown(socket[name])) });
}

function simulatedWorld() {
  const random = new SimRandom(1);
  const clock = new SimClock();
  const net = new SimNetwork(clock.scheduler, random);
  const accepted = [];
  net.addHost("server", clock).listen(1, (stream) => accepted.push(stream));
  const disk = new SimDisk(clock, random);
  disk.makeDirectory("/d");
  const until = (condition) => {
    clock.scheduler.runUntil(condition);
    expect(condition()).toBeTruthy();
  };
  const network = net.addHost("client", clock);
  return { clock, disk, network, directory: "/d", address: { host: "server", port: 1 }, accepted, until, close() {} };
}

function record(stream) {
  const heard = { chunks: [], bytes: 0, drains: 0, closes: 0, text: () => Buffer.concat(heard.chunks).toString() };
  stream.attach({
    onData(bytes) {
      heard.chunks.push(Buffer.from(bytes));
      heard.bytes += bytes.length;
    },
    onDrain: () => heard.drains++,
    onClose: () => heard.closes++,
  });
  return heard;
}

describe.each([
  ["Node", () => realWorld(plainUpgrade)],
  ["Node, by the path that TLS takes", () => realWorld((socket, done) => done(SocketStream.over(socket)))],
  ["a Node without socket._handle", () => realWorld((socket, done) => plainUpgrade(withoutHandle(socket), done))],
  ["the simulator", simulatedWorld],
])("%s", (_, makeWorld) => {
  let world: Awaited<ReturnType<typeof realWorld>>;
  const streams = [];
  beforeEach(async () => {
    world = await makeWorld();
  });
  afterEach(() => {
    for (const stream of streams.splice(0)) stream.destroy();
    world.close();
  });

  async function dial(address = world.address) {
    const results = [];
    world.network.dial(address, 10_000, (result) => results.push(result));
    expect(results).toEqual([]);
    await world.until(() => results.length > 0);
    return results[0];
  }

  async function pair() {
    const near = await dial();
    await world.until(() => world.accepted.some((stream) => stream.remote.port === near.local.port));
    const far = world.accepted.find((stream) => stream.remote.port === near.local.port);
    streams.push(near, far);
    return [near, far];
  }

  /** Whatever was sent before this has had its chance to arrive. */
  async function roundTrip() {
    const [near, far] = await pair();
    const heard = record(near);
    far.close();
    await world.until(() => heard.closes > 0);
  }

  test("timers fire in order and never early, unless cancelled, however far off", async () => {
    const { clock } = world;
    const fired = [];
    const start = clock.monotonicMs();
    const distant = clock.after(2 ** 32, () => fired.push("distant"));
    clock.after(20, () => fired.push(clock.monotonicMs() - start >= 20));
    clock.after(1, () => fired.push("cancelled")).cancel();
    clock.defer(() => clock.defer(() => fired.push("second")));
    clock.defer(() => fired.push("first"));
    await world.until(() => fired.length >= 3);
    distant.cancel();
    expect(fired.filter((item) => item !== true)).toEqual(["first", "second"]);
  });

  test("files are written, read, cut, extended, renamed and removed", async () => {
    const { disk } = world;
    const directory = join(world.directory, "a/b");
    disk.makeDirectory(directory);
    disk.makeDirectory(directory);
    const file = disk.open(join(directory, "z"), "create");
    file.write(Buffer.from("hello"), 2);
    file.truncate(5);
    file.truncate(6);
    const into = Buffer.alloc(10, 1);
    expect([file.size(), file.read(into, 1), into.toString("latin1", 0, 6)]).toEqual([6, 5, "\0hel\0\x01"]);
    const syncs = [];
    file.fsyncInBackground((error) => syncs.push(error));
    expect(syncs).toEqual([]);
    await world.until(() => syncs.length > 0);
    expect(syncs).toEqual([undefined]);
    file.close();
    expect(() => file.write(into, 0)).toThrow();

    disk.open(join(directory, "y"), "create").close();
    expect(disk.list(directory)).toEqual(["y", "z"]);
    disk.rename(join(directory, "z"), join(directory, "y"));
    const reader = disk.open(join(directory, "y"), "read");
    expect(reader.size()).toBe(6);
    expect(() => reader.write(into, 0)).toThrow();
    reader.close();
    const fresh = disk.open(join(directory, "y"), "create");
    expect(fresh.size()).toBe(0);
    fresh.close();
    disk.remove(join(directory, "y"));
    disk.fsyncDirectory(directory);
    expect(disk.exists(join(directory, "y"))).toBe(false);
    expect(() => disk.open(join(directory, "y"), "update")).toThrow();
  });

  test("a refused dial gives an error, and a cancelled one gives nothing", async () => {
    const results = [];
    world.network.dial(world.address, 10_000, (result) => results.push(result)).cancel();
    expect((await dial({ ...world.address, port: world.address.port + 1 })).message).toContain("ECONNREFUSED");
    await roundTrip();
    expect(results).toEqual([]);
  });

  test("bytes and the close wait for a handler, which no method calls", async () => {
    const [near, far] = await pair();
    expect([near.remote, far.remote]).toEqual([world.address, near.local]);
    const bytes = Buffer.from("early");
    expect(near.write(bytes)).toBe(true);
    bytes.fill(0);
    near.close();
    await roundTrip();
    const heard = record(far);
    expect(heard).toMatchObject({ bytes: 0, closes: 0 });
    await world.until(() => heard.closes > 0);
    expect([heard.text(), heard.closes]).toEqual(["early", 1]);
  });

  test("a paused reader holds up the writer, who hears of the drain once", async () => {
    const [near, far] = await pair();
    const [writer, reader] = [record(near), record(far)];
    far.pause();
    const sent = [];
    do sent.push(Buffer.alloc(300_000, sent.length));
    while (near.write(sent.at(-1)));
    sent.push(Buffer.from("last"));
    expect(near.write(sent.at(-1))).toBe(false);
    await roundTrip();
    expect(reader.bytes).toBe(0);
    far.resume();
    const all = Buffer.concat(sent);
    await world.until(() => reader.bytes >= all.length && writer.drains > 0);
    expect(Buffer.concat(reader.chunks).equals(all)).toBe(true);
    expect([near.unsentBytes, writer.drains]).toEqual([0, 1]);
  });

  test("close delivers all that was written, even with input unread, and silences the handler", async () => {
    const [near, far] = await pair();
    const [closer, reader] = [record(near), record(far)];
    near.pause();
    far.write(Buffer.from("unread"));
    near.write(Buffer.alloc(8 << 20));
    near.close();
    await world.until(() => reader.closes > 0);
    expect(reader.bytes).toBe(8 << 20);
    expect(closer).toMatchObject({ bytes: 0, drains: 0, closes: 0 });
  });

  test("after destroy the other side hears a close, and writes on either side go nowhere", async () => {
    const [near, far] = await pair();
    const [destroyer, other] = [record(near), record(far)];
    near.destroy();
    await world.until(() => other.closes > 0);
    // These take over the descriptors that were just freed.
    const bystanders = (await pair()).map(record);
    near.write(Buffer.from("late"));
    far.write(Buffer.from("late"));
    await roundTrip();
    expect([destroyer, other, ...bystanders].map((heard) => heard.bytes)).toEqual([0, 0, 0, 0]);
    expect([destroyer.closes, other.closes]).toEqual([0, 1]);
  });
});
