import { useMemo, useState } from "preact/hooks";
import type { NodeView } from "../../core/admin/views/answers.ts";
import { bytes, indentedJson } from "../format.ts";
import { api, useLive } from "../live.ts";
import { ActionButton, type Proposal } from "../parts/actions.tsx";
import { Card } from "../parts/frame.tsx";
import { Name } from "../parts/links.tsx";

const HEX_BYTES_PER_LINE = 12;

export function NodeData({ node: { path, base64, stat } }: { node: NodeView }) {
  const [isWhole, setWhole] = useState(false);
  const start = useMemo(() => Uint8Array.from(atob(base64 ?? ""), (character) => character.charCodeAt(0)), [base64]);
  const isCut = start.length < stat.dataLength;
  const editing = isCut ? undefined : editingOf(path, stat, start);
  const save = stat.dataLength > 0 && (
    <a href={api("data", { path })} download={path.slice(path.lastIndexOf("/") + 1) || "root"}>
      Download
    </a>
  );
  return (
    <Card
      title={`Data · ${bytes(stat.dataLength)}`}
      id="data"
      aside={
        <span>
          {editing && <ActionButton proposal={editing}>Edit…</ActionButton>} {save}
        </span>
      }
    >
      {!base64 && <p class="note">{base64 === null ? "Null." : "Empty."}</p>}
      {base64 &&
        (isCut && isWhole ? <WholeValue path={path} mzxid={stat.mzxid} /> : <Value data={start} isCut={isCut} />)}
      {isCut && (
        <p class="note">
          {!isWhole && `Only the first ${bytes(start.length)} are shown. `}
          <button type="button" onClick={() => setWhole(!isWhole)}>
            {isWhole ? "Show less" : "Show all"}
          </button>
        </p>
      )}
    </Card>
  );
}

/** Undefined for data that would not come back from a text box as it went in. The box has only one kind of line end. */
function editingOf(path: string, { version, mzxid }: NodeView["stat"], data: Uint8Array): Proposal | undefined {
  const stored = textOf(data, false);
  const lineEnd = stored?.includes("\r") ? "\r\n" : "\n";
  const text = stored?.replace(/\r\n?/g, "\n");
  if (text === undefined || text.replaceAll("\n", lineEnd) !== stored || `${path}/`.startsWith("/zookeeper/"))
    return undefined;
  return {
    title: (
      <>
        Edit <Name name={path} />
      </>
    ),
    consequence: `This replaces version ${version}, unless the node has changed meanwhile.`,
    verb: "Save",
    text,
    action: (edited) => ({ kind: "set", path, mzxid, text: edited.replaceAll("\n", lineEnd) }),
  };
}

/** A long value is fetched again only when it has changed, which `mzxid` tells. */
function WholeValue({ path, mzxid }: { path: string; mzxid: string }) {
  const read = async (response: Response) => new Uint8Array(await response.arrayBuffer());
  const { answer, refusal, problem, isFresh } = useLive(api("data", { path, mzxid }), { everyMs: Infinity, read });
  if (!answer) return <p class="note">{refusal ?? problem ?? "Loading…"}</p>;
  return (
    <div class={isFresh ? undefined : "stale"}>
      <Value data={answer} isCut={false} />
    </div>
  );
}

function Value({ data, isCut }: { data: Uint8Array; isCut: boolean }) {
  const [isAsStored, setAsStored] = useState(false);
  const text = useMemo(() => textOf(data, isCut) ?? hexOf(data), [data, isCut]);
  const indented = useMemo(() => indentedJson(text) ?? text, [text]);
  return (
    <>
      <pre>{isAsStored ? text : indented}</pre>
      {indented !== text.trim() && indented !== text && (
        <p class="note">
          <button type="button" onClick={() => setAsStored(!isAsStored)}>
            {isAsStored ? "Indent" : "Show as stored"}
          </button>
        </p>
      )}
    </>
  );
}

function textOf(data: Uint8Array, isCut: boolean): string | undefined {
  const text = new TextDecoder("utf-8", { ignoreBOM: true }).decode(data, { stream: isCut });
  return /[^\P{Cc}\t\r\n]|\ufffd/u.test(text) ? undefined : text;
}

function hexOf(data: Uint8Array): string {
  const gapBefore = (index: number) => (index === 0 ? "" : index % HEX_BYTES_PER_LINE === 0 ? "\n" : " ");
  return Array.from(data, (byte, index) => gapBefore(index) + byte.toString(16).padStart(2, "0")).join("");
}
