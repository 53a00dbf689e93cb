/** The fields that requests and txns are made of. `operations.ts` says which each has. */

import type { Reader, Writer } from "./jute.ts";
import { readAcl, readString, writeAcl, writeString } from "./records.ts";
import { Span } from "./span.ts";

interface Codec {
  read(body: Reader): unknown;
  write(out: Writer, value: never): unknown;
  /** The property of the plain object, where that is not the field's own name. Null for none. */
  readonly key?: string | null;
}

const STRING: Codec = { read: readString, write: writeString };
const NULLABLE_STRING: Codec = { ...STRING, read: (body) => body.nullableString() };
const BUFFER: Codec = { read: (body) => body.buffer(), write: (out, value) => out.buffer(value) };
const BOOLEAN: Codec = { read: (body) => body.boolean(), write: (out, value) => out.boolean(value) };
const INT: Codec = { read: (body) => body.int(), write: (out, value) => out.int(value ?? 0) };
const LONG: Codec = { read: (body) => body.long(), write: (out, value) => out.long(value ?? -1n) };
const PATHS: Codec = { read: (body) => body.vector(readString), write: (out, value) => out.vector(value, writeString) };

/** The first form of the create txn ends before it. ZooKeeper reads no later kind of create without it. */
const readParentCversion = (body: Reader): number => (body.remaining === 0 ? -1 : body.int());

const CODECS = {
  ...{ path: STRING, data: BUFFER, version: INT, flags: INT, ttlMs: LONG, ephemeral: BOOLEAN },
  acl: { read: (body) => body.vector(readAcl), write: (out, value) => out.vector(value, writeAcl) },
  parentCversion: INT,
  parentCversionIfAny: { ...INT, key: "parentCversion", read: readParentCversion },
  ...{ timeoutMs: INT, code: INT, watch: BOOLEAN, mode: INT, relativeZxid: LONG },
  ...{ joining: NULLABLE_STRING, leaving: NULLABLE_STRING, members: NULLABLE_STRING, fromVersion: LONG },
  ...{ authType: { ...INT, key: null }, scheme: STRING, credential: BUFFER, token: BUFFER },
  dataWatches: { ...PATHS, key: "data" },
  existWatches: { ...PATHS, key: "exist" },
  childWatches: { ...PATHS, key: "child" },
  persistentWatches: { ...PATHS, key: "persistent" },
  recursiveWatches: { ...PATHS, key: "recursive" },
} satisfies Record<string, Codec>;

export type Layout = readonly (keyof typeof CODECS)[];

/** Adds the fields to a plain object. Buffers are views of the reader's bytes. Throws DecodeError. */
export function readFields(layout: Layout, body: Reader, into: Record<string, unknown>): unknown {
  for (const field of layout) {
    const { read, key = field }: Codec = CODECS[field];
    const value = read(body);
    if (key !== null) into[key] = value;
  }
  return into;
}

export function writeFields(layout: Layout, out: Writer, from: object): Writer {
  for (const field of layout) {
    const { write, key = field }: Codec = CODECS[field];
    write(out, from[key as keyof object]);
  }
  return out;
}

/** The fields of a write or a txn, left where they lie, so that the hot paths make no object. Owners reuse one. */
export class Fields {
  readonly path = new Span();
  readonly data = new Span();
  readonly acl = new Span();
  version = 0;
  flags = 0;
  parentCversion = 0;
  timeoutMs = 0;
  code = 0;
  /** This field and the next are reset by each `read`. The others keep their value if the layout lacks them. */
  ttlMs = -1;
  ephemeral = false;

  /** Throws DecodeError. */
  read(layout: Layout, body: Reader): this {
    this.ttlMs = -1;
    this.ephemeral = false;
    // An iterator would be most of the cost until V8 has compiled this, and a large multi may be the first to need it.
    for (let index = 0; index < layout.length; index++) {
      const field = layout[index] as Layout[number];
      if (field === "path") this.path.read(body);
      else if (field === "data") this.data.read(body);
      else if (field === "version") this.version = body.int();
      else if (field === "acl") this.acl.readAcl(body);
      else if (field === "flags") this.flags = body.int();
      else if (field === "ephemeral") this.ephemeral = body.boolean();
      else if (field === "parentCversionIfAny") this.parentCversion = readParentCversion(body);
      else if (field === "parentCversion") this.parentCversion = body.int();
      else if (field === "ttlMs") this.ttlMs = body.longNumber();
      else if (field === "timeoutMs") this.timeoutMs = body.int();
      else if (field === "code") this.code = body.int();
      else CODECS[field].read(body);
    }
    return this;
  }
}
