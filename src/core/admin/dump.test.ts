import { expect, test } from "vitest";
import { create, Rig, remove, SESSION } from "../../../test/support/store-rig.ts";
import { ephemeralPaths } from "./dump.ts";
import { jsonPieces, LazyObject } from "./output.ts";

test("a list of ephemerals leaves out those that went during its pauses, even if another node has their id", () => {
  const rig = new Rig().must(...["/a", "/b", "/c", "/d"].map((path) => create(path, "", { flags: 1 })));
  const paths = ephemeralPaths(rig.tree, SESSION);
  expect(paths.next().value).toBe("/a");
  rig.must(remove("/b"), remove("/c"), create("/lasting"));
  const pieces = [...jsonPieces(new LazyObject([undefined, ["paths", paths]]))];
  expect(JSON.parse(pieces.join(""))).toEqual({ paths: ["/d"] });
  expect(pieces.filter((piece) => piece === "")).toHaveLength(3);
});
