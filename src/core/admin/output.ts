/** An answer is made lazily, piece by piece, so that a long one never holds up the server. */

const SLICE_CHARACTERS = 64 * 1024;
const SLICE_PIECES = 2048;

/** A long computation. Each empty piece is a chance to pause. */
export type Work<Result> = Generator<"", Result>;

type Scalar = null | boolean | number | bigint | string;

/** In a list, or among the entries of a LazyObject, undefined is left out and is a chance to pause. */
export type Json = Scalar | Iterable<Json | undefined> | LazyObject | JsonObject;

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
export function* jsonPieces(value: Exclude<Json, Scalar>, indent = ""): Generator<string> {
  if (Symbol.iterator in value) {
    let separator = "[ ";
    for (const item of value as Iterable<Json | undefined>) {
      yield item === undefined ? "" : separator + scalarText(item);
      if (isNested(item)) yield* jsonPieces(item, indent);
      if (item !== undefined) separator = ", ";
    }
    yield separator === ", " ? " ]" : "[ ]";
  } else {
    const inner = `${indent}  `;
    let separator = "{";
    for (const entry of value instanceof LazyObject ? value.entries : Object.entries(value)) {
      const item = entry?.[1];
      yield item === undefined ? "" : `${separator}\n${inner}${JSON.stringify(`${entry?.[0]}`)} : ${scalarText(item)}`;
      if (isNested(item)) yield* jsonPieces(item, inner);
      if (item !== undefined) separator = ",";
    }
    yield separator === "," ? `\n${indent}}` : "{ }";
  }
}

function isNested(value: Json | undefined): value is Exclude<Json, Scalar> {
  return typeof value === "object" && value !== null;
}

/** Empty for a list or an object. A generator for each scalar would be most of a long answer's cost. */
function scalarText(value: Json): string {
  if (isNested(value)) return "";
  return typeof value === "bigint" ? String(value) : JSON.stringify(value);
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
