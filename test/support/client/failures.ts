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
