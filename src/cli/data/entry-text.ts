import { printable } from "../../node/log.ts";
import type { Entry, Fields, Value } from "./entries.ts";

const SHOWN_DATA_CHARACTERS = 100;
const NEEDS_QUOTES = /^$|[\s"=\\,[\]{}]/;

/** JSON lets these through, and a terminal or a reader of lines may act on them. */
const UNSAFE_IN_JSON = /[\x7f-\x9f\u2028\u2029]/g;

export function entryJson(entry: Entry): string {
  return JSON.stringify(entry).replace(
    UNSAFE_IN_JSON,
    (text) => `\\u${text.charCodeAt(0).toString(16).padStart(4, "0")}`,
  );
}

/** One line, with only the start of long data. */
export function entryText({ type, ...fields }: Entry): string {
  return printable(`${type} ${fieldsText(fields)}`);
}

function fieldsText(fields: Fields): string {
  return Object.entries(fields)
    .filter(([, value]) => value !== undefined)
    .map(([name, value]) => `${name}=${valueText(name.startsWith("data") ? shortened(value) : value)}`)
    .join(" ");
}

function shortened(value: Value): Value {
  const isLong = typeof value === "string" && value.length > SHOWN_DATA_CHARACTERS;
  return isLong ? `${value.slice(0, SHOWN_DATA_CHARACTERS)}...` : value;
}

function valueText(value: Value): string {
  if (Array.isArray(value)) return `[${value.map(valueText).join(", ")}]`;
  if (typeof value === "object" && value !== null) return `{${fieldsText(value as Fields)}}`;
  return typeof value === "string" && NEEDS_QUOTES.test(value) ? JSON.stringify(value) : String(value);
}
