import { describe } from "vitest";
import type { Kind } from "../servers.ts";
import { testEveryday } from "./everyday.ts";
import { testFailures } from "./failures.ts";
import { Fixture } from "./fixture.ts";
import { testMembership } from "./membership.ts";
import { testOperations } from "./operations.ts";
import { testLoweredLimit, testQueue } from "./queue.ts";
import { testLocks, testViews } from "./recipes.ts";
import { testSecurity } from "./security.ts";
import { testServiceRecipes } from "./service.ts";

/** The client's and the recipes' tests. They are the same for both kinds of server. */
export function describeClient(kind: Kind) {
  describe(`on three ${kind} servers`, () => {
    const fixture = new Fixture(kind);
    describe("the client", () => testOperations(fixture));
    describe("the client under faults", () => testFailures(fixture));
    describe("locks", () => testLocks(fixture));
    describe("election, group and cache", () => testViews(fixture));
    describe("the work queue", () => testQueue(fixture));
    describe("a lowered jute.maxbuffer", () => testLoweredLimit(kind));
    describe("what a service needs", () => testServiceRecipes(fixture));
    describe("everyday needs", () => testEveryday(fixture));
    describe("TLS and SASL", () => testSecurity(fixture));
    describe("a changing ensemble", () => testMembership(fixture));
  });
}
