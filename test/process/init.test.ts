import { expect, test } from "vitest";
import { startLocked } from "../support/locked.ts";

test("the members of `zabra init` serve its operator", async () => {
  const locked = await startLocked();
  expect(await (await locked.connect()).whoAmI()).toContainEqual({ scheme: "x509", user: "CN=admin" });
  expect(await locked.zabra(["cli", "ls", "/"])).toMatchObject({ code: 0, stdout: "[zookeeper]\n" });
});
