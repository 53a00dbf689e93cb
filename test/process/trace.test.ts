import { connect } from "node:net";
import { text } from "node:stream/consumers";
import { expect, onTestFinished, test } from "vitest";
import { zabra } from "../support/run.ts";
import { type ServersOptions, startServers } from "../support/servers.ts";

async function started(options: ServersOptions) {
  const ensemble = await startServers(options);
  onTestFinished(() => ensemble.stop());
  const leader = await ensemble.waitForLeader();
  return { leader, others: ensemble.members.filter((server) => server !== leader) };
}

const trace = (servers, ...words) => zabra(["trace", "--server", servers.map((s) => s.address).join(","), ...words]);
const stepsOf = (output, who) => [...output.matchAll(new RegExp(`\\d  ${who} +(.*)`, "g"))].map(([, what]) => what);

test("shows the caller's write on every member, and none of the writes around it", async () => {
  const { leader, others } = await started({ servers: 3, observers: 1 });
  const [first, second, observer] = others;
  const bystander = await second.connect();
  await bystander.create("/busy");
  let isTracing = true;
  const noise = (async () => {
    while (isTracing) await bystander.set("/busy", "x");
  })();
  const { code, stdout } = await trace([first, second, leader, observer], "create", "/data11", "1");
  isTracing = false;
  await noise;

  expect(code).toBe(0);
  const zxid = `0x${(await bystander.exists("/data11")).czxid.toString(16)}`;
  const [applied] = /applies it; digest 0x[\da-f]+$/m.exec(stdout);
  const follows = [`logs the proposal ${zxid}`, "has it on disk, and acks", applied];
  // A follower commits by itself, unless the leader's COMMIT comes first.
  const otherStepsOf = ({ id }) =>
    stepsOf(stdout, `follower ${id}`)
      .filter((step) => step !== `commits, on the acks of ${[id, leader.id].sort().join(" and ")}`)
      .sort();
  expect(otherStepsOf(first)).toEqual(["forwards the request to the leader", ...follows].sort());
  expect(otherStepsOf(second)).toEqual(follows.sort());
  expect(stepsOf(stdout, "observer 4")).toEqual([`is informed of ${zxid}`, applied]);
  const leads = stepsOf(stdout, `leader ${leader.id}`);
  expect(leads[0]).toBe(`proposes ${zxid}`);
  expect(leads).toEqual(expect.arrayContaining([`gets the ack of server ${second.id}`, applied]));
  expect(leads).toContainEqual(expect.stringMatching(/^commits, on the acks of [123] and [123]/));
  expect(stdout).toContain("gets the reply: Created /data11");
});

test("marks members that do not answer, and fails with the write", async () => {
  const { leader, others } = await started({ servers: 5 });
  await others[0].kill();
  await others[1].pause();
  const { code, stdout } = await trace([leader, ...others], "set", "/missing", "1");
  expect(code).toBe(1);
  expect(stdout).toContain(`${others[0].address} did not answer: ECONNREFUSED`);
  expect(stdout).toContain(`${others[1].address} did not answer: no answer`);
  const quorum = [leader, others[2], others[3]].map((server) => server.id).sort();
  expect(stdout).toContain(`commits, on the acks of ${quorum.join(" and ")}`);
  expect(stdout).toContain("Node does not exist: /missing");
});

test("needs the whitelist, and the session's password", async () => {
  const closed = (await started({ settings: { "4lw.commands.whitelist": "ruok" } })).leader;
  expect((await trace([closed], "create", "/a")).stdout).toContain("trac is not executed because it is not in the");

  const { leader } = await started({});
  const id = Buffer.alloc(8);
  id.writeBigInt64BE((await leader.connect()).sessionId);
  const socket = connect(leader.ports.client, "127.0.0.1");
  socket.write(Buffer.concat([Buffer.from("trac"), id, Buffer.alloc(16)]));
  expect(JSON.parse(await text(socket))).toEqual({ step: "refused", cause: "the session's password is wrong" });
});
