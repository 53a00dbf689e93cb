import { expect, test } from "vitest";
import { acl, BadVersionError, NoNodeError, Permission } from "../../../src/client/index.ts";
import { type Fixture, take } from "./fixture.ts";

export function testOperations(fixture: Fixture) {
  test("creates, reads, changes and deletes under a chroot", async () => {
    const { zk, root } = await fixture.scene();
    const created = await zk.create("/a", "één");
    expect(created).toMatchObject({ path: "/a", stat: { version: 0, dataLength: 5, czxid: zk.lastZxid } });
    expect(await zk.get("/a")).toEqual({ data: Buffer.from("één"), stat: created.stat });
    expect(await zk.set("/a", new Uint8Array([0, 255]), { version: 0 })).toMatchObject({ version: 1 });
    const outside = await fixture.connect(zk.server as string);
    expect((await outside.get(`${root}/a`)).data).toEqual(Buffer.from([0, 255]));
    expect(await zk.childrenWithStat("/")).toMatchObject({ children: ["a"], stat: { numChildren: 1 } });
    await zk.delete("/a", { version: 1 });
    expect(await zk.exists("/a")).toBeNull();
  });

  test("fails with classes that carry the code and the caller's path", async () => {
    const { zk } = await fixture.scene();
    await zk.create("/a/b", null, { recursive: true });
    await expect(zk.get("/none")).rejects.toBeInstanceOf(NoNodeError);
    await expect(zk.set("/a", "", { version: 7 })).rejects.toBeInstanceOf(BadVersionError);
    await expect(zk.create("/a")).rejects.toMatchObject({ code: "NodeExists", path: "/a" });
    await expect(zk.delete("/a")).rejects.toMatchObject({ code: "NotEmpty", path: "/a" });
    await expect(zk.get("a")).rejects.toMatchObject({ code: "BadArguments", path: "a" });
  });

  test("makes every kind of node", async () => {
    const { zk, another } = await fixture.scene();
    const owner = await another();
    expect((await zk.create("/s-", "", { sequential: true })).path).toBe("/s-0000000000");
    expect((await owner.create("/e", "", { ephemeral: true })).stat.ephemeralOwner).toBe(owner.sessionId);
    await zk.create("/c", "", { container: true });
    await zk.create("/t", "", { ttlMs: 600_000 });
    expect(await owner.ephemerals()).toEqual(["/e"]);
    await owner[Symbol.asyncDispose]();
    expect(await zk.children("/")).toEqual(["c", "s-0000000000", "t"]);
    await expect(owner.get("/")).rejects.toMatchObject({ code: "SessionClosed" });
  });

  test("pipelines calls in order, and deletes a subtree", async () => {
    const { zk } = await fixture.scene();
    await zk.create("/p/q/r", "", { recursive: true });
    const calls = Array.from({ length: 500 }, (_, version) => [zk.set("/p", `${version}`, { version }), zk.get("/p")]);
    const reads = await Promise.all(calls.map(async (pair) => (await Promise.all(pair))[1].data.toString()));
    expect(reads).toEqual(calls.map((_, index) => `${index}`));
    expect(await zk.countDescendants("/")).toBe(3);
    await expect(zk.delete("/p", { recursive: true, version: 0 })).rejects.toMatchObject({ code: "BadVersion" });
    expect(await zk.countDescendants("/")).toBe(3);
    await zk.delete("/p", { recursive: true });
    expect(await zk.children("/")).toEqual([]);
  });

  test("applies a multi whole or not at all, and reads several nodes at once", async () => {
    const { zk } = await fixture.scene();
    const results = await zk.multi([
      { op: "create", path: "/m", data: "1" },
      { op: "set", path: "/m", data: "2" },
      { op: "check", path: "/m", version: 1 },
    ]);
    expect(results).toMatchObject([{ path: "/m" }, { version: 1 }, undefined]);
    const failing = zk.multi([
      { op: "delete", path: "/m" },
      { op: "check", path: "/none", version: 0 },
      { op: "create", path: "/n" },
    ]);
    await expect(failing).rejects.toMatchObject({ code: "NoNode", path: "/none", index: 1 });
    const reads = await zk.multiRead([
      { op: "get", path: "/m" },
      { op: "get", path: "/n" },
      { op: "children", path: "/" },
    ]);
    expect(reads).toMatchObject([{ data: Buffer.from("2") }, { code: "NoNode" }, ["m"]]);
  });

  test("refuses a value over the limit before sending it, and sends one at the limit", async () => {
    const { zk, root } = await fixture.scene();
    const states: string[] = [];
    zk.onState((state) => states.push(state));
    const room = 0xfffff - 20 - root.length;
    await expect(zk.set("/", Buffer.alloc(room + 1))).rejects.toThrow(/TooLarge.*jute.maxbuffer/);
    await zk.set("/", Buffer.alloc(room));
    expect((await zk.get("/")).data.length).toBe(room);
    expect(states).toEqual([]);
  });

  test("authenticates, and obeys ACLs", async () => {
    const { zk, another } = await fixture.scene();
    const ann = await another({ auth: [{ scheme: "digest", credential: "ann:pw" }], defaultAcl: [acl.creator()] });
    await ann.create("/secret", "s");
    expect((await ann.getAcl("/secret")).acl).toEqual([acl.digest("ann", "pw")]);
    await expect(zk.get("/secret")).rejects.toMatchObject({ code: "NoAuth" });
    await ann.setAcl("/secret", [acl.digest("bob", "pw", Permission.read)], { version: 0 });
    await zk.addAuth("digest", "bob:pw");
    expect((await zk.get("/secret")).data.toString()).toBe("s");
    expect(await zk.whoAmI()).toContainEqual({ scheme: "digest", user: "bob" });
    await expect(another({ auth: [{ scheme: "nonsense", credential: "" }] })).rejects.toMatchObject({
      code: "AuthFailed",
    });
  });

  test("iterates over lasting watches, and removes them from the server when the loop ends", async () => {
    const { zk } = await fixture.scene();
    const node = await zk.watch("/w");
    const all = await zk.watch("/", { recursive: true });
    await zk.create("/w");
    await zk.create("/w/x");
    await zk.set("/w", "1");
    await zk.delete("/w/x");
    const seen = async (events) => (await take(events, 4)).map(({ type, path }) => `${type} ${path}`);
    expect(await seen(node)).toEqual(["created /w", "children /w", "changed /w", "children /w"]);
    expect(await seen(all)).toEqual(["created /w", "created /w/x", "changed /w", "deleted /w/x"]);
    await zk.set("/w", "2");
    for await (const _ of node) break;
    await expect(zk.removeWatches("/w")).rejects.toMatchObject({ code: "NoWatcher" });
    await zk.removeWatches("/");
    expect(await take(all, 2)).toMatchObject([{ type: "changed" }, undefined]);
  });

  test("fires a one-time watch once, beside a lasting one on the same node", async () => {
    const { zk } = await fixture.scene();
    const lasting = await zk.watch("/o");
    const fired: string[] = [];
    await zk.exists("/o", { onChange: ({ type }) => fired.push(type) });
    await zk.create("/o");
    await zk.children("/o", { onChange: ({ type }) => fired.push(type) });
    expect(await zk.hasWatches("/o")).toBe(true);
    await zk.set("/o", "1");
    await zk.delete("/o");
    expect(fired).toEqual(["created", "deleted"]);
    expect((await take(lasting, 3)).map(({ type }) => type)).toEqual(["created", "changed", "deleted"]);
  });

  test("aborts calls and watches by a signal", async () => {
    const { zk } = await fixture.scene();
    const controller = new AbortController();
    const { signal } = controller;
    const waiting = (await zk.watch("/", { signal })).next();
    const reading = zk.get("/", { signal });
    controller.abort(new Error("enough"));
    await expect(Promise.any([reading, waiting])).rejects.toMatchObject({ errors: [signal.reason, signal.reason] });
    await expect(zk.create("/never", "", { signal })).rejects.toThrow("enough");
    expect(await zk.children("/")).toEqual([]);
  });
}
