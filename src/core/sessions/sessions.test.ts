import { expect, test } from "vitest";
import { SimClock } from "../../../test/sim/clock.ts";
import { firstSessionId, zooKeepersPassword } from "./ids.ts";
import { SessionTracker } from "./tracker.ts";

test.each([
  [0x100000abcdef0000n, "6392a56db477dd0a797bc8b31d917902"],
  [-0x7e00000012345678n, "724ed853b3b4e776a71bb8a54aba82a4"],
])("the password of session %s is what java.util.Random gives", (id, password) => {
  expect(zooKeepersPassword(id).toString("hex")).toBe(password);
});

test("an id starts with its server's byte, as a signed long", () => {
  expect(firstSessionId(255, 0x1ab_0000_0001)).toBe(BigInt.asIntN(64, 0xff_ab00000001_0000n));
});

test("a session ends after its timeout and not before, and not for a pause of the server", () => {
  const clock = new SimClock();
  const expired = [];
  const tracker = new SessionTracker(clock, 100, (id) => expired.push(id));
  tracker.add(1n, 450);
  tracker.add(2n, 450);
  clock.scheduler.runFor(440);
  tracker.touch(2n, 450);
  expect(expired).toEqual([]);
  clock.scheduler.runFor(100);
  expect(expired).toEqual([1n]);
  clock.pause();
  clock.scheduler.runFor(1000);
  clock.resume();
  // It had 350 ms left when the pause began.
  clock.scheduler.runFor(340);
  expect(expired).toEqual([1n]);
  clock.scheduler.runFor(110);
  expect(expired).toEqual([1n, 2n]);
});

test("short pauses of the server give back little more than their own length", () => {
  const clock = new SimClock();
  const tracker = new SessionTracker(clock, 2000, () => {});
  tracker.add(1n, 10_000);
  let ranMs = 0;
  for (; tracker.sessions.size > 0 && ranMs < 60_000; ranMs += 1900) {
    clock.scheduler.runFor(1900);
    clock.pause();
    clock.scheduler.runFor(900);
    clock.resume();
  }
  expect(ranMs).toBeGreaterThanOrEqual(10_000);
  expect(ranMs).toBeLessThan(14_000);
});
