import { expect, onTestFinished, test } from "vitest";
import { zabra } from "../run.ts";
import { peerAddress } from "../servers.ts";
import { waitFor } from "../wait.ts";
import { type Fixture, untilState } from "./fixture.ts";
import { Relay } from "./relay.ts";

export function testMembership(fixture: Fixture) {
  const status = () => zabra(["status", "--server", fixture.servers.connectString, "--json"]);

  test("status shows each member's role, epoch and lag", async () => {
    const { zk } = await fixture.scene();
    const leader = await fixture.control.leader();
    const { code, stdout } = await status();
    const epoch = Number((await zk.get("/")).stat.czxid >> 32n);
    expect([code, JSON.parse(stdout)]).toEqual([
      0,
      fixture.servers.members.map(({ id, address }) => ({
        server: address,
        role: id === leader.id ? "leader" : "follower",
        epoch,
        zxid: expect.stringMatching(new RegExp(`^0x${epoch.toString(16)}[0-9a-f]{8}$`)),
        lag: expect.any(Number),
        connections: expect.any(Number),
      })),
    ]);
  });

  test("a server without a quorum serves reads to those who ask, who then move to one that writes", async () => {
    const { zk, another } = await fixture.scene();
    await zk.create("/kept", "k");
    await zk.close();
    for (const member of fixture.servers.members) {
      await member.kill();
      // Without them ZooKeeper's read-only server can open no session.
      member.configure({ localSessionsEnabled: true, localSessionsUpgradingEnabled: true });
    }
    await fixture.servers.member(1).start();
    await fixture.servers.member(1).waitForMode("read-only");
    const reader = await another({ readOnly: true });
    expect([reader.state, `${(await reader.get("/kept")).data}`]).toEqual(["read-only", "k"]);
    await expect(reader.set("/kept", "")).rejects.toMatchObject({ code: "NotReadOnly" });
    const shell = await zabra(["cli", "-r", "-server", fixture.servers.member(1).address, "ls", "/zookeeper"]);
    expect(shell.stdout).toBe("[config, quota]\n");
    const { code, stdout } = await status();
    expect([code, ...JSON.parse(stdout).map(({ role }) => role)]).toEqual([1, "looking", "down", "down"]);
    await fixture.servers.start();
    await untilState(reader, "connected");
    await reader.set("/kept", "written");
  });

  test("reconfig removes a member from the client, adds it from the shell, and a client follows", async () => {
    const leader = await fixture.control.leader();
    const follower = fixture.servers.member(leader.id === 3 ? 2 : 3);
    const admin = await fixture.connect(`${leader.address}/chroot`);
    await expect(admin.reconfig({ remove: [follower.id] })).rejects.toMatchObject({ code: "NoAuth" });
    await admin.addAuth("digest", "super:secret");
    await expect(admin.reconfig({ remove: [follower.id], version: 5n })).rejects.toMatchObject({ code: "BadVersion" });
    const changes: string[] = [];
    const before = await admin.getConfig({ onChange: ({ type }) => changes.push(type) });
    const after = await admin.reconfig({ remove: [follower.id] });
    expect([before, after].map(({ data }) => `${data}`.includes(`server.${follower.id}=`))).toEqual([true, false]);
    await expect.poll(() => changes, { timeout: 30_000 }).toEqual(["changed"]);
    const relay = await Relay.to(fixture.servers.member(leader.id).ports.client);
    onTestFinished(() => relay.close());
    const following = await fixture.connect(relay.address, { followMembership: true });
    // The servers may have local sessions by now, and only a session with an ephemeral node can then move.
    await following.create("/following-", "", { ephemeral: true, sequential: true });
    const version = /version=(\w+)/.exec(`${after.data}`)?.[1];
    const line = `server.${follower.id}=${peerAddress(follower)}:participant;${follower.address}`;
    const input = `addauth digest super:secret\nreconfig -v ${version} -add ${line}\nconfig -c\n`;
    const { stdout, stderr } = await zabra(["cli", "-server", leader.address], { input });
    expect([stderr, ...stdout.trimEnd().split("\n")]).toEqual(
      expect.arrayContaining([
        "",
        "Committed new configuration:",
        line,
        expect.stringContaining(` ${follower.address}`),
      ]),
    );
    // The first answer comes behind the change's event, and the second behind the reading that it set off.
    await following.sync();
    await following.sync();
    relay.close();
    await waitFor(() => following.server !== undefined && following.server !== relay.address);
  });
}
