/** An answer is made lazily, piece by piece, so that a long one never holds up the server. */

const SLICE_CHARACTERS = 64 * 1024;
const SLICE_PIECES = 2048;

/** A long computation. Each empty piece is a chance to pause. */
export type Work<Result> = Generator<"", Result>;

/** In a list, or among the entries of a LazyObject, undefined is left out and is a chance to pause. */
export type Json = null | boolean | number | bigint | string | Iterable<Json | undefined> | LazyObject | JsonObject;

/** Undefined leaves the key out. */
export interface JsonObject {
  readonly [key: string]: Json | undefined;
}

export class LazyObject {
  constructor(
    readonly entries: Iterable<readonly [key: string | bigint | number, value: Json | undefined] | undefined>,
  ) {}
}

/** Joins pieces into what one turn of the event loop may make. The last slice is the return value. */
export function* slices(pieces: Iterable<string>): Generator<string, string> {
  let slice = "";
  let count = 0;
  for (const piece of pieces) {
    slice += piece;
    if (slice.length < SLICE_CHARACTERS && ++count < SLICE_PIECES) continue;
    yield slice;
    slice = "";
    count = 0;
  }
  return slice;
}

/** Laid out as Jackson does it, since probes grep for `"error" : null`. Longs keep all their digits. */
export function* jsonPieces(value: Json, indent = ""): Generator<string> {
  if (typeof value === "bigint") {
    yield String(value);
  } else if (value === null || typeof value !== "object") {
    yield JSON.stringify(value);
  } else if (Symbol.iterator in value) {
    let separator = "[ ";
    for (const item of value as Iterable<Json | undefined>) {
      if (item === undefined) {
        yield "";
        continue;
      }
      yield separator;
      yield* jsonPieces(item, indent);
      separator = ", ";
    }
    yield separator === ", " ? " ]" : "[ ]";
  } else {
    let separator = "{";
    for (const entry of value instanceof LazyObject ? value.entries : Object.entries(value)) {
      const [key, item] = entry ?? [];
      if (item === undefined) {
        yield "";
        continue;
      }
      yield `${separator}\n${indent}  ${JSON.stringify(String(key))} : `;
      yield* jsonPieces(item, `${indent}  `);
      separator = ",";
    }
    yield separator === "," ? `\n${indent}}` : "{ }";
  }
}

export function* mapLazily<Item, Result>(items: Iterable<Item>, change: (item: Item) => Result): Generator<Result> {
  for (const item of items) yield change(item);
}

/** The path of a watch is not validated, and must not forge a line or steer a terminal. */
export function oneLine(text: string): string {
  return text.replace(/[\p{Cc}\u2028\u2029]/gu, (each) => `\\u${each.charCodeAt(0).toString(16).padStart(4, "0")}`);
}

export function settingLines(settings: Readonly<Record<string, string | number>>, separator = "="): string[] {
  return Object.entries(settings).map(([key, value]) => `${key}${separator}${oneLine(String(value))}\n`);
}

/** ZooKeeper rounds a mean to four places. */
export function rounded(mean: number): number {
  return Number(mean.toFixed(4));
}

/** A mean as Java prints a double: 0.0, 25.3955. */
export function meanText(mean: number): string {
  return mean.toFixed(4).replace(/0{1,3}$/, "");
}
