import { expect, test } from "vitest";
import { isLoopback, isWildcard, javaAddressText, parseHost } from "./hosts.ts";

test("wildcards and loopback addresses are told from names that look like them", () => {
  const wildcards = ["", "0.0.0.0", "::", "0:0:0:0:0:0:0:0"];
  const loopbacks = ["LocalHost", "127.0.0.1", "127.255.249.10", "::1"];
  const others = ["127.0.0.256", "127.0.0.01", "127.0.0.1.example", "127.1", "10.0.0.0", "fe80::1", "a:b"];
  const hosts = [...wildcards, ...loopbacks, ...others];
  expect(hosts.filter(isWildcard)).toEqual(wildcards);
  expect(hosts.filter(isLoopback)).toEqual(loopbacks);
});

test("a host has one spelling, and prints as in Java", () => {
  const texts = ["[0:0::1]", "::ffff:10.0.0.1", "zoo-1.example", "1::2::3"];
  expect(texts.map(parseHost)).toEqual(["::1", "10.0.0.1", "zoo-1.example", undefined]);
  expect(["::1", "zoo"].map((host) => javaAddressText({ host, port: 1 }))).toEqual(["[0:0:0:0:0:0:0:1]:1", "zoo:1"]);
});
