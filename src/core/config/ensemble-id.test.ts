import { expect, test } from "vitest";
import { areForeign, ensembleIdText, parseEnsembleId } from "./ensemble-id.ts";

const born = { token: "a".repeat(16), epoch: 0, witnesses: [] };
const given = { token: "b".repeat(16), epoch: 7, witnesses: [1, 2, 3] };

test("different ids are of two ensembles, unless the holder of the older one was no member when the newer was made", () => {
  const foreignTo2 = (server, id, idOf2) => {
    const pair = [
      { server, id },
      { server: 2, id: idOf2 },
    ];
    expect(areForeign(pair[0], pair[1])).toBe(areForeign(pair[1], pair[0]));
    return areForeign(pair[0], pair[1]);
  };
  expect(foreignTo2(1, given, given)).toBe(false);
  expect(foreignTo2(1, undefined, given)).toBe(false);
  expect(foreignTo2(1, born, given)).toBe(true);
  expect(foreignTo2(4, born, given)).toBe(false);
  expect(foreignTo2(4, given, born)).toBe(true);
  expect(foreignTo2(4, born, { ...born, token: given.token })).toBe(true);
  const recovered = { token: "c".repeat(16), epoch: 9, witnesses: [] };
  for (const old of [born, { ...given, witnesses: [4] }]) expect(foreignTo2(4, old, recovered)).toBe(true);
});

test("an id survives as text, and anything else is no id", () => {
  for (const id of [born, given]) expect(parseEnsembleId(ensembleIdText(id))).toEqual(id);
  for (const text of ["", born.token, `${born.token} x`, 7, undefined]) expect(parseEnsembleId(text)).toBeUndefined();
});
