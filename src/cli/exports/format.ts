/** The lines of an export: a header, a line for each node in depth-first order, and an end. Each is a JSON object. */

import { isUtf8 } from "node:buffer";
import { crc32 } from "node:zlib";
import { safeJson } from "../../base/safe-text.ts";
import { NODE_KINDS, type NodeKind } from "../../protocol/node-kind.ts";
import { pathProblem } from "../../protocol/paths.ts";
import type { Acl } from "../../protocol/records.ts";
import { aclText, PERMISSION_LETTERS } from "../shell/format.ts";

export const FORMAT = "zabra-export";
export const FORMAT_VERSION = 1;

const FIELDS = new Set(["path", "data", "base64", "acl", "kind", "ttlMs", "nextSequence", "check"]);
const MAX_TTL_MS = 2 ** 40 - 1;
const MAX_SEQUENCE = 2 ** 31 - 1;

/** The check covers these in their escaped spelling. */
const ESCAPED_FOR_CHECK = /[\x7f-\x9f\u2028\u2029]/g;

export interface ExportedNode extends NodeKind {
  readonly path: string;
  readonly data: Buffer | null;
  readonly acl: readonly Acl[];
  /** The number that its next sequential child would get, unless that is 0. */
  readonly nextSequence?: number;
}

/** Why a line cannot be read. */
export class LineError extends Error {}

export function headerLine(facts: Readonly<Record<string, string | boolean>>): string {
  return `${JSON.stringify({ format: FORMAT, version: FORMAT_VERSION, ...facts })}\n`;
}

export function endLine(nodes: number): string {
  return `${JSON.stringify({ end: true, nodes })}\n`;
}

export function nodeLine(node: ExportedNode): string {
  const content = contentOf(node);
  return `${safeJson(content).slice(0, -1)},"check":"${checkOf(content)}"}\n`;
}

/** Throws LineError. The check covers the values and not their spelling, so a line may pass through `jq`. */
export function nodeOf(fields: Readonly<Record<string, unknown>>): ExportedNode {
  const { path, data, base64, acl, kind: named = "persistent", ttlMs, nextSequence, check } = fields;
  const unknown = Object.keys(fields).find((name) => !FIELDS.has(name));
  if (unknown !== undefined) throw new LineError(`it has the unknown field ${JSON.stringify(unknown)}`);
  if (typeof path !== "string") throw new LineError('it has no "path"');
  const problem = pathProblem(path);
  if (problem) throw new LineError(problem);
  if (!Array.isArray(acl) || acl.length === 0) throw new LineError('"acl" must be a list with at least one entry');
  const kind = NODE_KINDS.find((each) => each === named);
  if (!kind) throw new LineError(`"kind" must be one of ${NODE_KINDS.join(", ")}`);
  if ((kind === "ttl") !== (ttlMs !== undefined)) throw new LineError('"ttlMs" and the kind "ttl" go together');
  const node = {
    path,
    data: bytesOf(data, base64),
    acl: acl.map(aclEntryOf),
    kind,
    ttlMs: countOf(ttlMs, "ttlMs", MAX_TTL_MS),
    nextSequence: countOf(nextSequence, "nextSequence", MAX_SEQUENCE),
  };
  if (check !== undefined && check !== checkOf(contentOf(node))) {
    throw new LineError('it does not match its "check". If you changed the line on purpose, remove that field');
  }
  return node;
}

/** The number that the server put at the end of a sequential node's name. NaN if it has no such end. */
export function sequenceOf(name: string): number {
  return /\d{10}$/.test(name) ? Number(name.slice(-10)) : Number.NaN;
}

/** A counter that has overflowed cannot be reached again. */
export function nextSequenceOf(counter: number): number | undefined {
  return counter > 0 && counter <= MAX_SEQUENCE ? counter : undefined;
}

/** The number that the next sequential child gets. It counts creates, while `cversion` counts deletes too. */
export function counterOf({ cversion, numChildren }: { cversion: number; numChildren: number }): number {
  return (cversion + numChildren) >>> 1;
}

/** A server shows "user:x" in place of a digest to a client that may not change the ACL. */
export function isMasked({ scheme, id }: Acl): boolean {
  return scheme === "digest" && id.endsWith(":x");
}

function contentOf({ path, data, acl, kind, ttlMs, nextSequence }: ExportedNode): string {
  const isText = data === null || isUtf8(data);
  return JSON.stringify({
    path,
    data: isText ? (data?.toString() ?? null) : undefined,
    base64: isText ? undefined : data.toString("base64"),
    acl: acl.map(aclText),
    kind: kind === "persistent" ? undefined : kind,
    ttlMs,
    nextSequence,
  }).replace(ESCAPED_FOR_CHECK, safeJson);
}

function checkOf(content: string): string {
  return crc32(content).toString(16).padStart(8, "0");
}

function bytesOf(data: unknown, base64: unknown): Buffer | null {
  if (base64 === undefined && data === null) return null;
  if (base64 === undefined && typeof data === "string") {
    if (/\p{Cs}/u.test(data)) throw new LineError('"data" has half of a surrogate pair, which UTF-8 cannot hold');
    return Buffer.from(data);
  }
  if (data !== undefined || typeof base64 !== "string") throw new LineError('it needs either "data" or "base64"');
  const bytes = Buffer.from(base64, "base64");
  // Node would skip what is not base64, and keep the rest.
  if (bytes.toString("base64") !== base64) throw new LineError('"base64" is not base64');
  return bytes;
}

function aclEntryOf(text: unknown): Acl {
  const form = /^([^:]+):(.*):(?:([cdrwa]*)|(-?\d{1,10}))$/s;
  const [, scheme, id = "", letters = "", number] = (typeof text === "string" && form.exec(text)) || [];
  if (scheme === undefined) throw new LineError("an ACL entry does not have the form scheme:id:cdrwa");
  const perms = [...letters].reduce((sum, letter) => sum | (PERMISSION_LETTERS.get(letter) ?? 0), 0);
  return { scheme, id, perms: number === undefined ? perms : Number(number) | 0 };
}

function countOf(value: unknown, name: string, most: number): number | undefined {
  if (value === undefined) return undefined;
  if (typeof value === "number" && Number.isInteger(value) && value >= 1 && value <= most) return value;
  throw new LineError(`"${name}" must be a whole number from 1 to ${most}`);
}
