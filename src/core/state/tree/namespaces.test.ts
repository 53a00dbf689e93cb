import { expect, test } from "vitest";
import { Span } from "../../../protocol/span.ts";
import { MAX_COUNTED_NAMESPACES, Namespaces } from "./namespaces.ts";

const totals = (namespaces) => [...namespaces.summaries("writes")].map(([name, { total }]) => `${name} ${total}`);

test("names with one hash are counted apart, and each goes with its node", () => {
  const namespaces = new Namespaces();
  for (const path of ["/Aa", "/BB", "/C#", "/BB/x", "/", `/${"n".repeat(256)}`]) namespaces.written(Span.of(path), 10);
  namespaces.deleted(Span.of("/BB/x"));
  expect(totals(namespaces)).toEqual(["Aa 13", "BB 33", "C# 13"]);
  for (const path of ["/BB", "/C#"]) namespaces.deleted(Span.of(path));
  for (const path of ["/Aa", "/BB"]) namespaces.written(Span.of(path), 0);
  expect(totals(namespaces)).toEqual(["Aa 16", "BB 3"]);
});

test("past the limit a name is counted only once another has gone", () => {
  const namespaces = new Namespaces();
  for (let index = 0; index <= MAX_COUNTED_NAMESPACES; index++) namespaces.written(Span.of(`/${index}`), 0);
  expect(totals(namespaces)).toHaveLength(MAX_COUNTED_NAMESPACES);
  namespaces.deleted(Span.of("/0"));
  namespaces.written(Span.of("/late"), 0);
  expect(totals(namespaces).at(-1)).toBe("late 5");
});
