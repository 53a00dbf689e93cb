import { setImmediate } from "node:timers/promises";
import { expect, test } from "vitest";
import { acl, ConnectionLossError, SessionExpiredError } from "../../../src/client/index.ts";
import { waitFor } from "../wait.ts";
import { type Fixture, take, untilState } from "./fixture.ts";

export function testFailures(fixture: Fixture) {
  const isZabra = () => fixture.servers.member(1).kind === "zabra";

  test("repeats a read whose reply was lost, and never a write", async () => {
    const { relay, cutOff } = await (await fixture.scene()).relayed();
    relay.loseReplyWith = "/once-";
    const creating = cutOff.create("/once-", "", { sequential: true });
    if (isZabra())
      expect(await creating).toEqual({ path: "/once-0000000000", stat: await cutOff.exists("/once-0000000000") });
    else await expect(creating).rejects.toBeInstanceOf(ConnectionLossError);
    relay.loseReplyWith = "once-";
    expect(await cutOff.children("/")).toEqual(["once-0000000000"]);
    expect(relay.loseReplyWith).toBeUndefined();
  });

  test("sends a lost write again only where it can tell that it did not happen", async () => {
    const { relay, cutOff } = await (await fixture.scene()).relayed();
    relay.loseRequestWith = "/lost-";
    const [outcome] = await Promise.allSettled([cutOff.create("/lost-", "", { sequential: true })]);
    expect(outcome).toMatchObject(isZabra() ? { status: "fulfilled" } : { reason: { code: "ConnectionLoss" } });
    expect(await cutOff.children("/")).toEqual(isZabra() ? ["lost-0000000000"] : []);
  });

  test("never lets a repeated read see a later write", async () => {
    const { zk, relayed } = await fixture.scene();
    const { relay, cutOff } = await relayed();
    await cutOff.create("/a", "before");
    relay.losesReplies = true;
    const outcomes = Promise.allSettled([cutOff.get("/a"), cutOff.set("/a", "after")]);
    await waitFor(async () => (await zk.get("/a")).stat.version === 1, "the write");
    relay.cut();
    relay.losesReplies = false;
    expect((await outcomes)[0]).toMatchObject({ reason: { code: "ConnectionLoss" } });
  });

  test("answers a repeated read as of its turn and in order, or fails it", async () => {
    const { zk, relayed } = await fixture.scene();
    const { relay, cutOff } = await relayed();
    for (const path of ["/still/child", "/answer", "/gone"]) await cutOff.create(path, "old", { recursive: true });
    relay.losesReplies = true;
    const calls = [
      cutOff.get("/still/child").then(({ data }) => `${data}`),
      cutOff.children("/still"),
      cutOff.get("/answer"),
      cutOff.exists("/gone"),
      cutOff.multiRead([{ op: "get", path: "/answer" }]),
    ];
    const outcomes = Promise.all(calls.map((call) => call.catch(({ code }) => code)));
    let settled = 0;
    for (const call of calls) void call.catch(() => {}).then(() => settled++);
    const asking = cutOff.create("/question").then(
      () => setImmediate().then(() => settled),
      ({ code }) => code,
    );
    await waitFor(() => zk.exists("/question"), "the question");
    await zk.set("/answer", "new");
    await zk.delete("/gone");
    relay.cut();
    relay.losesReplies = false;
    expect(await outcomes).toEqual(["old", ["child"], "ConnectionLoss", "ConnectionLoss", "ConnectionLoss"]);
    expect(await asking).toBe(isZabra() ? calls.length : "ConnectionLoss");
  });

  test.each(["loseRequestWith", "loseReplyWith"] as const)("no call gets later credentials after %s", async (trap) => {
    const { zk, relayed } = await fixture.scene();
    const { relay, cutOff } = await relayed();
    await zk.create("/private", "old", { acl: [acl.digest("ann", "pw")] });
    await zk.create("/open", "marker");
    relay[trap] = trap === "loseRequestWith" ? "intruding" : "marker";
    const calls = [
      cutOff.get("/open"),
      cutOff.set("/private", "intruding"),
      cutOff.get("/private"),
      cutOff.addAuth("digest", "ann:pw"),
      cutOff.get("/private").then(({ data }) => `${data}`),
    ];
    const [, ...outcomes] = await Promise.all(calls.map((call) => call.catch(({ code }) => code)));
    expect(relay[trap]).toBeUndefined();
    expect(outcomes).toEqual([isZabra() ? "NoAuth" : "ConnectionLoss", "NoAuth", undefined, "old"]);
  });

  test("fires a one-time watch for a node that came and went while it was away, on Zabra", async () => {
    const { zk, relayed } = await fixture.scene();
    const { relay, cutOff } = await relayed();
    await cutOff.create("/earlier");
    await cutOff.delete("/earlier");
    const fired: string[] = [];
    const onChange = ({ type, path }) => fired.push(`${type} ${path}`);
    for (const path of ["/brief", "/brief/deep", "/earlier", "/never"]) await cutOff.exists(path, { onChange });
    relay.refusing = true;
    relay.cut();
    await zk.create("/brief/deep", "", { recursive: true });
    await zk.delete("/brief", { recursive: true });
    relay.refusing = false;
    await cutOff.sync();
    expect(fired).toEqual(isZabra() ? ["created /brief", "created /brief/deep"] : []);
  });

  test("a watch after a zxid that no txn has begins with resync, and then misses nothing", async () => {
    const { zk } = await fixture.scene();
    const events = await zk.watch("/", { recursive: true, afterZxid: zk.lastZxid + (1n << 40n) });
    expect(await take(events, 1)).toMatchObject([{ type: "resync" }]);
    await zk.create("/new");
    expect(await take(events, 1)).toMatchObject([{ path: "/new" }]);
  });

  test("a plain and a recursive watch share a path, and a read sent right behind them displaces neither", async () => {
    const { zk } = await fixture.scene();
    await zk.create("/a/b", "", { recursive: true });
    const fired: string[] = [];
    const [deep, plain] = await Promise.all([
      zk.watch("/a", { recursive: true }),
      zk.watch("/a"),
      zk.children("/a", { onChange: ({ type }) => fired.push(type) }),
    ]);
    const [below, flat] = [await zk.watch("/", { recursive: true }), await zk.watch("/")];
    await zk.set("/a/b", "1");
    await zk.create("/a/c");
    await zk.create("/d");
    for (const events of [deep, below]) {
      const expected = [...(isZabra() ? [] : [{ type: "resync" }]), { path: "/a/b" }, { path: "/a/c" }];
      expect(await take(events, expected.length)).toMatchObject(expected);
    }
    for (const events of [plain, flat]) expect(await take(events, 1)).toMatchObject([{ type: "children" }]);
    expect(fired).toEqual(["children"]);
  });

  test("tells a watch whose request was lost what followed from a later write", async () => {
    const { zk, relayed } = await fixture.scene();
    const { relay, cutOff } = await relayed();
    relay.losesReplies = true;
    const earlier = Promise.allSettled([cutOff.create("/earlier")]);
    const watching = cutOff.watch("/", { recursive: true });
    const later = Promise.allSettled([cutOff.create("/question")]);
    await waitFor(() => zk.exists("/question"), "the question");
    await zk.create("/answer");
    relay.cut();
    relay.losesReplies = false;
    const [events] = await Promise.all([watching, earlier, later]);
    await zk.create("/end");
    const expected = isZabra() ? [{ path: "/question" }, { path: "/answer" }] : [{ type: "resync" }];
    for (const event of [...expected, { path: "/end" }]) expect((await events.next()).value).toMatchObject(event);
  });

  test("starts a watch after a zxid, or says that it cannot", async () => {
    const { zk } = await fixture.scene();
    const afterZxid = (await zk.create("/old")).stat.czxid;
    await zk.create("/missed");
    const events = await zk.watch("/", { recursive: true, afterZxid });
    await zk.create("/new");
    expect(await take(events, 2)).toMatchObject([
      isZabra() ? { path: "/missed" } : { type: "resync" },
      { path: "/new" },
    ]);
    await expect(zk.watch("/", { afterZxid: -1n })).rejects.toMatchObject({ code: "BadArguments" });
  });

  test("restores auth and watches, and reports what happened while it was away", async () => {
    const { zk, relayed } = await fixture.scene();
    const { relay, cutOff } = await relayed();
    await cutOff.addAuth("digest", "ann:pw");
    await cutOff.create("/mine", "m", { acl: [acl.creator()] });
    await cutOff.create("/data");
    const fired: string[] = [];
    const onChange = ({ type, path }) => fired.push(`${type} ${path}`);
    await cutOff.get("/data", { onChange });
    await cutOff.get("/mine", { onChange });
    await cutOff.exists("/new", { onChange });
    await cutOff.children("/", { onChange });
    const lasting = await cutOff.watch("/later");
    relay.refusing = true;
    relay.cut();
    await untilState(cutOff, "disconnected");
    await zk.set("/data", "1");
    await zk.create("/new");
    await zk.create("/later");
    const queued = cutOff.get("/mine");
    relay.refusing = false;
    expect((await queued).data.toString()).toBe("m");
    expect(fired.sort()).toEqual(["changed /data", "children /", "created /new"]);
    await zk.delete("/later");
    expect(await take(lasting, 2)).toMatchObject([{ type: isZabra() ? "created" : "resync" }, { type: "deleted" }]);
  });

  test("restores more watches than fit in one packet", async () => {
    const { zk, relayed } = await fixture.scene();
    const { relay, cutOff } = await relayed();
    const paths = Array.from({ length: 1200 }, (_, index) => `/${index}`.padEnd(1000, "x"));
    const fired: string[] = [];
    await Promise.all(paths.map((path) => cutOff.exists(path, { onChange: (event) => fired.push(event.path) })));
    relay.cut();
    await zk.create(paths[1199]);
    await waitFor(() => fired.length > 0);
    expect(fired).toEqual([paths[1199]]);
  });

  test("declares its session lost when the network stays silent, and fails all that waits", async () => {
    const { relay, cutOff } = await (await fixture.scene()).relayed({ sessionTimeoutMs: 1500 });
    const watching = expect((await cutOff.watch("/")).next()).rejects.toBeInstanceOf(SessionExpiredError);
    relay.silent = true;
    await expect(cutOff.get("/")).rejects.toBeInstanceOf(SessionExpiredError);
    await watching;
    expect([cutOff.state, cutOff.signal.aborted]).toEqual(["expired", true]);
  });

  test("learns that the servers have expired its session", async () => {
    const { zk, another } = await fixture.scene();
    const doomed = await another();
    await doomed.create("/e", "", { ephemeral: true });
    await fixture.control.expireSession(doomed);
    await expect(doomed.get("/")).rejects.toBeInstanceOf(SessionExpiredError);
    await zk.sync();
    expect(await zk.exists("/e")).toBeNull();
  });

  test("moves to the servers that setServers names", async () => {
    const { relay, cutOff } = await (await fixture.scene()).relayed();
    cutOff.setServers(fixture.servers.member(2).address);
    relay.cut();
    await cutOff.get("/");
    expect(cutOff.server).toBe(fixture.servers.member(2).address);
  });

  test("keeps its session, ephemerals and acknowledged writes when the leader is killed", async () => {
    const zk = await (await fixture.scene()).roaming();
    const { sessionId } = zk;
    await zk.create("/e", "", { ephemeral: true });
    const acknowledged: string[] = [];
    let writing = true;
    const writer = (async () => {
      for (let index = 0; writing; index++) {
        await zk.create(`/n${index}`).then(
          () => acknowledged.push(`n${index}`),
          (error) => expect(error).toBeInstanceOf(ConnectionLossError),
        );
      }
    })();
    await waitFor(() => acknowledged.length > 5);
    const killed = await fixture.control.killLeader();
    const before = acknowledged.length;
    await waitFor(() => acknowledged.length > before + 5);
    writing = false;
    await writer;
    await fixture.control.restartServer(killed.id);
    const present = new Set(await zk.children("/"));
    expect(["e", ...acknowledged].filter((name) => !present.has(name))).toEqual([]);
    expect(zk.sessionId).toBe(sessionId);
  });
}
