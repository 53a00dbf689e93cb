import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { SimClock } from "../../../test/sim/clock.ts";
import { SimDisk } from "../../../test/sim/disk.ts";
import { SimRandom } from "../../../test/sim/random.ts";
import { changeFilesNow } from "../../base/files.ts";
import { loadConfig } from "./load.ts";
import { MembershipError } from "./member.ts";
import { Membership } from "./membership.ts";
import { MembershipFiles } from "./membership-files.ts";
import { changeMembership } from "./reconfig.ts";

const line = (id) => `server.${id}=h${id}:2888:3888;2181`;
const lines = (...ids) => ids.map(line).join("\n");
const THREE = Membership.parse(lines(1, 2, 3));

describe("text", () => {
  test.each([
    ["a:1:2", "a:1:2:participant"],
    ["a:1:2:OBSERVER;3", "a:1:2:observer;0.0.0.0:3"],
    ["a:1:2;b:3", "a:1:2:participant;b:3"],
    ["[::1]:1:2;[::]:3", "[0:0:0:0:0:0:0:1]:1:2:participant;[0:0:0:0:0:0:0:0]:3"],
  ])("%s is written as Java writes it", (given, written) => {
    expect(String(Membership.parse(`server.1=${given}\nversion=10000000a`))).toBe(
      `server.1=${written}\nversion=10000000a`,
    );
  });

  test("members are listed in the order of Java's HashMap", () => {
    expect(String(Membership.parse(lines(1, 15, 16))).match(/(?<=server\.)\d+/g)).toEqual(["16", "1", "15"]);
  });

  test.each([
    ["server.1=a:1", "is not of the form"],
    ["server.1=::1:1:2", "is not of the form"],
    ["server.1=a:1:1", "must differ"],
    ["server.1=a:1:65536", "is not a port"],
    ["server.1=a:1:2:leader", "neither participant nor observer"],
    ["server.x=a:1:2", "is not a whole number"],
    ["server.1=a:1:2\nserver.01=b:1:2", "listed twice"],
    [`${lines(1, 2)}\ngroup.1=1`, "must be in a group"],
    [`${lines(1, 2)}\ngroup.1=1:2\ngroup.2=2`, "in two groups"],
    [`${lines(1)}\ngroup.1=1\nweight.1=0`, "no voter has any weight"],
    [lines(...Array(256).keys()), "more than 255"],
  ])("refusal %#", (text, cause) => expect(() => Membership.parse(text)).toThrow(cause));
});

describe("quorums", () => {
  test("a majority of the voters, among whom observers and strangers do not count", () => {
    const membership = Membership.parse(`${lines(1, 2, 3, 4)}\nserver.5=e:1:2:observer`);
    expect(
      [
        [1, 2, 3],
        [1, 2],
        [1, 2, 5, 6],
      ].map((ids) => membership.isQuorum(ids)),
    ).toEqual([true, false, false]);
  });

  test("most of the weight in most of the groups", () => {
    const membership = Membership.parse(
      `${lines(1, 2, 3, 4, 5, 6, 7, 8, 9)}\ngroup.1=1:2:3\ngroup.2=4:5:6\ngroup.3=7:8:9`,
    );
    expect(
      [
        [1, 2, 4, 5],
        [1, 2, 3, 4, 7],
      ].map((ids) => membership.isQuorum(ids)),
    ).toEqual([true, false]);
  });

  test("whatever the groups and weights, no two disjoint sets are both quorums, and the text reads back", () => {
    const member = fc.record({ group: fc.nat(3), weight: fc.nat(4), side: fc.boolean() });
    const ensembles = fc
      .array(member, { minLength: 1, maxLength: 9 })
      .filter((all) => all.some(({ weight }) => weight > 0));
    fc.assert(
      fc.property(ensembles, (members) => {
        const idsWhere = (holds) => [...members.keys()].filter((id) => holds(members[id]));
        const groups = [...new Set(members.map(({ group }) => group))];
        const membership = Membership.parse(
          [
            ...members.map(({ weight }, id) => `${line(id)}\nweight.${id}=${weight}`),
            ...groups.map((group) => `group.${group}=${idsWhere((member) => member.group === group).join(":")}`),
          ].join("\n"),
        );
        const sides = [true, false].map((side) => idsWhere((member) => member.side === side));
        const verdicts = sides.map((ids) => membership.isQuorum(ids));
        expect(verdicts).not.toEqual([true, true]);
        expect(membership.isQuorum(sides.flat())).toBe(true);
        const again = Membership.parse(String(membership));
        expect(String(again)).toBe(String(membership));
        expect(sides.map((ids) => again.isQuorum(ids))).toEqual(verdicts);
      }),
      { seed: 3, numRuns: 300 },
    );
  });
});

