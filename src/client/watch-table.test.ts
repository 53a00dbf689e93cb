import { expect, test } from "vitest";
import { Code } from "../protocol/codes.ts";
import { Reader } from "../protocol/jute.ts";
import type { Call, Link } from "./link.ts";
import { WatchTable } from "./watch-table.ts";

test("watches that a server refuses to restore end, and do not wait for ever", () => {
  const sent: Call[] = [];
  const ended: string[] = [];
  const table = new WatchTable(() => {});
  for (const kind of ["data", "recursive", undefined] as const) {
    table.add({ path: "/a", kind, onEvent() {}, onEnd: (ending) => ended.push(`${kind} ${ending?.code}`) });
  }
  table.restore({ send: (call: Call) => void sent.push(call) } as Link, 0n);
  sent[0]?.onReply(Code.QuotaExceeded, new Reader());
  expect(ended).toEqual(["data QuotaExceeded", "recursive QuotaExceeded"]);
});
