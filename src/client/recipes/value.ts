import { isDeepStrictEqual } from "node:util";
import { messageOf } from "../../base/assert.ts";
import type { Client } from "../client.ts";
import { errorOf, hasCode, ignoring } from "../errors.ts";
import { retrying } from "../retrying.ts";
import { type Live, type LiveOptions, LiveValue, warn } from "./live.ts";

interface Issue {
  readonly message: string;
  readonly path?: readonly (PropertyKey | { readonly key: PropertyKey })[] | undefined;
}

type Verdict<T> = { readonly value: T; readonly issues?: undefined } | { readonly issues: readonly Issue[] };

/** The part of Standard Schema that is used here. Zod, Valibot and ArkType have it. */
export interface Schema<T> {
  readonly "~standard": { readonly validate: (value: unknown) => Verdict<T> | Promise<Verdict<T>> };
}

const UTF8 = new TextDecoder("utf-8", { fatal: true });

/**
 * The node's JSON, as the schema gives it back. A missing or empty node is undefined to the schema, which may have a
 * default. It rejects if the first value is bad.
 */
export async function watchValue<T>(
  zk: Client,
  path: string,
  schema: Schema<T>,
  { signal, onError = warn }: LiveOptions = {},
): Promise<Live<T>> {
  if (!schema?.["~standard"]) throw errorOf("BadArguments", { path, reason: "the schema is no Standard Schema" });
  const events = await zk.watch(path, { signal });
  /** Every txn up to here is in what was last read. */
  let readZxid = 0n;
  let good: { data: Buffer | undefined; value: T } | undefined;
  const read = async (): Promise<T> => {
    const node = await retrying(() => zk.get(path, { signal }), signal).catch(ignoring("NoNode"));
    signal?.throwIfAborted();
    readZxid = node?.stat.mzxid ?? readZxid;
    // The bytes are compared, since what a schema makes of them may hide its contents in private fields.
    if (!good || !isDeepStrictEqual(node?.data, good.data)) {
      good = { data: node?.data, value: await validate(path, schema, node?.data) };
    }
    return good.value;
  };
  async function* updates(): AsyncGenerator<T> {
    for await (const event of events) {
      if (event.type === "children" || (event.type !== "resync" && event.zxid && event.zxid <= readZxid)) continue;
      try {
        yield await read();
      } catch (error) {
        if (signal?.aborted || !hasCode(error, "MarshallingError", "NoAuth")) throw error;
        queueMicrotask(() => onError(error));
      }
    }
  }
  try {
    return new LiveValue(await read(), updates(), () => events.close());
  } catch (error) {
    events.close();
    throw error;
  }
}

async function validate<T>(path: string, schema: Schema<T>, data: Buffer | undefined): Promise<T> {
  const json = data?.length ? parseJson(path, data) : undefined;
  let verdict: Verdict<T>;
  try {
    verdict = await schema["~standard"].validate(json);
  } catch (error) {
    verdict = { issues: [{ message: messageOf(error) }] };
  }
  if (!verdict.issues) return verdict.value;
  const subject = json !== undefined ? "the value" : data ? "an empty node" : "a missing node";
  const reason = `the schema refuses ${subject}: ${verdict.issues.map(issueText).join("; ")}`;
  throw errorOf("MarshallingError", { path, reason });
}

function issueText({ message, path = [] }: Issue): string {
  const keys = path.map((step) => String(typeof step === "object" ? step.key : step));
  return keys.length > 0 ? `${keys.join(".")}: ${message}` : message;
}

export function parseJson(path: string, data: Buffer): unknown {
  try {
    return JSON.parse(UTF8.decode(data));
  } catch {
    // The parser's own message quotes the text, which may hold a secret.
    throw errorOf("MarshallingError", { path, reason: "the data is not JSON in UTF-8" });
  }
}
