import { expect, test } from "vitest";
import { parseConnectString } from "./connect-string.ts";

test("reads names, IPv6, default ports, stray blanks and a chroot", () => {
  expect(parseConnectString(" a:1, [::1]:2 ,b,/app/x\n")).toEqual({
    addresses: [
      { host: "a", port: 1 },
      { host: "::1", port: 2 },
      { host: "b", port: 2181 },
    ],
    chroot: "/app/x",
  });
  expect(parseConnectString("a/").chroot).toBe("");
});

test("shows the right form of a string that gives each server a chroot", () => {
  expect(() => parseConnectString("a:2181/app, b:2181/app")).toThrow('as in "a:2181,b:2181/app"');
});

test.each(["a/app,b", "", "/app", "a:0", "a:65536", "a:b", "::1", "a b", "a/x/", "zk://a:1"])("refuses %j", (text) => {
  expect(() => parseConnectString(text)).toThrow(/BadArguments: connect string/);
});
