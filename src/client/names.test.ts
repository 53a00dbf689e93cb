import { promisify } from "node:util";
import { expect, test } from "vitest";
import { SimRandom } from "../../test/sim/random.ts";
import { clientAddressesOf } from "./follow-membership.ts";
import { Names } from "./names.ts";

function namesOf(addresses: string[], seed = 1) {
  const resolve = async () => addresses.map((address) => ({ address, family: address.includes(":") ? 6 : 4 }));
  const names = new Names(new SimRandom(seed), resolve);
  const dial = async () => (await promisify(names.lookup)("zk", { all: true })).map(({ address }) => address);
  return {
    names,
    dial,
    round: async (count) => (await Promise.all(Array.from({ length: count }, dial))).map(([first]) => first),
  };
}

test("clients spread over a name's addresses, and each tries all before it repeats one", async () => {
  const firsts = { a: 0, b: 0, c: 0 };
  for (let seed = 1; seed <= 90; seed++) {
    const round = await namesOf(["a", "b", "c"], seed).round(3);
    expect(round.toSorted()).toEqual(["a", "b", "c"]);
    firsts[round[0]]++;
  }
  expect(Math.min(...Object.values(firsts))).toBeGreaterThan(15);
});

test("each dial looks the name up anew", async () => {
  const addresses = ["a", "b"];
  const { names, round } = namesOf(addresses);
  await round(1);
  addresses.splice(0, 1, "c", "d");
  expect([(await round(3)).sort(), names.serversBehind("zk")]).toEqual([["b", "c", "d"], 3]);
});

test("a server with both families counts once, and keeps the system's order", async () => {
  const { names, dial } = namesOf(["::1", "127.0.0.1"]);
  expect([await dial(), await dial()]).toEqual(Array(2).fill(["::1", "127.0.0.1"]));
  expect(names.serversBehind("zk")).toBe(1);
});

test("a membership gives each member's address for clients", () => {
  const config = [
    "server.1=a:2888:3888:participant;0.0.0.0:2181",
    "server.2=b:2888:3888:observer;front:2182",
    "server.3=[fd00::3]:2888:3888:participant;[0:0:0:0:0:0:0:0]:2183",
    "server.4=d:2888:3888:participant",
    "version=100000000",
  ].join("\n");
  const shown = (port?: number) => clientAddressesOf(config, port).map(({ host, port }) => `${host} ${port}`);
  expect(shown()).toEqual(["a 2181", "front 2182", "fd00::3 2183"]);
  expect(shown(2281)).toEqual(["a 2281", "front 2281", "fd00::3 2281", "d 2281"]);
});