describe("reconfig", () => {
  const change = (request, standaloneEnabled = true, current = THREE.withVersion(5n)) =>
    changeMembership(
      current,
      { joining: null, leaving: null, members: null, ...request },
      { standaloneEnabled, clientAddress: { host: "", port: 2181 } },
    );

  test.each([
    [{ joining: `${line(4)}, ${line(5)}`, leaving: "1,9" }, [2, 3, 4, 5]],
    [{ joining: "4=h4:2888:3888;2181" }, [1, 2, 3, 4]],
    [{ joining: "server.3=h3:2888:3888:observer;2181" }, [1, 2]],
    [{ members: `${line(7)},${line(8)}` }, [7, 8]],
  ])("%j", (request, voters) => expect(change(request)).toMatchObject({ voters, version: 5n }));

  test.each([
    [{ leaving: "1,2" }, "at least 2"],
    [{ leaving: "one" }, "not a whole number"],
    [{ joining: `${line(4)},4=h5:2888:3888;2181` }, "server.4: it is listed twice"],
    [{ members: `${line(1)},${line(2)},server.2=h3:2888:3888;2181` }, "server.2: it is listed twice"],
    [{ joining: "h4:2888:3888" }, "not of the form"],
    [{ joining: "server.4=h4:2888:3888" }, "needs a client port"],
    [{ joining: "server.4=H1:3888:4888;2181" }, "server.1 already has h1:3888"],
    [{ members: "tickTime=1" }, "only server.N"],
  ])("%j is refused", (request, cause) => {
    expect(() => change(request)).toThrow(MembershipError);
    expect(() => change(request)).toThrow(cause);
  });

  test("one voter may remain only with standaloneEnabled=false", () => {
    expect(change({ leaving: "1,2" }, false).voters).toEqual([3]);
    expect(() => change({ leaving: "1,2,3" }, false)).toThrow("at least 1");
  });

  test("groups allow no incremental change", () => {
    const grouped = Membership.parse(`${lines(1, 2, 3)}\ngroup.1=1:2:3`);
    expect(() => change({ leaving: "3" }, true, grouped)).toThrow("whole new membership");
  });
});

describe("files", () => {
  const FILE = "/conf/zoo.cfg";
  const KEPT = "# mine\ndataDir=/data\ninitLimit = 10\nsyncLimit=5\n";
  const FOUR = Membership.parse(lines(1, 2, 3, 4)).withVersion(0x100000005n);
  const FIVE = Membership.parse(lines(1, 2, 3, 4, 5)).withVersion(0x100000009n);

  function prepare(seed = 1) {
    const disk = new SimDisk(new SimClock(), new SimRandom(seed));
    for (const directory of ["/conf", "/data"]) disk.makeDirectory(directory);
    disk.writeFile("/data/myid", "1");
    disk.writeFile(FILE, `${KEPT}clientPort=2181\npeerType=participant\n${lines(1, 2, 3)}\n`);
    const load = () => loadConfig(FILE, {}, disk, "/").config;
    return { disk, load, files: new MembershipFiles(load(), disk) };
  }

  test("a commit moves the members into a dynamic file and keeps the rest of zoo.cfg as it was", () => {
    const { disk, load, files } = prepare();
    changeFilesNow(disk, files.savingCommitted(FOUR));
    expect(String(disk.readFile(FILE)).trim().split(/\n+/)).toEqual([
      ...KEPT.trim().split("\n"),
      `dynamicConfigFile=${FILE}.dynamic.100000005`,
    ]);
    expect(String(load().membership)).toBe(String(FOUR));
    expect(load().clientAddress.port).toBe(2181);
  });

  test("a proposal outlives earlier commits, and goes with its own", () => {
    const { disk, load, files } = prepare();
    changeFilesNow(disk, files.savingProposed(FIVE));
    changeFilesNow(disk, files.savingCommitted(FOUR));
    expect(String(load().proposedMembership)).toBe(String(FIVE));
    changeFilesNow(disk, files.savingCommitted(FIVE));
    expect(load().proposedMembership).toBeUndefined();
  });

  test("a proposal is remembered even before zoo.cfg has a dynamic file", () => {
    const { disk, load, files } = prepare();
    changeFilesNow(disk, files.savingProposed(FOUR));
    expect(String(load().proposedMembership)).toBe(String(FOUR));
  });

  test("a power cut at any step of a commit leaves the new membership, or the old with the new one pending", () => {
    const seen = new Set();
    for (let step = 0; step < 100; step++) {
      const { disk, load, files } = prepare(step);
      changeFilesNow(disk, files.savingCommitted(FOUR));
      changeFilesNow(disk, files.savingProposed(FIVE));
      disk.crashAfter(step % 20);
      try {
        changeFilesNow(disk, files.savingCommitted(FIVE));
      } catch {
        expect(disk.crashed).toBe(true);
      }
      const finished = !disk.crashed;
      disk.losePower();
      const { membership, proposedMembership } = load();
      if (finished) expect(String(membership)).toBe(String(FIVE));
      if (String(membership) !== String(FIVE))
        expect([membership, proposedMembership].map(String)).toEqual([FOUR, FIVE].map(String));
      seen.add(membership.version);
    }
    expect(seen.size).toBe(2);
  });
});
